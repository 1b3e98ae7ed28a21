#include "runtime/consume/result_topic.h"

#include "runtime/alerts/severity.h"
#include "runtime/base/map.h"
#include "runtime/base/scan.h"
#include "runtime/json/json_read.h"
#include "runtime/system/checksum.h"
#include "schemas/formats/json.h"
#include "schemas/formats/result_message.h"

#include <inttypes.h>
#include <stdio.h>

/* A writer that died in the middle of a result may never be followed by the rest. */
enum { GIVEN_UP_AFTER_MESSAGES = 100000 };

/* A large result of which only some parts have been read. */
struct unfinished {
    int32_t partition;
    uint64_t checksum, next_part;
    int64_t first_offset;
    struct iop_buffer bytes;
};

struct iop_result_decoder {
    IOP_VECTOR(struct unfinished) unfinished;
    struct iop_buffer whole;
    struct iop_map seen_alerts;
    msgpack_zone *zone;
    struct iop_record record;
    struct iop_alert alert;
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

static bool shorten_lists(struct iop_alert *alert) {
    bool had_any = alert->nodes.count || alert->candidates.count || alert->contributors.count;
    alert->nodes.count /= 2;
    alert->candidates.count /= 2;
    alert->contributors.count /= 2;
    return had_any;
}

/* A subscriber cannot be asked to join parts, and a message that is refused stops the partition. */
static void append_alert(struct iop_sender *sender, int32_t partition,
                         const struct iop_alert *alert, struct iop_buffer *scratch) {
    struct iop_alert fitted = *alert;
    do {
        scratch->size = 0;
        iop_json_record(scratch, &(struct iop_record){ .type = IOP_ALERT, .alert = &fitted }, true);
    } while (scratch->size > IOP_MESSAGE_LIMIT && shorten_lists(&fitted));
    size_t without_line_end = scratch->size - 1;
    iop_sender_send(sender, &(struct iop_outgoing){ IOP_TOPIC_ALERTS, partition, alert->id,
                                                    scratch->data, without_line_end, NULL });
}

const char *iop_alert_decode(const char *data, size_t size, msgpack_zone *zone,
                             struct iop_alert *alert) {
    struct iop_field root = { .type = IOP_FIELD_OBJECT,
                              .inner = iop_record_info_of(IOP_ALERT)->fields };
    *alert = (struct iop_alert){ 0 };
    if (!data || !iop_json_read_bytes(&root, alert, data, size, zone))
        return "it is not an alert in JSON";
    if (!alert->rule ||
        !iop_is_identified(&(struct iop_record){ .type = IOP_ALERT, .alert = alert }))
        return "it lacks id, rule, state or time";
    if (!iop_alert_is_firing(alert) && strcmp(alert->state, "resolved") != 0)
        return "its state is neither firing nor resolved";
    return NULL;
}

void iop_result_topic_append(struct iop_sender *sender, int32_t partition,
                             struct iop_ordinal ordinal, const struct iop_record *record,
                             struct iop_buffer *scratch) {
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
        append_alert(sender, partition, record->alert, scratch);
}

static void drop(struct iop_result_decoder *decoder, struct unfinished *unfinished) {
    iop_buffer_free(&unfinished->bytes);
    *unfinished = decoder->unfinished.item[--decoder->unfinished.count];
}

/* Returns whether the message completes a result, and then sets its bytes. A result that is sent
 * again has the same parts, so any copy of the next part will do. */
static bool join_parts(struct iop_result_decoder *decoder, const rd_kafka_message_t *message,
                       const char **data, size_t *size) {
    enum { CHECKSUM, PART, PARTS };
    uint64_t number[3];
    size_t length = 0;
    const char *header = header_of(message, "part", &length);
    struct unfinished *found = NULL;
    for (size_t i = decoder->unfinished.count; i-- > 0;)
        if (decoder->unfinished.item[i].partition == message->partition &&
            message->offset - decoder->unfinished.item[i].first_offset > GIVEN_UP_AFTER_MESSAGES)
            drop(decoder, &decoder->unfinished.item[i]);
    *data = message->payload ? message->payload : "";
    *size = message->len;
    if (!parse_three(header, length, number))
        return true;
    IOP_EACH (unfinished, decoder->unfinished)
        if (unfinished->partition == message->partition && unfinished->checksum == number[CHECKSUM])
            found = unfinished;
    if (!found && number[PART] == 0) {
        found = IOP_PUSH(decoder->unfinished);
        *found =
            (struct unfinished){ message->partition, number[CHECKSUM], 0, message->offset, { 0 } };
    }
    if (!found || found->next_part != number[PART])
        return false;
    iop_buffer_add(&found->bytes, *data, *size);
    if (++found->next_part < number[PARTS])
        return false;
    iop_buffer_free(&decoder->whole);
    decoder->whole = found->bytes;
    found->bytes = (struct iop_buffer){ 0 };
    drop(decoder, found);
    *data = decoder->whole.data;
    *size = decoder->whole.size;
    return true;
}

static bool is_new_alert(struct iop_result_decoder *decoder, const struct iop_alert *alert) {
    char *key = iop_format("%d%d%s", alert->replayed, iop_alert_is_firing(alert), alert->id);
    bool is_new = !iop_map_get(&decoder->seen_alerts, key, strlen(key));
    if (is_new)
        iop_map_put(&decoder->seen_alerts, key, strlen(key), decoder);
    free(key);
    return is_new;
}

const struct iop_record *iop_result_decoder_take(struct iop_result_decoder *decoder,
                                                 enum iop_topic topic,
                                                 const rd_kafka_message_t *message,
                                                 const char **problem) {
    const char *data = NULL, *why = NULL;
    size_t size = 0;
    bool has_record = false;
    msgpack_zone_clear(decoder->zone);
    if (topic == IOP_TOPIC_ALERTS) {
        why = iop_alert_decode(message->payload, message->len, decoder->zone, &decoder->alert);
        decoder->record = (struct iop_record){ .type = IOP_ALERT, .alert = &decoder->alert };
        has_record = !why && is_new_alert(decoder, &decoder->alert);
    } else if (join_parts(decoder, message, &data, &size)) {
        why = iop_result_decode(data, size, decoder->zone, &decoder->record);
        has_record = !why && decoder->record.type != IOP_RECORD_TYPES;
    }
    if (problem)
        *problem = why;
    return has_record ? &decoder->record : NULL;
}

int64_t iop_result_decoder_safe_offset(const struct iop_result_decoder *decoder, int32_t partition,
                                       int64_t next) {
    IOP_EACH (unfinished, decoder->unfinished)
        if (unfinished->partition == partition)
            next = IOP_MIN(next, unfinished->first_offset);
    return next;
}

struct iop_result_decoder *iop_result_decoder_create(void) {
    struct iop_result_decoder *decoder = iop_alloc(sizeof *decoder);
    decoder->zone = iop_zone_create();
    return decoder;
}

void iop_result_decoder_destroy(struct iop_result_decoder *decoder) {
    IOP_EACH (unfinished, decoder->unfinished)
        iop_buffer_free(&unfinished->bytes);
    free(decoder->unfinished.item);
    iop_buffer_free(&decoder->whole);
    iop_map_free(&decoder->seen_alerts);
    msgpack_zone_free(decoder->zone);
    free(decoder);
}
