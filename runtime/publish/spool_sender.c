#include "runtime/publish/spool_sender.h"

#include "runtime/base/calendar.h"
#include "runtime/kafka/clock_error.h"
#include "runtime/publish/partition_change.h"
#include "schemas/formats/input_message.h"

#include <inttypes.h>
#include <stdio.h>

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
    struct iop_relocation relocation;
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
                              struct iop_spooled_message *spooled_message) {
    msgpack_object key, bytes;
    return *at < record->size && msgpack_unpack(record->data, record->size, at, zone, &key) > 0 &&
           msgpack_unpack(record->data, record->size, at, zone, &bytes) > 0 &&
           iop_unpack_text(&key, zone, &spooled_message->key) &&
           iop_unpack_bytes(&bytes, &spooled_message->bytes, &spooled_message->size);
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
    struct iop_spool_sender *spool_sender = iop_alloc(sizeof *spool_sender);
    spool_sender->config = config;
    spool_sender->spool = spool;
    spool_sender->wakeup = wakeup;
    spool_sender->zone = iop_zone_create();
    spool_sender->last_success = iop_steady_clock();
    return spool_sender;
}

void iop_spool_sender_destroy(struct iop_spool_sender *spool_sender) {
    if (!spool_sender)
        return;
    iop_kafka_close(spool_sender->kafka);
    iop_relocation_free(&spool_sender->relocation);
    iop_buffer_free(&spool_sender->record);
    free(spool_sender->clocks.item);
    msgpack_zone_free(spool_sender->zone);
    free(spool_sender);
}

static void note_failure(struct iop_spool_sender *spool_sender, rd_kafka_resp_err_t code) {
    if (!*spool_sender->failure.text)
        iop_error_set(&spool_sender->failure, "cannot write to %s: %s",
                      spool_sender->kafka->topic[IOP_TOPIC_INPUT], rd_kafka_err2str(code));
}

static void delivered(rd_kafka_t *handle, const rd_kafka_message_t *message, void *opaque) {
    struct iop_spool_sender *spool_sender = ((struct iop_kafka *)opaque)->owner;
    (void)handle;
    if (message->err) {
        note_failure(spool_sender, message->err);
        return;
    }
    iop_broker_clock_learn(&IOP_AT(spool_sender->clocks, (size_t)message->partition), message);
    --*(size_t *)message->_private;
    spool_sender->has_delivered = true;
    spool_sender->messages_in_flight--;
    spool_sender->bytes_in_flight -= message->len;
    spool_sender->last_success = iop_steady_clock();
    iop_repeated_error_clear(&spool_sender->trouble, "kafka");
}

static int connect_producer(struct iop_spool_sender *spool_sender, struct iop_error *err) {
    /* A message that overtook a failed one would make the processor drop that one as seen. */
    static const struct iop_property properties[] = { { "enable.gapless.guarantee", "true" },
                                                      { "compression.type", "none" },
                                                      { 0 } };
    static const uint64_t one = 1;
    spool_sender->kafka = iop_kafka_open(spool_sender->config,
                                         &(struct iop_kafka_role){ .type = RD_KAFKA_PRODUCER,
                                                                   .properties = properties,
                                                                   .owner = spool_sender,
                                                                   .delivered = delivered },
                                         err);
    if (!spool_sender->kafka)
        return -1;
    rd_kafka_queue_t *events = rd_kafka_queue_get_main(spool_sender->kafka->handle);
    rd_kafka_queue_io_event_enable(events, spool_sender->wakeup, &one, sizeof one);
    rd_kafka_queue_destroy(events);
    return 0;
}

/* All nodes look for new partitions at once, and between two readings, so that a file system which
 * moves does so between two steps of its load. By default that is 5 s after each minute. */
static iop_time present_period(const struct iop_spool_sender *spool_sender) {
    iop_time period =
        spool_sender->kafka ? spool_sender->kafka->settings.partition_check : IOP_MINUTE;
    return iop_round_down(iop_wall_clock() - period / 12, period);
}

static void find_partitions(struct iop_spool_sender *spool_sender) {
    struct iop_error err;
    int32_t count = 0;
    int rc = spool_sender->kafka ? 0 : connect_producer(spool_sender, &err);
    rc = rc ? rc
            : iop_kafka_partitions(spool_sender->kafka, IOP_TOPIC_INPUT, IOP_SECOND, &count, &err);
    if (rc == 0 && count == 0)
        rc = iop_fail(&err, "there is no topic %s yet; make it with \"iopulse topics create\"",
                      spool_sender->kafka->topic[IOP_TOPIC_INPUT]);
    if (rc == 0)
        spool_sender->partitions = count;
    else if (iop_steady_clock() - spool_sender->last_success > SILENCE_TOLD_AFTER)
        iop_repeated_error_log(&spool_sender->trouble, "kafka", err.text);
    spool_sender->checked_period = present_period(spool_sender);
    spool_sender->next_check = iop_steady_clock() + IOP_SECOND / 2;
}

static void produce(struct iop_spool_sender *spool_sender,
                    const struct iop_spooled_message *spooled_message, int32_t partition,
                    size_t *unanswered) {
    if (*spool_sender->failure.text)
        return;
    char text[24];
    iop_time error = iop_broker_clock_error(&IOP_AT(spool_sender->clocks, (size_t)partition),
                                            spool_sender->stamp);
    rd_kafka_headers_t *headers = error ? rd_kafka_headers_new(1) : NULL;
    if (headers)
        rd_kafka_header_add(headers, IOP_CLOCK_ERROR_HEADER, -1, text,
                            snprintf(text, sizeof text, "%" PRId64, error));
    rd_kafka_resp_err_t code = rd_kafka_producev(
        spool_sender->kafka->handle, RD_KAFKA_V_TOPIC(spool_sender->kafka->topic[IOP_TOPIC_INPUT]),
        RD_KAFKA_V_PARTITION(partition),
        RD_KAFKA_V_KEY(spooled_message->key,
                       spooled_message->key ? strlen(spooled_message->key) : 0),
        RD_KAFKA_V_VALUE((void *)spooled_message->bytes, spooled_message->size),
        RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_OPAQUE(unanswered),
        RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_END);
    if (code && headers)
        rd_kafka_headers_destroy(headers);
    ++*unanswered;
    spool_sender->messages_in_flight++;
    spool_sender->bytes_in_flight += spooled_message->size;
    if (code)
        note_failure(spool_sender, code);
}

static void send_spooled_message(struct iop_spool_sender *spool_sender,
                                 const struct iop_spooled_message *spooled_message,
                                 int32_t partitions, size_t *unanswered) {
    struct iop_buffer goodbye = { 0 };
    int32_t left =
        iop_relocation_check(&spool_sender->relocation, spooled_message, partitions, &goodbye);
    if (left >= 0)
        produce(spool_sender,
                &(struct iop_spooled_message){ spooled_message->key, goodbye.data, goodbye.size },
                left, unanswered);
    iop_buffer_free(&goodbye);
    int32_t first = spooled_message->key ? iop_partition_of(spooled_message->key, partitions) : 0;
    int32_t end = spooled_message->key ? first + 1 : spool_sender->partitions;
    for (int32_t partition = first; partition < end; partition++)
        produce(spool_sender, spooled_message, partition, unanswered);
}

/* An empty message, for the sake of its delivery report. */
static void probe_clock(struct iop_spool_sender *spool_sender, int32_t partition) {
    struct iop_names *names = iop_names_create();
    struct iop_batch batch = { 0 };
    struct iop_buffer message = { 0 };
    iop_batch_encode(
        &batch, &(struct iop_envelope){ .reporter = iop_intern_text(names, "(clock)") }, &message);
    produce(spool_sender, &(struct iop_spooled_message){ NULL, message.data, message.size },
            partition, &spool_sender->unanswered_probes);
    iop_buffer_free(&message);
    iop_names_destroy(names);
}

/* Returns whether the clocks of all brokers that the record goes to are known. If not, asks. */
static bool knows_clocks(struct iop_spool_sender *spool_sender, int32_t partitions) {
    struct iop_spooled_message spooled_message;
    for (size_t at = 0; spool_sender->unanswered_probes == 0 &&
                        iop_spooled_message_next(&spool_sender->record, &at, spool_sender->zone,
                                                 &spooled_message) &&
                        at < spool_sender->record.size;) {
        int32_t first = spooled_message.key ? iop_partition_of(spooled_message.key, partitions) : 0;
        int32_t end = spooled_message.key ? first + 1 : spool_sender->partitions;
        for (int32_t partition = first; partition < end; partition++)
            if (!iop_broker_clock_is_known(&IOP_AT(spool_sender->clocks, (size_t)partition)))
                probe_clock(spool_sender, partition);
    }
    return spool_sender->unanswered_probes == 0;
}

static void send_next_record(struct iop_spool_sender *spool_sender, int32_t partitions) {
    size_t *unanswered =
        &spool_sender->unanswered[(spool_sender->oldest + spool_sender->in_flight) %
                                  MOST_RECORDS_IN_FLIGHT];
    struct iop_spooled_message spooled_message;
    if (iop_spool_read(spool_sender->spool, spool_sender->in_flight, &spool_sender->record,
                       &spool_sender->failure) != 0)
        return;
    if (spool_sender->in_flight == 0)
        spool_sender->last_success = iop_steady_clock();
    spool_sender->last_sent = iop_steady_clock();
    spool_sender->stamp = NULL;
    if (!knows_clocks(spool_sender, partitions))
        return;
    spool_sender->stamp = iop_spooled_message_last(&spool_sender->record, spool_sender->zone).key;
    spool_sender->in_flight++;
    *unanswered = 0;
    for (size_t at = 0; iop_spooled_message_next(&spool_sender->record, &at, spool_sender->zone,
                                                 &spooled_message) &&
                        at < spool_sender->record.size;)
        send_spooled_message(spool_sender, &spooled_message, partitions, unanswered);
    msgpack_zone_clear(spool_sender->zone);
}

static void remove_delivered(struct iop_spool_sender *spool_sender) {
    for (; spool_sender->in_flight > 0 && spool_sender->unanswered[spool_sender->oldest] == 0;
         spool_sender->in_flight--) {
        spool_sender->oldest = (spool_sender->oldest + 1) % MOST_RECORDS_IN_FLIGHT;
        iop_spool_pop(spool_sender->spool);
    }
}

static void start_over(struct iop_spool_sender *spool_sender) {
    iop_repeated_error_log(&spool_sender->trouble, "kafka", spool_sender->failure.text);
    iop_kafka_close(spool_sender->kafka);
    spool_sender->kafka = NULL;
    spool_sender->has_broken |= spool_sender->has_delivered;
    spool_sender->has_delivered = false;
    spool_sender->partitions = 0;
    spool_sender->in_flight = spool_sender->messages_in_flight = spool_sender->bytes_in_flight = 0;
    spool_sender->unanswered_probes = 0;
    spool_sender->next_check = iop_steady_clock() + IOP_SECOND;
    *spool_sender->failure.text = '\0';
}

bool iop_spool_sender_take_break(struct iop_spool_sender *spool_sender) {
    bool has_broken = spool_sender->has_broken;
    spool_sender->has_broken = false;
    return has_broken;
}

void iop_spool_sender_work(struct iop_spool_sender *spool_sender) {
    if (spool_sender->partitions ? present_period(spool_sender) != spool_sender->checked_period
                                 : iop_steady_clock() >= spool_sender->next_check)
        find_partitions(spool_sender);
    if (!spool_sender->kafka)
        return;
    while (rd_kafka_poll(spool_sender->kafka->handle, 0) > 0)
        ;
    remove_delivered(spool_sender);
    bool is_stalled = spool_sender->messages_in_flight >= UNANSWERED_WHEN_STALLED &&
                      iop_steady_clock() - spool_sender->last_sent < REQUEST_TIMED_OUT;
    while (!is_stalled && spool_sender->unanswered_probes == 0 && spool_sender->partitions > 0 &&
           !*spool_sender->failure.text && spool_sender->bytes_in_flight < MOST_BYTES_IN_FLIGHT &&
           spool_sender->in_flight <
               IOP_MIN(iop_spool_count(spool_sender->spool), MOST_RECORDS_IN_FLIGHT)) {
        int32_t partitions =
            iop_spool_route(spool_sender->spool, spool_sender->in_flight, spool_sender->partitions);
        if (partitions == 0)
            break;
        send_next_record(spool_sender, partitions);
    }
    remove_delivered(spool_sender);
    if (*spool_sender->failure.text) {
        start_over(spool_sender);
    } else if (spool_sender->in_flight + spool_sender->unanswered_probes > 0 &&
               iop_steady_clock() - spool_sender->last_success > SILENCE_TOLD_AFTER) {
        struct iop_error err;
        iop_kafka_unreachable(spool_sender->kafka, &err);
        iop_repeated_error_log(&spool_sender->trouble, "kafka", err.text);
    }
}
