#include "runtime/kafka/topic_reader.h"

#include "runtime/base/calendar.h"

enum { MOMENT_MS = 100 };

int iop_kafka_extent_since(struct iop_kafka *kafka, enum iop_topic topic, int32_t partition,
                           iop_time since, int64_t *first, int64_t *end, struct iop_error *err) {
    if (iop_kafka_extent(kafka, topic, partition, first, end, err) != 0)
        return -1;
    if (since == IOP_FOREVER)
        *first = *end;
    if (since <= 0 || *first == *end)
        return 0;
    if (iop_kafka_offset(kafka, topic, partition, since / 1000, first, err) != 0)
        return -1;
    *first = *first < 0 ? *end : IOP_MIN(*first, *end);
    return 0;
}

int iop_kafka_fetch_one(struct iop_kafka *kafka, enum iop_topic topic, int32_t partition,
                        int64_t offset, rd_kafka_message_t **message, struct iop_error *err) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, kafka->topic[topic], partition)->offset = offset;
    rd_kafka_assign(kafka->handle, list);
    *message = rd_kafka_consumer_poll(kafka->handle, iop_milliseconds(3 * kafka->settings.timeout));
    rd_kafka_assign(kafka->handle, NULL);
    rd_kafka_topic_partition_list_destroy(list);
    if (!*message)
        return iop_kafka_unreachable(kafka, err);
    if (!(*message)->err)
        return 0;
    int rc = (*message)->err == RD_KAFKA_RESP_ERR__PARTITION_EOF
                 ? 0
                 : iop_fail(err, "%s: %s", kafka->topic[topic], rd_kafka_message_errstr(*message));
    rd_kafka_message_destroy(*message);
    *message = NULL;
    return rc;
}

int iop_topic_reader_open(struct iop_topic_reader *tail, const struct iop_config *config,
                          enum iop_topic topic, iop_time since, struct iop_error *err) {
    static const struct iop_kafka_role role = { .type = RD_KAFKA_CONSUMER };
    int32_t count = 0;
    *tail = (struct iop_topic_reader){ .kafka = iop_kafka_open(config, &role, err) };
    struct iop_kafka *kafka = tail->kafka;
    if (!kafka)
        return -1;
    if (iop_kafka_partitions(kafka, topic, kafka->settings.timeout, &count, err) != 0) {
        tail->is_refused =
            strstr(err->text, rd_kafka_err2str(RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED));
        return -1;
    }
    if (count == 0)
        return iop_fail(err, "there is no topic %s; make it with \"iopulse topics create\"",
                        kafka->topic[topic]);
    tail->topic = rd_kafka_topic_new(kafka->handle, kafka->topic[topic], NULL);
    tail->queue = rd_kafka_queue_new(kafka->handle);
    for (int32_t i = 0; i < count; i++) {
        int64_t first = 0, end = 0;
        if (iop_kafka_extent_since(kafka, topic, i, since, &first, &end, err) != 0)
            return -1;
        if (rd_kafka_consume_start_queue(tail->topic, i, first, tail->queue) != 0)
            return iop_fail(err, "%s: %s", kafka->topic[topic],
                            rd_kafka_err2str(rd_kafka_last_error()));
        *IOP_PUSH(tail->ends) = first < end ? end : 0;
        tail->behind += first < end;
    }
    return 0;
}

static void drop_message(struct iop_topic_reader *tail) {
    if (tail->message)
        rd_kafka_message_destroy(tail->message);
    tail->message = NULL;
}

void iop_topic_reader_close(struct iop_topic_reader *tail) {
    drop_message(tail);
    for (size_t i = 0; i < tail->ends.count; i++)
        rd_kafka_consume_stop(tail->topic, (int32_t)i);
    if (tail->queue)
        rd_kafka_queue_destroy(tail->queue);
    if (tail->topic)
        rd_kafka_topic_destroy(tail->topic);
    iop_kafka_close(tail->kafka);
    free(tail->ends.item);
    *tail = (struct iop_topic_reader){ 0 };
}

int iop_topic_reader_next(struct iop_topic_reader *tail, struct iop_error *err) {
    drop_message(tail);
    const rd_kafka_message_t *message = tail->message =
        rd_kafka_consume_queue(tail->queue, MOMENT_MS);
    if (!message)
        return 0;
    bool is_at_end = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (message->err && !is_at_end) {
        tail->is_refused = iop_is_refusal(message->err);
        return iop_fail(err, "%s: %s", rd_kafka_topic_name(tail->topic),
                        rd_kafka_err2str(message->err));
    }
    int64_t *end = &tail->ends.item[message->partition];
    if (*end > 0 && (is_at_end || message->offset + 1 >= *end)) {
        *end = 0;
        tail->behind--;
    }
    if (is_at_end)
        drop_message(tail);
    return 0;
}
