#include "runtime/kafka/topics.h"

#include "runtime/base/calendar.h"

#include <inttypes.h>
#include <stdio.h>

/* Without a partition that has a copy on it, a broker that is down shows in no metadata. */
static int count_known_brokers(struct iop_kafka *kafka, int *count, struct iop_error *err) {
    const struct rd_kafka_metadata *metadata = NULL;
    if (rd_kafka_metadata(kafka->handle, 1, NULL, &metadata,
                          iop_milliseconds(kafka->settings.timeout)))
        return iop_kafka_unreachable(kafka, err);
    int named = 0;
    for (const char *at = kafka->settings.brokers; *(at += strspn(at, ", "));
         at += strcspn(at, ", "))
        named++;
    *count = IOP_MAX(named, metadata->broker_cnt);
    for (int i = 0; i < metadata->topic_cnt; i++)
        if (metadata->topics[i].partition_cnt > 0)
            *count = IOP_MAX(*count, metadata->topics[i].partitions->replica_cnt);
    rd_kafka_metadata_destroy(metadata);
    return 0;
}

/* An acknowledged message must outlast the loss of a broker, or with too few, a loss of power. */
static void make_durable(rd_kafka_NewTopic_t *request, int replicas) {
    rd_kafka_NewTopic_set_config(request, "unclean.leader.election.enable", "false");
    if (replicas >= IOP_FULL_COPIES)
        rd_kafka_NewTopic_set_config(request, "min.insync.replicas", "2");
    else
        rd_kafka_NewTopic_set_config(request, "flush.messages", "1");
}

static void configure(const struct iop_kafka *kafka, enum iop_topic topic,
                      rd_kafka_NewTopic_t *request) {
    char retention[24];
    snprintf(
        retention, sizeof retention, "%" PRId64,
        (topic == IOP_TOPIC_ALERTS ? kafka->settings.alert_retention : kafka->settings.retention) /
            1000);
    /* Waiting is measured on these times, so they must not depend on any node's clock. */
    rd_kafka_NewTopic_set_config(request, "message.timestamp.type", "LogAppendTime");
    if (!iop_is_compacted(topic)) {
        /* Whatever the broker's default: compaction would drop a firing for its resolution. */
        rd_kafka_NewTopic_set_config(request, "cleanup.policy", "delete");
        rd_kafka_NewTopic_set_config(request, "retention.ms", retention);
        return;
    }
    /* A restart reads a whole partition, so old checkpoints should go soon. */
    rd_kafka_NewTopic_set_config(request, "cleanup.policy", "compact");
    rd_kafka_NewTopic_set_config(request, "segment.ms", "600000");
    rd_kafka_NewTopic_set_config(request, "segment.bytes", "67108864");
    rd_kafka_NewTopic_set_config(request, "min.cleanable.dirty.ratio", "0.1");
    rd_kafka_NewTopic_set_config(request, "delete.retention.ms", "3600000");
}

enum { TOO_FEW_BROKERS = 1 };

static int read_answer(struct iop_kafka *kafka, rd_kafka_event_t *event, const char *name,
                       struct iop_error *err) {
    size_t count = 0;
    if (!event || rd_kafka_event_error(event))
        return iop_kafka_unreachable(kafka, err);
    const rd_kafka_topic_result_t **results =
        rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event), &count);
    rd_kafka_resp_err_t code = rd_kafka_topic_result_error(results[0]);
    if (!code || code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
        return 0;
    iop_error_set(err, "cannot make the topic %s: %s", name,
                  rd_kafka_topic_result_error_string(results[0]));
    return code == RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR ? TOO_FEW_BROKERS : -1;
}

static int ask_for_topic(struct iop_kafka *kafka, enum iop_topic topic, int32_t partitions,
                         int replicas, struct iop_error *err) {
    rd_kafka_NewTopic_t *request = rd_kafka_NewTopic_new(kafka->topic[topic], partitions, replicas,
                                                         err->text, sizeof err->text);
    if (!request)
        return -1;
    configure(kafka, topic, request);
    make_durable(request, replicas);
    rd_kafka_queue_t *answers = rd_kafka_queue_new(kafka->handle);
    rd_kafka_CreateTopics(kafka->handle, &request, 1, NULL, answers);
    rd_kafka_event_t *event =
        rd_kafka_queue_poll(answers, iop_milliseconds(6 * kafka->settings.timeout));
    int rc = read_answer(kafka, event, kafka->topic[topic], err);
    rd_kafka_event_destroy(event);
    rd_kafka_queue_destroy(answers);
    rd_kafka_NewTopic_destroy(request);
    return rc;
}

/* Only the controller knows all brokers, and it places copies on those that are down too. So fewer
 * are asked for only when it refuses, and nothing else tells of more brokers. */
static int create(struct iop_kafka *kafka, enum iop_topic topic, int32_t partitions,
                  struct iop_error *err) {
    if (kafka->settings.replicas)
        return ask_for_topic(kafka, topic, partitions, (int)kafka->settings.replicas, err) ? -1 : 0;
    for (int replicas = IOP_FULL_COPIES, known = 0;; replicas--) {
        int rc = ask_for_topic(kafka, topic, partitions, replicas, err);
        if (rc != TOO_FEW_BROKERS)
            return rc;
        if (replicas == 1 || (known == 0 && count_known_brokers(kafka, &known, err) != 0))
            return -1;
        if (known >= replicas)
            return iop_fail(
                err,
                "cannot make the topic %s with %d copies: kafka.brokers or other topics "
                "tell of %d brokers, and not all are up; start them, or set "
                "kafka.replicas to accept fewer copies",
                kafka->topic[topic], replicas, known);
    }
}

/* Whether it worked shows in the count; another process may be doing the same. */
static void ask_for_partitions(struct iop_kafka *kafka, enum iop_topic topic, int32_t total) {
    rd_kafka_NewPartitions_t *request =
        rd_kafka_NewPartitions_new(kafka->topic[topic], (size_t)total, NULL, 0);
    if (!request)
        return;
    rd_kafka_queue_t *answers = rd_kafka_queue_new(kafka->handle);
    rd_kafka_CreatePartitions(kafka->handle, &request, 1, NULL, answers);
    rd_kafka_event_destroy(
        rd_kafka_queue_poll(answers, iop_milliseconds(6 * kafka->settings.timeout)));
    rd_kafka_queue_destroy(answers);
    rd_kafka_NewPartitions_destroy(request);
}

static int await(struct iop_kafka *kafka, enum iop_topic topic, int32_t least, int32_t *count,
                 struct iop_error *err) {
    iop_time deadline = iop_steady_clock() + 6 * kafka->settings.timeout;
    for (;; iop_sleep(IOP_SECOND / 50)) {
        if (iop_kafka_partitions(kafka, topic, kafka->settings.timeout, count, err) != 0)
            return -1;
        if (*count >= least)
            return 0;
        if (iop_steady_clock() > deadline)
            return iop_fail(err,
                            "the topic %s has %d partitions and needs %d; Kafka was asked to add "
                            "them, but has not done so yet",
                            kafka->topic[topic], *count, least);
    }
}

int iop_topics_ensure(struct iop_kafka *kafka, struct iop_topics *topics, struct iop_error *err) {
    *topics = (struct iop_topics){ 0 };
    for (enum iop_topic topic = 0; topic < IOP_TOPICS; topic++) {
        int32_t *count = &topics->partitions[topic];
        if (iop_kafka_partitions(kafka, topic, kafka->settings.timeout, count, err) != 0)
            return -1;
        if (*count > 0)
            continue;
        int32_t wanted = topic == IOP_TOPIC_INPUT     ? (int32_t)kafka->settings.partitions
                         : topic >= IOP_TOPIC_REJECTS ? 1
                                                      : topics->partitions[IOP_TOPIC_INPUT];
        topics->created[topic] = true;
        if (create(kafka, topic, wanted, err) != 0 || await(kafka, topic, 1, count, err) != 0)
            return -1;
    }
    /* Readers tell repeats by their order, so each input partition needs its own for results. */
    int32_t inputs = topics->partitions[IOP_TOPIC_INPUT];
    if (topics->partitions[IOP_TOPIC_RESULTS] >= inputs)
        return 0;
    ask_for_partitions(kafka, IOP_TOPIC_RESULTS, inputs);
    return await(kafka, IOP_TOPIC_RESULTS, inputs, &topics->partitions[IOP_TOPIC_RESULTS], err);
}

int iop_topics_ensure_optional(struct iop_kafka *kafka, struct iop_topics *topics,
                               enum iop_topic topic, struct iop_error *err) {
    int32_t *count = &topics->partitions[topic];
    if (iop_kafka_partitions(kafka, topic, kafka->settings.timeout, count, err) != 0)
        return -1;
    topics->created[topic] = *count == 0;
    if (*count > 0)
        return 0;
    int32_t wanted = topic == IOP_TOPIC_TRACES ? topics->partitions[IOP_TOPIC_INPUT] : 1;
    if (create(kafka, topic, wanted, err) != 0)
        return -1;
    return await(kafka, topic, 1, count, err);
}

const rd_kafka_metadata_t *iop_ask_about_topic(struct iop_kafka *kafka, enum iop_topic topic) {
    const rd_kafka_metadata_t *metadata = NULL;
    rd_kafka_topic_t *handle = rd_kafka_topic_new(kafka->handle, kafka->topic[topic], NULL);
    if (!handle)
        return NULL;
    rd_kafka_resp_err_t code = rd_kafka_metadata(kafka->handle, 0, handle, &metadata,
                                                 iop_milliseconds(kafka->settings.timeout));
    rd_kafka_topic_destroy(handle);
    if (!code && metadata->topic_cnt == 0) {
        rd_kafka_metadata_destroy(metadata);
        return NULL;
    }
    return code ? NULL : metadata;
}

int iop_copies_of(const rd_kafka_metadata_topic_t *topic) {
    int copies = topic->partition_cnt ? INT32_MAX : 0;
    for (int i = 0; i < topic->partition_cnt; i++)
        copies = IOP_MIN(copies, topic->partitions[i].replica_cnt);
    return copies;
}

struct iop_topic_settings iop_ask_for_settings(struct iop_kafka *kafka, enum iop_topic topic) {
    struct iop_topic_settings settings = { 0 };
    rd_kafka_ConfigResource_t *request =
        rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, kafka->topic[topic]);
    rd_kafka_queue_t *answers = rd_kafka_queue_new(kafka->handle);
    size_t count = 0;
    rd_kafka_DescribeConfigs(kafka->handle, &request, 1, NULL, answers);
    settings.answer = rd_kafka_queue_poll(answers, iop_milliseconds(kafka->settings.timeout));
    rd_kafka_queue_destroy(answers);
    rd_kafka_ConfigResource_destroy(request);
    settings.code =
        settings.answer ? rd_kafka_event_error(settings.answer) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    if (settings.code)
        return settings;
    const rd_kafka_ConfigResource_t **resources = rd_kafka_DescribeConfigs_result_resources(
        rd_kafka_event_DescribeConfigs_result(settings.answer), &count);
    settings.code =
        count ? rd_kafka_ConfigResource_error(resources[0]) : RD_KAFKA_RESP_ERR__BAD_MSG;
    if (!settings.code)
        settings.entries = rd_kafka_ConfigResource_configs(resources[0], &settings.count);
    return settings;
}

const char *iop_topic_setting(const struct iop_topic_settings *settings, const char *name) {
    for (size_t i = 0; i < settings->count; i++)
        if (strcmp(rd_kafka_ConfigEntry_name(settings->entries[i]), name) == 0)
            return rd_kafka_ConfigEntry_value(settings->entries[i]);
    return NULL;
}
