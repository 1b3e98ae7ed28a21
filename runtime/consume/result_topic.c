#include "runtime/consume/result_topic.h"

#include "runtime/base/scan.h"
#include "runtime/consume/alert_topic.h"
#include "runtime/system/checksum.h"
#include "schemas/formats/result_message.h"

#include <inttypes.h>
#include <stdio.h>

/* A writer that died in the middle of a result may never be followed by the rest. */
enum { GIVEN_UP_AFTER_MESSAGES = 100000 };

struct iop_unfinished {
    uint64_t checksum, next_part;
    int64_t first_offset;
    struct iop_buffer bytes;
};

/* A header's value, of up to three numbers. */
struct numbers {
    char text[72];
};

static bool parse_three(const char *text, size_t length, uint64_t number[3]) {
    struct numbers copy;
    char *rest = copy.text;
    snprintf(copy.text, sizeof copy.text, "%.*s", (int)IOP_MIN(length, sizeof copy.text),
             text ? text : "");
    return iop_scan_count(iop_next_word(&rest), &number[0]) &&
           iop_scan_count(iop_next_word(&rest), &number[1]) &&
           iop_scan_count(iop_next_word(&rest), &number[2]);
}

static const char *header_of(const rd_kafka_message_t *message, const char *name, size_t *size) {
    rd_kafka_headers_t *headers = NULL;
    const void *value = NULL;
    *size = 0;
    if (!rd_kafka_message_headers(message, &headers))
        rd_kafka_header_get_last(headers, name, &value, size);
    return value;
}

struct iop_ordinal iop_ordinal_of(const rd_kafka_message_t *message) {
    size_t size = 0;
    const char *text = header_of(message, "ordinal", &size);
    uint64_t number[3];
    if (!parse_three(text, size, number))
        return (struct iop_ordinal){ 0 };
    struct numbers latest;
    text = header_of(message, "latest", &size);
    snprintf(latest.text, sizeof latest.text, "%.*s", (int)IOP_MIN(size, sizeof latest.text),
             text ? text : "");
    return (struct iop_ordinal){ number[0], (int64_t)number[1], number[2],
                                 strtoll(latest.text, NULL, 10) };
}

void iop_result_log_append(struct iop_sender *sender, int32_t partition, struct iop_ordinal ordinal,
                           const struct iop_record *record, struct iop_buffer *scratch) {
    scratch->size = 0;
    iop_result_encode(scratch, record, true);
    struct numbers place, latest, part;
    snprintf(place.text, sizeof place.text, "%" PRIu64 " %" PRId64 " %" PRIu64, ordinal.origin,
             ordinal.offset, ordinal.index);
    snprintf(latest.text, sizeof latest.text, "%" PRId64, ordinal.latest);
    size_t parts = (scratch->size + IOP_MESSAGE_LIMIT - 1) / IOP_MESSAGE_LIMIT;
    uint32_t checksum = parts > 1 ? iop_checksum(scratch->data, scratch->size) : 0;
    const struct iop_property headers[] = { { "ordinal", place.text },
                                            { "latest", latest.text },
                                            { parts > 1 ? "part" : NULL, part.text },
                                            { 0 } };
    const char *fs = iop_identity_of(record).fs;
    for (size_t i = 0; i < parts; i++) {
        size_t done = i * IOP_MESSAGE_LIMIT;
        snprintf(part.text, sizeof part.text, "%" PRIu32 " %zu %zu", checksum, i, parts);
        iop_sender_send(sender,
                        &(struct iop_outgoing){
                            IOP_TOPIC_RESULTS, partition, *fs ? fs : NULL, scratch->data + done,
                            IOP_MIN(IOP_MESSAGE_LIMIT, scratch->size - done), headers });
    }
    if (record->type == IOP_ALERT)
        iop_alert_log_append(sender, partition, record->alert, scratch);
}

static void drop(struct iop_reassembler *reassembler, struct iop_unfinished *unfinished) {
    iop_buffer_free(&unfinished->bytes);
    *unfinished = reassembler->unfinished.item[--reassembler->unfinished.count];
}

/* A result that is sent again has the same parts, so any copy of the next part will do. */
bool iop_reassembler_take(struct iop_reassembler *reassembler, const rd_kafka_message_t *message,
                          const char **data, size_t *size) {
    enum { CHECKSUM, PART, PARTS };
    uint64_t number[3];
    size_t length = 0;
    const char *header = header_of(message, "part", &length);
    struct iop_unfinished *found = NULL;
    for (size_t i = reassembler->unfinished.count; i-- > 0;)
        if (message->offset - reassembler->unfinished.item[i].first_offset >
            GIVEN_UP_AFTER_MESSAGES)
            drop(reassembler, &reassembler->unfinished.item[i]);
    *data = message->payload;
    *size = message->len;
    if (!parse_three(header, length, number))
        return true;
    IOP_EACH (unfinished, reassembler->unfinished)
        found = unfinished->checksum == number[CHECKSUM] ? unfinished : found;
    if (!found && number[PART] == 0) {
        found = IOP_PUSH(reassembler->unfinished);
        *found = (struct iop_unfinished){ number[CHECKSUM], 0, message->offset, { 0 } };
    }
    if (!found || found->next_part != number[PART])
        return false;
    iop_buffer_add(&found->bytes, message->payload, message->len);
    if (++found->next_part < number[PARTS])
        return false;
    iop_buffer_free(&reassembler->whole);
    reassembler->whole = found->bytes;
    found->bytes = (struct iop_buffer){ 0 };
    drop(reassembler, found);
    *data = reassembler->whole.data;
    *size = reassembler->whole.size;
    return true;
}

int64_t iop_reassembler_safe_offset(const struct iop_reassembler *reassembler, int64_t next) {
    IOP_EACH (unfinished, reassembler->unfinished)
        next = IOP_MIN(next, unfinished->first_offset);
    return next;
}

void iop_reassembler_free(struct iop_reassembler *reassembler) {
    while (reassembler->unfinished.count > 0)
        drop(reassembler, reassembler->unfinished.item);
    free(reassembler->unfinished.item);
    iop_buffer_free(&reassembler->whole);
}
