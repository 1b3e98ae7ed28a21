#include "runtime/consume/status.h"

#include "runtime/base/map.h"
#include "runtime/base/scan.h"
#include "runtime/consume/sink_group.h"
#include "runtime/kafka/topic_reader.h"

#include <inttypes.h>

enum { MESSAGES_SAMPLED = 20000 };

struct keys {
    struct iop_map seen;
    struct iop_buffer *text;
};

static void note_key(void *context, const rd_kafka_message_t *message) {
    struct keys *keys = context;
    if (message->key_len == 0 || iop_map_get(&keys->seen, message->key, message->key_len))
        return;
    iop_map_put(&keys->seen, message->key, message->key_len, keys);
    iop_buffer_printf(keys->text, "%s%.*s", keys->text->size ? " " : "", (int)message->key_len,
                      (char *)message->key);
}

static int describe_input(struct iop_kafka *kafka, struct iop_topic_reader *reader,
                          struct iop_partition_status *status, struct iop_buffer *text,
                          struct iop_error *err) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_t *entry =
        rd_kafka_topic_partition_list_add(list, status->topic, status->partition);
    int rc = rd_kafka_committed(kafka->handle, list, iop_milliseconds(3 * kafka->settings.timeout))
                 ? iop_kafka_unreachable(kafka, err)
                 : 0;
    status->lag = (uint64_t)IOP_MAX(0, status->end - IOP_MAX(entry->offset, status->first));
    rd_kafka_topic_partition_list_destroy(list);
    struct iop_offset_range latest = { IOP_TOPIC_INPUT, status->partition,
                                       IOP_MAX(status->first, status->end - MESSAGES_SAMPLED),
                                       status->end };
    struct keys keys = { .text = text };
    struct iop_error ignored; /* the lag is worth showing without the file systems */
    if (rc == 0)
        iop_topic_reader_read(reader, latest, kafka->settings.timeout, note_key, &keys, &ignored);
    iop_map_free(&keys.seen);
    status->file_systems = text->size ? iop_buffer_text(text) : NULL;
    return rc;
}

/* Where one sink stands in one partition. */
struct sink_offset {
    char *sink; /* "NAME@HOST" */
    enum iop_topic topic;
    int32_t partition;
    int64_t offset;
};

struct sink_offsets {
    struct sink_offset *item;
    size_t count, capacity;
};

static int add_sink(const struct iop_config *config, const char *identity,
                    struct sink_offsets *offsets, struct iop_error *err) {
    static const enum iop_topic topics[] = { IOP_TOPIC_RESULTS, IOP_TOPIC_ALERTS, IOP_TOPIC_INPUT };
    struct iop_kafka *group = iop_sink_group_open(config, identity, err);
    size_t before = offsets->count;
    int rc = group ? 0 : -1;
    for (size_t t = 0; t < IOP_COUNT_OF(topics) && rc == 0 && offsets->count == before; t++) {
        rd_kafka_topic_partition_list_t *list = iop_sink_group_offsets(group, topics[t], err);
        rc = list ? 0 : -1;
        for (int i = 0; list && i < list->cnt; i++) {
            struct iop_sink_note note = iop_sink_note_of(&list->elems[i]);
            if (list->elems[i].offset >= 0)
                *IOP_PUSH(*offsets) =
                    (struct sink_offset){ iop_format("%.*s%s%s", (int)strcspn(identity, "."),
                                                     identity, *note.host.text ? "@" : "",
                                                     note.host.text),
                                          topics[t], i, list->elems[i].offset };
        }
        if (list)
            rd_kafka_topic_partition_list_destroy(list);
    }
    iop_kafka_close(group);
    return rc;
}

static int compare_sinks(const void *a, const void *b) {
    return strcmp(((const struct sink_offset *)a)->sink, ((const struct sink_offset *)b)->sink);
}

static int find_sinks(struct iop_kafka *kafka, const struct iop_config *config,
                      struct sink_offsets *offsets, struct iop_error *err) {
    const struct rd_kafka_group_list *list = NULL;
    char *prefix = iop_format("%s." IOP_SINK_GROUPS, kafka->settings.prefix);
    int rc = rd_kafka_list_groups(kafka->handle, NULL, &list,
                                  iop_milliseconds(kafka->settings.timeout)) &&
                     !list
                 ? iop_kafka_unreachable(kafka, err)
                 : 0;
    for (int i = 0; list && i < list->group_cnt && rc == 0; i++)
        if (iop_starts_with(list->groups[i].group, prefix))
            rc = add_sink(config, list->groups[i].group + strlen(prefix), offsets, err);
    IOP_SORT(*offsets, compare_sinks);
    if (list)
        rd_kafka_group_list_destroy(list);
    free(prefix);
    return rc;
}

static void describe_sinks(const struct sink_offsets *offsets, enum iop_topic topic,
                           struct iop_partition_status *status, struct iop_buffer *text) {
    IOP_EACH (each, *offsets) {
        if (each->topic != topic || each->partition != status->partition)
            continue;
        uint64_t lag = (uint64_t)IOP_MAX(0, status->end - IOP_MAX(each->offset, status->first));
        status->sink_lag = text->size ? IOP_MAX(status->sink_lag, lag) : lag;
        iop_buffer_printf(text, "%s%s=%" PRIu64, text->size ? " " : "", each->sink, lag);
    }
    status->sinks = text->size ? iop_buffer_text(text) : NULL;
}

static int describe_partitions(struct iop_kafka *kafka, struct iop_topic_reader *reader,
                               const struct sink_offsets *offsets, iop_status_taker take,
                               void *context, struct iop_error *err) {
    int rc = 0;
    for (enum iop_topic topic = 0; topic < IOP_ALL_TOPICS && rc == 0; topic++) {
        int32_t count = 0;
        rc = iop_kafka_partitions(kafka, topic, kafka->settings.timeout, &count, err);
        /* A site that has no use for such a topic needs neither it nor the right to see it. */
        if (topic >= IOP_TOPICS && (rc != 0 || count == 0)) {
            rc = 0;
            continue;
        }
        if (rc == 0 && count == 0)
            rc = iop_fail(err, "there is no topic %s; make it with \"iopulse topics create\"",
                          kafka->topic[topic]);
        for (int32_t i = 0; i < count && rc == 0; i++) {
            struct iop_partition_status status = { .topic = kafka->topic[topic],
                                                   .partition = i,
                                                   .lag = IOP_NO_COUNT,
                                                   .sink_lag = IOP_NO_COUNT };
            struct iop_buffer keys = { 0 }, sinks = { 0 };
            rc = iop_kafka_extent(kafka, topic, i, &status.first, &status.end, err);
            if (rc == 0 && topic == IOP_TOPIC_INPUT)
                rc = describe_input(kafka, reader, &status, &keys, err);
            describe_sinks(offsets, topic, &status, &sinks);
            if (rc == 0)
                take(context, &status);
            iop_buffer_free(&sinks);
            iop_buffer_free(&keys);
        }
    }
    return rc;
}

int iop_topics_status(struct iop_kafka *kafka, const struct iop_config *config,
                      iop_status_taker take, void *context, struct iop_error *err) {
    struct sink_offsets offsets = { 0 };
    struct iop_topic_reader *reader = iop_topic_reader_create(config, IOP_READS_RANGES, err);
    int rc = reader ? iop_kafka_partitions(kafka, IOP_TOPIC_INPUT, kafka->settings.timeout,
                                           &(int32_t){ 0 }, err)
                    : -1;
    rc = rc ? rc : find_sinks(kafka, config, &offsets, err);
    rc = rc ? rc : describe_partitions(kafka, reader, &offsets, take, context, err);
    iop_topic_reader_destroy(reader);
    IOP_EACH (each, offsets)
        free(each->sink);
    free(offsets.item);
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
