#include "runtime/kafka/survey.h"

#include "runtime/kafka/processing.h"
#include "runtime/util/map.h"

enum { MESSAGES_SAMPLED = 20000 };

static void list_keys(struct iop_kafka *kafka, rd_kafka_topic_partition_list_t *list, int64_t end,
                      struct iop_buffer *keys) {
    struct iop_map seen = { 0 };
    rd_kafka_assign(kafka->handle, list);
    for (bool more = true; more;) {
        rd_kafka_message_t *message =
            rd_kafka_consumer_poll(kafka->handle, iop_milliseconds(kafka->settings.timeout));
        if (!message)
            break;
        more = !message->err && message->offset + 1 < end;
        if (!message->err && message->key_len > 0 &&
            !iop_map_get(&seen, message->key, message->key_len)) {
            iop_map_put(&seen, message->key, message->key_len, keys);
            iop_buffer_printf(keys, "%s%.*s", keys->size ? " " : "", (int)message->key_len,
                              (char *)message->key);
        }
        rd_kafka_message_destroy(message);
    }
    rd_kafka_assign(kafka->handle, NULL);
    iop_map_free(&seen);
}

static int survey_input(struct iop_kafka *kafka, struct iop_partition_status *status,
                        struct iop_buffer *keys, struct iop_error *err) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_t *entry =
        rd_kafka_topic_partition_list_add(list, status->topic, status->partition);
    int rc = rd_kafka_committed(kafka->handle, list, iop_milliseconds(3 * kafka->settings.timeout))
                 ? iop_kafka_unreachable(kafka, err)
                 : 0;
    status->lag = (uint64_t)IOP_MAX(0, status->end - IOP_MAX(entry->offset, status->first));
    entry->offset = IOP_MAX(status->first, status->end - MESSAGES_SAMPLED);
    if (rc == 0 && status->end > status->first)
        list_keys(kafka, list, status->end, keys);
    status->file_systems = keys->size ? iop_buffer_text(keys) : NULL;
    rd_kafka_topic_partition_list_destroy(list);
    return rc;
}

int iop_survey_topics(struct iop_kafka *kafka, iop_status_taker take, void *context,
                      struct iop_error *err) {
    int rc = 0;
    for (enum iop_topic topic = 0; topic < IOP_ALL_TOPICS && rc == 0; topic++) {
        int32_t count = 0;
        rc = iop_kafka_partitions(kafka, topic, kafka->settings.timeout, &count, err);
        /* A site that publishes no traces needs neither their topic nor the right to see it. */
        if (topic == IOP_TOPIC_TRACES && (rc != 0 || count == 0))
            return 0;
        if (rc == 0 && count == 0)
            rc = iop_fail(err, "there is no topic %s; make it with \"iopulse topics create\"",
                          kafka->topic[topic]);
        for (int32_t i = 0; i < count && rc == 0; i++) {
            struct iop_partition_status status = { .topic = kafka->topic[topic],
                                                   .partition = i,
                                                   .lag = IOP_NO_COUNT };
            struct iop_buffer keys = { 0 };
            rc = iop_kafka_extent(kafka, topic, i, &status.first, &status.end, err);
            if (rc == 0 && topic == IOP_TOPIC_INPUT)
                rc = survey_input(kafka, &status, &keys, err);
            if (rc == 0)
                take(context, &status);
            iop_buffer_free(&keys);
        }
    }
    return rc;
}

int iop_count_processors(struct iop_kafka *kafka, int *count, struct iop_error *err) {
    const struct rd_kafka_group_list *list = NULL;
    char *group = iop_format("%s." IOP_PROCESSOR_GROUP, kafka->settings.prefix);
    rd_kafka_resp_err_t code = rd_kafka_list_groups(kafka->handle, group, &list,
                                                    iop_milliseconds(kafka->settings.timeout));
    *count = 0;
    for (int i = 0; list && i < list->group_cnt; i++)
        *count += list->groups[i].member_cnt;
    if (list)
        rd_kafka_group_list_destroy(list);
    free(group);
    return code && *count == 0 ? iop_kafka_unreachable(kafka, err) : 0;
}
