#include "runtime/kafka/courier.h"

#include "runtime/kafka/clock_error.h"
#include "runtime/kafka/relocation.h"
#include "runtime/util/calendar.h"
#include "schemas/input_message.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_RECORDS_IN_FLIGHT = 256, MOST_BYTES_IN_FLIGHT = 512 << 10 };

/* With so many messages unanswered, librdkafka 2.0 sends no more, and spins on a whole core while
 * any wait. So they wait in the spool, until an answer comes or the connection has timed out. */
enum { UNANSWERED_WHEN_STALLED = 5 };
#define REQUEST_TIMED_OUT (65 * IOP_SECOND)

#define SILENCE_TOLD_AFTER (2 * IOP_SECOND)

struct iop_courier {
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
    struct iop_trouble trouble;
    size_t messages_in_flight, bytes_in_flight;
    struct iop_buffer record;
    msgpack_zone *zone;
};

void iop_parcel_add(struct iop_buffer *record, const char *key, const struct iop_buffer *bytes) {
    iop_put_text(record, key);
    iop_put_bin(record, bytes->data, bytes->size);
}

bool iop_parcel_next(const struct iop_buffer *record, size_t *at, msgpack_zone *zone,
                     struct iop_parcel *parcel) {
    msgpack_object key, bytes;
    return *at < record->size && msgpack_unpack(record->data, record->size, at, zone, &key) > 0 &&
           msgpack_unpack(record->data, record->size, at, zone, &bytes) > 0 &&
           iop_unpack_text(&key, zone, &parcel->key) &&
           iop_unpack_bytes(&bytes, &parcel->bytes, &parcel->size);
}

struct iop_parcel iop_parcel_last(const struct iop_buffer *record, msgpack_zone *zone) {
    struct iop_parcel last = { 0 };
    for (size_t at = 0; iop_parcel_next(record, &at, zone, &last);)
        ;
    return last;
}

void iop_parcel_keep_last(struct iop_buffer *record) {
    msgpack_zone *zone = iop_zone_create();
    struct iop_parcel last = iop_parcel_last(record, zone);
    if (last.size > 0)
        memmove(record->data, last.bytes, last.size);
    record->size = last.size;
    msgpack_zone_free(zone);
}

struct iop_courier *iop_courier_create(const struct iop_config *config, struct iop_spool *spool,
                                       int wakeup) {
    struct iop_courier *courier = iop_alloc(sizeof *courier);
    courier->config = config;
    courier->spool = spool;
    courier->wakeup = wakeup;
    courier->zone = iop_zone_create();
    courier->last_success = iop_steady_clock();
    return courier;
}

void iop_courier_destroy(struct iop_courier *courier) {
    if (!courier)
        return;
    iop_kafka_close(courier->kafka);
    iop_relocation_free(&courier->relocation);
    iop_buffer_free(&courier->record);
    free(courier->clocks.item);
    msgpack_zone_free(courier->zone);
    free(courier);
}

static void note_failure(struct iop_courier *courier, rd_kafka_resp_err_t code) {
    if (!*courier->failure.text)
        iop_error_set(&courier->failure, "cannot write to %s: %s",
                      courier->kafka->topic[IOP_TOPIC_INPUT], rd_kafka_err2str(code));
}

static void delivered(rd_kafka_t *handle, const rd_kafka_message_t *message, void *opaque) {
    struct iop_courier *courier = ((struct iop_kafka *)opaque)->owner;
    (void)handle;
    if (message->err) {
        note_failure(courier, message->err);
        return;
    }
    iop_broker_clock_learn(&IOP_AT(courier->clocks, (size_t)message->partition), message);
    --*(size_t *)message->_private;
    courier->has_delivered = true;
    courier->messages_in_flight--;
    courier->bytes_in_flight -= message->len;
    courier->last_success = iop_steady_clock();
    iop_trouble_clear(&courier->trouble, "kafka");
}

static int connect_producer(struct iop_courier *courier, struct iop_error *err) {
    /* A message that overtook a failed one would make the processor drop that one as seen. */
    static const struct iop_property properties[] = { { "enable.gapless.guarantee", "true" },
                                                      { "compression.type", "none" },
                                                      { 0 } };
    static const uint64_t one = 1;
    courier->kafka = iop_kafka_open(courier->config,
                                    &(struct iop_kafka_role){ .type = RD_KAFKA_PRODUCER,
                                                              .properties = properties,
                                                              .owner = courier,
                                                              .delivered = delivered },
                                    err);
    if (!courier->kafka)
        return -1;
    rd_kafka_queue_t *events = rd_kafka_queue_get_main(courier->kafka->handle);
    rd_kafka_queue_io_event_enable(events, courier->wakeup, &one, sizeof one);
    rd_kafka_queue_destroy(events);
    return 0;
}

/* All nodes look for new partitions at once, and between two readings, so that a file system which
 * moves does so between two steps of its load. By default that is 5 s after each minute. */
static iop_time present_period(const struct iop_courier *courier) {
    iop_time period = courier->kafka ? courier->kafka->settings.partition_check : IOP_MINUTE;
    return iop_round_down(iop_wall_clock() - period / 12, period);
}

static void find_partitions(struct iop_courier *courier) {
    struct iop_error err;
    int32_t count = 0;
    int rc = courier->kafka ? 0 : connect_producer(courier, &err);
    rc = rc ? rc : iop_kafka_partitions(courier->kafka, IOP_TOPIC_INPUT, IOP_SECOND, &count, &err);
    if (rc == 0 && count == 0)
        rc = iop_fail(&err, "there is no topic %s yet; make it with \"iopulse topics create\"",
                      courier->kafka->topic[IOP_TOPIC_INPUT]);
    if (rc == 0)
        courier->partitions = count;
    else if (iop_steady_clock() - courier->last_success > SILENCE_TOLD_AFTER)
        iop_trouble_report(&courier->trouble, "kafka", err.text);
    courier->checked_period = present_period(courier);
    courier->next_check = iop_steady_clock() + IOP_SECOND / 2;
}

static void produce(struct iop_courier *courier, const struct iop_parcel *parcel, int32_t partition,
                    size_t *unanswered) {
    if (*courier->failure.text)
        return;
    char text[24];
    iop_time error =
        iop_broker_clock_error(&IOP_AT(courier->clocks, (size_t)partition), courier->stamp);
    rd_kafka_headers_t *headers = error ? rd_kafka_headers_new(1) : NULL;
    if (headers)
        rd_kafka_header_add(headers, IOP_CLOCK_ERROR_HEADER, -1, text,
                            snprintf(text, sizeof text, "%" PRId64, error));
    rd_kafka_resp_err_t code = rd_kafka_producev(
        courier->kafka->handle, RD_KAFKA_V_TOPIC(courier->kafka->topic[IOP_TOPIC_INPUT]),
        RD_KAFKA_V_PARTITION(partition),
        RD_KAFKA_V_KEY(parcel->key, parcel->key ? strlen(parcel->key) : 0),
        RD_KAFKA_V_VALUE((void *)parcel->bytes, parcel->size),
        RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_OPAQUE(unanswered),
        RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_END);
    if (code && headers)
        rd_kafka_headers_destroy(headers);
    ++*unanswered;
    courier->messages_in_flight++;
    courier->bytes_in_flight += parcel->size;
    if (code)
        note_failure(courier, code);
}

static void send_parcel(struct iop_courier *courier, const struct iop_parcel *parcel,
                        int32_t partitions, size_t *unanswered) {
    struct iop_buffer goodbye = { 0 };
    int32_t left = iop_relocation_check(&courier->relocation, parcel, partitions, &goodbye);
    if (left >= 0)
        produce(courier, &(struct iop_parcel){ parcel->key, goodbye.data, goodbye.size }, left,
                unanswered);
    iop_buffer_free(&goodbye);
    int32_t first = parcel->key ? iop_partition_of(parcel->key, partitions) : 0;
    int32_t end = parcel->key ? first + 1 : courier->partitions;
    for (int32_t partition = first; partition < end; partition++)
        produce(courier, parcel, partition, unanswered);
}

/* An empty message, for the sake of its delivery report. */
static void probe_clock(struct iop_courier *courier, int32_t partition) {
    struct iop_names *names = iop_names_create();
    struct iop_batch batch = { 0 };
    struct iop_buffer message = { 0 };
    iop_batch_encode(
        &batch, &(struct iop_envelope){ .reporter = iop_intern_text(names, "(clock)") }, &message);
    produce(courier, &(struct iop_parcel){ NULL, message.data, message.size }, partition,
            &courier->unanswered_probes);
    iop_buffer_free(&message);
    iop_names_destroy(names);
}

/* Returns whether the clocks of all brokers that the record goes to are known. If not, asks. */
static bool knows_clocks(struct iop_courier *courier, int32_t partitions) {
    struct iop_parcel parcel;
    for (size_t at = 0; courier->unanswered_probes == 0 &&
                        iop_parcel_next(&courier->record, &at, courier->zone, &parcel) &&
                        at < courier->record.size;) {
        int32_t first = parcel.key ? iop_partition_of(parcel.key, partitions) : 0;
        int32_t end = parcel.key ? first + 1 : courier->partitions;
        for (int32_t partition = first; partition < end; partition++)
            if (!iop_broker_clock_is_known(&IOP_AT(courier->clocks, (size_t)partition)))
                probe_clock(courier, partition);
    }
    return courier->unanswered_probes == 0;
}

static void send_next_record(struct iop_courier *courier, int32_t partitions) {
    size_t *unanswered =
        &courier->unanswered[(courier->oldest + courier->in_flight) % MOST_RECORDS_IN_FLIGHT];
    struct iop_parcel parcel;
    if (iop_spool_read(courier->spool, courier->in_flight, &courier->record, &courier->failure) !=
        0)
        return;
    if (courier->in_flight == 0)
        courier->last_success = iop_steady_clock();
    courier->last_sent = iop_steady_clock();
    courier->stamp = NULL;
    if (!knows_clocks(courier, partitions))
        return;
    courier->stamp = iop_parcel_last(&courier->record, courier->zone).key;
    courier->in_flight++;
    *unanswered = 0;
    for (size_t at = 0; iop_parcel_next(&courier->record, &at, courier->zone, &parcel) &&
                        at < courier->record.size;)
        send_parcel(courier, &parcel, partitions, unanswered);
    msgpack_zone_clear(courier->zone);
}

static void remove_delivered(struct iop_courier *courier) {
    for (; courier->in_flight > 0 && courier->unanswered[courier->oldest] == 0;
         courier->in_flight--) {
        courier->oldest = (courier->oldest + 1) % MOST_RECORDS_IN_FLIGHT;
        iop_spool_pop(courier->spool);
    }
}

static void start_over(struct iop_courier *courier) {
    iop_trouble_report(&courier->trouble, "kafka", courier->failure.text);
    iop_kafka_close(courier->kafka);
    courier->kafka = NULL;
    courier->has_broken |= courier->has_delivered;
    courier->has_delivered = false;
    courier->partitions = 0;
    courier->in_flight = courier->messages_in_flight = courier->bytes_in_flight = 0;
    courier->unanswered_probes = 0;
    courier->next_check = iop_steady_clock() + IOP_SECOND;
    *courier->failure.text = '\0';
}

bool iop_courier_take_break(struct iop_courier *courier) {
    bool has_broken = courier->has_broken;
    courier->has_broken = false;
    return has_broken;
}

void iop_courier_work(struct iop_courier *courier) {
    if (courier->partitions ? present_period(courier) != courier->checked_period
                            : iop_steady_clock() >= courier->next_check)
        find_partitions(courier);
    if (!courier->kafka)
        return;
    while (rd_kafka_poll(courier->kafka->handle, 0) > 0)
        ;
    remove_delivered(courier);
    bool is_stalled = courier->messages_in_flight >= UNANSWERED_WHEN_STALLED &&
                      iop_steady_clock() - courier->last_sent < REQUEST_TIMED_OUT;
    while (!is_stalled && courier->unanswered_probes == 0 && courier->partitions > 0 &&
           !*courier->failure.text && courier->bytes_in_flight < MOST_BYTES_IN_FLIGHT &&
           courier->in_flight < IOP_MIN(iop_spool_count(courier->spool), MOST_RECORDS_IN_FLIGHT)) {
        int32_t partitions =
            iop_spool_route(courier->spool, courier->in_flight, courier->partitions);
        if (partitions == 0)
            break;
        send_next_record(courier, partitions);
    }
    remove_delivered(courier);
    if (*courier->failure.text) {
        start_over(courier);
    } else if (courier->in_flight + courier->unanswered_probes > 0 &&
               iop_steady_clock() - courier->last_success > SILENCE_TOLD_AFTER) {
        struct iop_error err;
        iop_kafka_unreachable(courier->kafka, &err);
        iop_trouble_report(&courier->trouble, "kafka", err.text);
    }
}
