#include "runtime/publish/spool_sender.h"

#include "runtime/base/calendar.h"
#include "runtime/base/map.h"
#include "runtime/kafka/clock_error.h"
#include "runtime/plugin/decoder.h"
#include "schemas/formats/input_message.h"

#include <inttypes.h>
#include <stdio.h>

/* When partitions are added, a file system may move to another. The one that it leaves would wait
 * for its reporters, and then tell of them as silent for a day. So each says goodbye there. */

/* Starts out zeroed. */
struct relocation {
    int32_t partitions, before; /* their number now, and until it last changed */
    struct iop_map told;        /* the reporters and file systems that have said goodbye since */
};

/* Returns whether this is the reporter's first progress on the file system since the change. */
static bool write_goodbye(struct relocation *relocation, const struct iop_input_message *input,
                          struct iop_buffer *goodbye) {
    char *key = iop_format("%s %d %s", input->envelope.reporter->text, input->envelope.side,
                           input->envelope.fs->text);
    bool is_first = !iop_map_get(&relocation->told, key, strlen(key));
    if (is_first) {
        struct iop_progress leaving = *input->progress;
        struct iop_batch batch = { 0 };
        leaving.state = IOP_REPORTER_LEAVING;
        leaving.reason = NULL;
        iop_batch_add(&batch, &(struct iop_record){ IOP_PROGRESS, .progress = &leaving });
        iop_batch_encode(&batch, &input->envelope, goodbye);
        iop_batch_free(&batch);
        iop_map_put(&relocation->told, key, strlen(key), relocation);
    }
    free(key);
    return is_first;
}

/* For a message that is about to go to one of so many partitions. If a goodbye is due, puts it in
 * `goodbye` and returns its partition; otherwise returns -1. */
static int32_t relocation_check(struct relocation *relocation,
                                const struct iop_spooled_message *spooled, int32_t partitions,
                                struct iop_buffer *goodbye) {
    if (partitions != relocation->partitions) {
        /* Only a topic that was made anew has fewer, and it knows nobody. */
        int32_t before = partitions > relocation->partitions ? relocation->partitions : 0;
        iop_map_free(&relocation->told);
        *relocation = (struct relocation){ partitions, .before = before };
    }
    if (!spooled->key || relocation->before == 0)
        return -1;
    int32_t left = iop_partition_of(spooled->key, relocation->before);
    if (left == iop_partition_of(spooled->key, partitions))
        return -1;
    struct iop_input_decoder decoder = iop_decoder_for(iop_names_create());
    struct iop_input_message input;
    bool is_due = !iop_input_decode(&decoder, spooled->bytes, spooled->size, &input) &&
                  input.progress && input.envelope.fs && write_goodbye(relocation, &input, goodbye);
    msgpack_zone_free(decoder.zone);
    iop_names_destroy(decoder.names);
    return is_due ? left : -1;
}

enum { MOST_RECORDS_IN_FLIGHT = 256, MOST_BYTES_IN_FLIGHT = 512 << 10 };

/* With so many messages unanswered, librdkafka 2.0 sends no more, and spins on a whole core while
 * any wait. So they wait in the spool, until an answer comes or the connection has timed out. */
enum { UNANSWERED_WHEN_STALLED = 5 };
#define REQUEST_TIMED_OUT (65 * IOP_SECOND)

#define SILENCE_TOLD_AFTER (2 * IOP_SECOND)

struct iop_spool_sender {
    const struct iop_config *config;
    struct iop_spool *spool;
    int wakeup;
    struct iop_kafka *kafka;
    int32_t partitions;
    struct relocation relocation;
    iop_time checked_period, next_check; /* the latter while there are no partitions */
    iop_time last_success, last_sent;
    size_t in_flight, oldest;                   /* records, and the place of the first below */
    size_t unanswered[MOST_RECORDS_IN_FLIGHT];  /* messages of each, in a ring */
    IOP_VECTOR(struct iop_broker_clock) clocks; /* by partition */
    size_t unanswered_probes;
    const char *stamp; /* of the record at hand */
    bool has_delivered, has_broken;
    struct iop_error failure;
    struct iop_repeated_error trouble;
    size_t messages_in_flight, bytes_in_flight;
    struct iop_buffer record;
    msgpack_zone *zone;
};

void iop_spooled_message_add(struct iop_buffer *record, const char *key,
                             const struct iop_buffer *bytes) {
    iop_put_text(record, key);
    iop_put_bin(record, bytes->data, bytes->size);
}

bool iop_spooled_message_next(const struct iop_buffer *record, size_t *at, msgpack_zone *zone,
                              struct iop_spooled_message *spooled) {
    msgpack_object key, bytes;
    return *at < record->size && msgpack_unpack(record->data, record->size, at, zone, &key) > 0 &&
           msgpack_unpack(record->data, record->size, at, zone, &bytes) > 0 &&
           iop_unpack_text(&key, zone, &spooled->key) &&
           iop_unpack_bytes(&bytes, &spooled->bytes, &spooled->size);
}

struct iop_spooled_message iop_spooled_message_last(const struct iop_buffer *record,
                                                    msgpack_zone *zone) {
    struct iop_spooled_message last = { 0 };
    for (size_t at = 0; iop_spooled_message_next(record, &at, zone, &last);)
        ;
    return last;
}

void iop_spooled_message_keep_last(struct iop_buffer *record) {
    msgpack_zone *zone = iop_zone_create();
    struct iop_spooled_message last = iop_spooled_message_last(record, zone);
    if (last.size > 0)
        memmove(record->data, last.bytes, last.size);
    record->size = last.size;
    msgpack_zone_free(zone);
}

struct iop_spool_sender *iop_spool_sender_create(const struct iop_config *config,
                                                 struct iop_spool *spool, int wakeup) {
    struct iop_spool_sender *sender = iop_alloc(sizeof *sender);
    sender->config = config;
    sender->spool = spool;
    sender->wakeup = wakeup;
    sender->zone = iop_zone_create();
    sender->last_success = iop_steady_clock();
    return sender;
}

void iop_spool_sender_destroy(struct iop_spool_sender *sender) {
    if (!sender)
        return;
    iop_kafka_close(sender->kafka);
    iop_map_free(&sender->relocation.told);
    iop_buffer_free(&sender->record);
    free(sender->clocks.item);
    msgpack_zone_free(sender->zone);
    free(sender);
}

static void note_failure(struct iop_spool_sender *sender, rd_kafka_resp_err_t code) {
    if (!*sender->failure.text)
        iop_error_set(&sender->failure, "cannot write to %s: %s",
                      sender->kafka->topic[IOP_TOPIC_INPUT], rd_kafka_err2str(code));
}

static void delivered(rd_kafka_t *handle, const rd_kafka_message_t *message, void *opaque) {
    struct iop_spool_sender *sender = ((struct iop_kafka *)opaque)->owner;
    (void)handle;
    if (message->err) {
        note_failure(sender, message->err);
        return;
    }
    iop_broker_clock_learn(&IOP_AT(sender->clocks, (size_t)message->partition), message);
    --*(size_t *)message->_private;
    sender->has_delivered = true;
    sender->messages_in_flight--;
    sender->bytes_in_flight -= message->len;
    sender->last_success = iop_steady_clock();
    iop_repeated_error_clear(&sender->trouble, "kafka");
}

static int connect_producer(struct iop_spool_sender *sender, struct iop_error *err) {
    /* A message that overtook a failed one would make the processor drop that one as seen. */
    static const struct iop_property properties[] = { { "enable.gapless.guarantee", "true" },
                                                      { "compression.type", "none" },
                                                      { 0 } };
    static const uint64_t one = 1;
    sender->kafka = iop_kafka_open(sender->config,
                                   &(struct iop_kafka_role){ .type = RD_KAFKA_PRODUCER,
                                                             .properties = properties,
                                                             .owner = sender,
                                                             .delivered = delivered },
                                   err);
    if (!sender->kafka)
        return -1;
    rd_kafka_queue_t *events = rd_kafka_queue_get_main(sender->kafka->handle);
    rd_kafka_queue_io_event_enable(events, sender->wakeup, &one, sizeof one);
    rd_kafka_queue_destroy(events);
    return 0;
}

/* All nodes look for new partitions at once, and between two readings, so that a file system which
 * moves does so between two steps of its load. By default that is 5 s after each minute. */
static iop_time present_period(const struct iop_spool_sender *sender) {
    iop_time period = sender->kafka ? sender->kafka->settings.partition_check : IOP_MINUTE;
    return iop_round_down(iop_wall_clock() - period / 12, period);
}

static void find_partitions(struct iop_spool_sender *sender) {
    struct iop_error err;
    int32_t count = 0;
    int rc = sender->kafka ? 0 : connect_producer(sender, &err);
    rc = rc ? rc : iop_kafka_partitions(sender->kafka, IOP_TOPIC_INPUT, IOP_SECOND, &count, &err);
    if (rc == 0 && count == 0)
        rc = iop_fail(&err, "there is no topic %s yet; make it with \"iopulse topics create\"",
                      sender->kafka->topic[IOP_TOPIC_INPUT]);
    if (rc == 0)
        sender->partitions = count;
    else if (iop_steady_clock() - sender->last_success > SILENCE_TOLD_AFTER)
        iop_repeated_error_log(&sender->trouble, "kafka", err.text);
    sender->checked_period = present_period(sender);
    sender->next_check = iop_steady_clock() + IOP_SECOND / 2;
}

static void produce(struct iop_spool_sender *sender, const struct iop_spooled_message *spooled,
                    int32_t partition, size_t *unanswered) {
    if (*sender->failure.text)
        return;
    char text[24];
    iop_time error =
        iop_broker_clock_error(&IOP_AT(sender->clocks, (size_t)partition), sender->stamp);
    rd_kafka_headers_t *headers = error ? rd_kafka_headers_new(1) : NULL;
    if (headers)
        rd_kafka_header_add(headers, IOP_CLOCK_ERROR_HEADER, -1, text,
                            snprintf(text, sizeof text, "%" PRId64, error));
    rd_kafka_resp_err_t code = rd_kafka_producev(
        sender->kafka->handle, RD_KAFKA_V_TOPIC(sender->kafka->topic[IOP_TOPIC_INPUT]),
        RD_KAFKA_V_PARTITION(partition),
        RD_KAFKA_V_KEY(spooled->key, spooled->key ? strlen(spooled->key) : 0),
        RD_KAFKA_V_VALUE((void *)spooled->bytes, spooled->size),
        RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_OPAQUE(unanswered),
        RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_END);
    if (code && headers)
        rd_kafka_headers_destroy(headers);
    ++*unanswered;
    sender->messages_in_flight++;
    sender->bytes_in_flight += spooled->size;
    if (code)
        note_failure(sender, code);
}

static void send_spooled_message(struct iop_spool_sender *sender,
                                 const struct iop_spooled_message *spooled, int32_t partitions,
                                 size_t *unanswered) {
    struct iop_buffer goodbye = { 0 };
    int32_t left = relocation_check(&sender->relocation, spooled, partitions, &goodbye);
    if (left >= 0)
        produce(sender, &(struct iop_spooled_message){ spooled->key, goodbye.data, goodbye.size },
                left, unanswered);
    iop_buffer_free(&goodbye);
    int32_t first = spooled->key ? iop_partition_of(spooled->key, partitions) : 0;
    int32_t end = spooled->key ? first + 1 : sender->partitions;
    for (int32_t partition = first; partition < end; partition++)
        produce(sender, spooled, partition, unanswered);
}

/* An empty message, for the sake of its delivery report. */
static void probe_clock(struct iop_spool_sender *sender, int32_t partition) {
    struct iop_names *names = iop_names_create();
    struct iop_batch batch = { 0 };
    struct iop_buffer message = { 0 };
    iop_batch_encode(
        &batch, &(struct iop_envelope){ .reporter = iop_intern_text(names, "(clock)") }, &message);
    produce(sender, &(struct iop_spooled_message){ NULL, message.data, message.size }, partition,
            &sender->unanswered_probes);
    iop_buffer_free(&message);
    iop_names_destroy(names);
}

/* Returns whether the clocks of all brokers that the record goes to are known. If not, asks. */
static bool knows_clocks(struct iop_spool_sender *sender, int32_t partitions) {
    struct iop_spooled_message spooled;
    for (size_t at = 0; sender->unanswered_probes == 0 &&
                        iop_spooled_message_next(&sender->record, &at, sender->zone, &spooled) &&
                        at < sender->record.size;) {
        int32_t first = spooled.key ? iop_partition_of(spooled.key, partitions) : 0;
        int32_t end = spooled.key ? first + 1 : sender->partitions;
        for (int32_t partition = first; partition < end; partition++) {
            bool is_known = iop_broker_clock_is_known(&IOP_AT(sender->clocks, (size_t)partition));
            if (!is_known)
                probe_clock(sender, partition);
        }
    }
    return sender->unanswered_probes == 0;
}

static void send_next_record(struct iop_spool_sender *sender, int32_t partitions) {
    size_t *unanswered =
        &sender->unanswered[(sender->oldest + sender->in_flight) % MOST_RECORDS_IN_FLIGHT];
    struct iop_spooled_message spooled;
    if (iop_spool_read(sender->spool, sender->in_flight, &sender->record, &sender->failure) != 0)
        return;
    if (sender->in_flight == 0)
        sender->last_success = iop_steady_clock();
    sender->last_sent = iop_steady_clock();
    sender->stamp = NULL;
    if (!knows_clocks(sender, partitions))
        return;
    sender->stamp = iop_spooled_message_last(&sender->record, sender->zone).key;
    sender->in_flight++;
    *unanswered = 0;
    for (size_t at = 0; iop_spooled_message_next(&sender->record, &at, sender->zone, &spooled) &&
                        at < sender->record.size;)
        send_spooled_message(sender, &spooled, partitions, unanswered);
    msgpack_zone_clear(sender->zone);
}

static void remove_delivered(struct iop_spool_sender *sender) {
    for (; sender->in_flight > 0 && sender->unanswered[sender->oldest] == 0; sender->in_flight--) {
        sender->oldest = (sender->oldest + 1) % MOST_RECORDS_IN_FLIGHT;
        iop_spool_pop(sender->spool);
    }
}

static void start_over(struct iop_spool_sender *sender) {
    iop_repeated_error_log(&sender->trouble, "kafka", sender->failure.text);
    iop_kafka_close(sender->kafka);
    sender->kafka = NULL;
    sender->has_broken |= sender->has_delivered;
    sender->has_delivered = false;
    sender->partitions = 0;
    sender->in_flight = sender->messages_in_flight = sender->bytes_in_flight = 0;
    sender->unanswered_probes = 0;
    sender->next_check = iop_steady_clock() + IOP_SECOND;
    *sender->failure.text = '\0';
}

bool iop_spool_sender_take_break(struct iop_spool_sender *sender) {
    bool has_broken = sender->has_broken;
    sender->has_broken = false;
    return has_broken;
}

void iop_spool_sender_work(struct iop_spool_sender *sender) {
    if (sender->partitions ? present_period(sender) != sender->checked_period
                           : iop_steady_clock() >= sender->next_check)
        find_partitions(sender);
    if (!sender->kafka)
        return;
    while (rd_kafka_poll(sender->kafka->handle, 0) > 0)
        ;
    remove_delivered(sender);
    bool is_stalled = sender->messages_in_flight >= UNANSWERED_WHEN_STALLED &&
                      iop_steady_clock() - sender->last_sent < REQUEST_TIMED_OUT;
    while (!is_stalled && sender->unanswered_probes == 0 && sender->partitions > 0 &&
           !*sender->failure.text && sender->bytes_in_flight < MOST_BYTES_IN_FLIGHT &&
           sender->in_flight < IOP_MIN(iop_spool_count(sender->spool), MOST_RECORDS_IN_FLIGHT)) {
        int32_t partitions = iop_spool_route(sender->spool, sender->in_flight, sender->partitions);
        if (partitions == 0)
            break;
        send_next_record(sender, partitions);
    }
    remove_delivered(sender);
    if (*sender->failure.text) {
        start_over(sender);
    } else if (sender->in_flight + sender->unanswered_probes > 0 &&
               iop_steady_clock() - sender->last_success > SILENCE_TOLD_AFTER) {
        struct iop_error err;
        iop_kafka_unreachable(sender->kafka, &err);
        iop_repeated_error_log(&sender->trouble, "kafka", err.text);
    }
}
