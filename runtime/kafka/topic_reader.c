/* This uses librdkafka's simple consumer, because the other one wants a group id even for
 * partitions that it is given by hand. */
#include "runtime/kafka/topic_reader.h"

#include "runtime/base/calendar.h"

enum { MOMENT_MS = 50 };

struct topic_partition {
    struct iop_offset_range range;
    bool is_behind;
};

struct iop_topic_reader {
    struct iop_kafka *kafka;
    rd_kafka_topic_t *topics[IOP_ALL_TOPICS];
    rd_kafka_queue_t *queue;
    IOP_VECTOR(struct topic_partition) partitions;
    size_t started, behind; /* numbers of partitions */
    rd_kafka_message_t *message;
    iop_time patience;     /* 0 for the usual */
    iop_time silent_since; /* 0 if the last call brought something */
    bool was_refused;
};

struct iop_topic_reader *iop_topic_reader_create(const struct iop_config *config,
                                                 enum iop_reader_use use, struct iop_error *err) {
    static const struct iop_property no_wait[] = { { "fetch.wait.max.ms", "1" }, { 0 } };
    struct iop_kafka_role role = { RD_KAFKA_CONSUMER,
                                   .properties = use == IOP_READS_RANGES ? no_wait : NULL };
    struct iop_kafka *kafka = iop_kafka_open(config, &role, err);
    if (!kafka)
        return NULL;
    struct iop_topic_reader *reader = iop_alloc(sizeof *reader);
    reader->kafka = kafka;
    reader->queue = rd_kafka_queue_new(kafka->handle);
    return reader;
}

static void drop_message(struct iop_topic_reader *reader) {
    if (reader->message)
        rd_kafka_message_destroy(reader->message);
    reader->message = NULL;
}

static void drop_partitions(struct iop_topic_reader *reader) {
    drop_message(reader);
    for (size_t i = 0; i < reader->started; i++) {
        const struct iop_offset_range *range = &reader->partitions.item[i].range;
        rd_kafka_consume_stop(reader->topics[range->topic], range->partition);
    }
    reader->partitions.count = reader->started = reader->behind = 0;
    reader->patience = reader->silent_since = 0;
}

void iop_topic_reader_destroy(struct iop_topic_reader *reader) {
    if (!reader)
        return;
    drop_partitions(reader);
    rd_kafka_queue_destroy(reader->queue);
    for (size_t i = 0; i < IOP_ALL_TOPICS; i++)
        if (reader->topics[i])
            rd_kafka_topic_destroy(reader->topics[i]);
    iop_kafka_close(reader->kafka);
    free(reader->partitions.item);
    free(reader);
}

struct iop_kafka *iop_topic_reader_kafka(const struct iop_topic_reader *reader) {
    return reader->kafka;
}

void iop_topic_reader_add(struct iop_topic_reader *reader, struct iop_offset_range range) {
    *IOP_PUSH(reader->partitions) = (struct topic_partition){ range, range.first < range.end };
    reader->behind += range.first < range.end;
}

int iop_topic_reader_add_topic(struct iop_topic_reader *reader, enum iop_topic topic,
                               iop_time since, int64_t fewest, struct iop_error *err) {
    struct iop_kafka *kafka = reader->kafka;
    int32_t count = 0;
    if (iop_kafka_partitions(kafka, topic, kafka->settings.timeout, &count, err) != 0) {
        reader->was_refused =
            strstr(err->text, rd_kafka_err2str(RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED));
        return -1;
    }
    if (count == 0)
        return iop_fail(
            err, "there is no topic %s; check --prefix, or make it with \"iopulse topics create\"",
            kafka->topic[topic]);
    for (int32_t i = 0; i < count; i++) {
        struct iop_offset_range range = { topic, .partition = i };
        int64_t oldest = 0;
        if (iop_kafka_extent_since(kafka, topic, i, since, &range.first, &range.end, err) != 0)
            return -1;
        if (range.end - range.first < fewest) {
            if (iop_kafka_offset(kafka, topic, i, RD_KAFKA_OFFSET_BEGINNING, &oldest, err) != 0)
                return -1;
            range.first = IOP_MAX(oldest, range.end - fewest);
        }
        iop_topic_reader_add(reader, range);
    }
    return 0;
}

/* Fetching begins only now, since the questions about offsets would have waited behind it. */
static int start_partitions(struct iop_topic_reader *reader, struct iop_error *err) {
    for (; reader->started < reader->partitions.count; reader->started++) {
        const struct iop_offset_range *range = &reader->partitions.item[reader->started].range;
        const char *name = reader->kafka->topic[range->topic];
        rd_kafka_topic_t **topic = &reader->topics[range->topic];
        *topic = *topic ? *topic : rd_kafka_topic_new(reader->kafka->handle, name, NULL);
        if (!*topic ||
            rd_kafka_consume_start_queue(*topic, range->partition, range->first, reader->queue))
            return iop_fail(err, "%s: %s", name, rd_kafka_err2str(rd_kafka_last_error()));
    }
    return 0;
}

/* NULL for what was fetched for an earlier range. */
static struct topic_partition *partition_of(const struct iop_topic_reader *reader,
                                            const rd_kafka_message_t *message) {
    IOP_EACH (partition, reader->partitions)
        if (partition->range.partition == message->partition &&
            reader->topics[partition->range.topic] == message->rkt)
            return partition;
    return NULL;
}

static int bear_silence(struct iop_topic_reader *reader, struct iop_error *err) {
    iop_time now = iop_steady_clock();
    iop_time patience = reader->patience ? reader->patience : 3 * reader->kafka->settings.timeout;
    rd_kafka_poll(reader->kafka->handle, 0); /* this is what sets `all_down` */
    reader->silent_since = reader->silent_since ? reader->silent_since : now;
    return reader->behind > 0 && now - reader->silent_since > patience
               ? iop_kafka_unreachable(reader->kafka, err)
               : 0;
}

int iop_topic_reader_next(struct iop_topic_reader *reader, struct iop_fetched *fetched,
                          struct iop_error *err) {
    *fetched = (struct iop_fetched){ 0 };
    drop_message(reader);
    if (start_partitions(reader, err) != 0)
        return -1;
    const rd_kafka_message_t *message = reader->message =
        rd_kafka_consume_queue(reader->queue, MOMENT_MS);
    struct topic_partition *partition = message ? partition_of(reader, message) : NULL;
    if (!partition)
        return bear_silence(reader, err);
    const struct iop_offset_range *range = &partition->range;
    bool is_at_end = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (message->err && !is_at_end) {
        reader->was_refused = iop_is_refusal(message->err);
        return iop_fail(err, "%s: %s", reader->kafka->topic[range->topic],
                        rd_kafka_message_errstr(message));
    }
    if (partition->is_behind && (is_at_end || message->offset + 1 >= range->end)) {
        partition->is_behind = false;
        reader->behind--;
    }
    reader->silent_since = 0;
    *fetched = (struct iop_fetched){ is_at_end ? NULL : message, range->topic, range->partition,
                                     message->offset };
    return 1;
}

int iop_topic_reader_read(struct iop_topic_reader *reader, struct iop_offset_range range,
                          iop_time patience, iop_message_taker take, void *context,
                          struct iop_error *err) {
    struct iop_fetched fetched;
    int rc = 0;
    reader->patience = patience;
    iop_topic_reader_add(reader, range);
    while (reader->behind > 0 && (rc = iop_topic_reader_next(reader, &fetched, err)) >= 0)
        if (fetched.message)
            take(context, fetched.message);
    drop_partitions(reader);
    rd_kafka_poll(reader->kafka->handle, 0);
    return rc < 0 ? -1 : 0;
}

bool iop_topic_reader_is_behind(const struct iop_topic_reader *reader) {
    return reader->behind > 0;
}

bool iop_topic_reader_was_refused(const struct iop_topic_reader *reader) {
    return reader && reader->was_refused;
}
