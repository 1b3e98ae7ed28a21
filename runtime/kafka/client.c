#include "runtime/kafka/client.h"

#include "runtime/base/calendar.h"
#include "runtime/base/scan.h"
#include "runtime/config/secret.h"

#include <syslog.h>

const struct iop_option iop_kafka_options[] = {
    { IOP_OPTION(iop_kafka_settings, brokers, TEXT),
      .help = "Kafka's bootstrap servers, with commas between." },
    { IOP_OPTION(iop_kafka_settings, prefix, TEXT), .fallback = "iopulse",
      .help = "The first part of the names of topics and consumer groups." },
    { IOP_OPTION(iop_kafka_settings, timeout, DURATION), .fallback = "5s", .min = 100000,
      .help = "How long a command waits for a broker's answer." },
    { IOP_OPTION(iop_kafka_settings, partitions, COUNT), .fallback = "8", .min = 1, .max = 1024,
      .help = "The number of partitions of new topics." },
    { IOP_OPTION(iop_kafka_settings, partition_check, DURATION), .fallback = "60s", .min = 100000,
      .max = IOP_DAY, .help = "How often an agent looks for partitions that were added." },
    { IOP_OPTION(iop_kafka_settings, replicas, COUNT), .min = 1, .max = 16,
      .help = "The replication factor of new topics. By default it is 3, or the number of brokers "
              "if the cluster has fewer." },
    { IOP_OPTION(iop_kafka_settings, retention, DURATION), .fallback = "7d", .min = IOP_SECOND,
      .help = "How long new topics keep their messages." },
    { IOP_OPTION(iop_kafka_settings, alert_retention, DURATION), .fallback = "366d",
      .min = IOP_SECOND,
      .help = "How long a new alerts topic keeps its messages. It should be longer than any alert "
              "fires." },
    { 0 },
};

/* Each of these replaces a default of librdkafka that would lose, repeat or hoard messages. */
static const struct iop_property producer_properties[] = {
    { "enable.idempotence", "true" },
    { "message.timeout.ms", "0" },
    { "queue.buffering.max.kbytes", "65536" },
    { "compression.type", "lz4" },
    { 0 },
};

static const struct iop_property consumer_properties[] = {
    { "enable.auto.commit", "false" },
    { "auto.offset.reset", "earliest" },
    { "enable.partition.eof", "true" },
    { "queued.max.messages.kbytes", "16384" },
    { "queued.min.messages", "1000000" },
    { "fetch.wait.max.ms", "100" },
    { 0 },
};

static const struct iop_property common_properties[] = {
    { "allow.auto.create.topics", "false" },
    { "socket.keepalive.enable", "true" },
    { "reconnect.backoff.max.ms", "2000" },
    { "client.id", "iopulse" },
    /* Before 2.0, any certificate from a trusted authority passes for the broker's. */
    { "ssl.endpoint.identification.algorithm", "https" },
    { 0 },
};

static void note_log(const rd_kafka_t *handle, int level, const char *facility, const char *text) {
    struct iop_kafka *kafka = rd_kafka_opaque(handle);
    if (level == LOG_DEBUG) /* only with -X debug=... */
        iop_log("librdkafka: %s: %s", facility, text);
    if (strcmp(facility, "FAIL") != 0)
        return;
    const char *after_thread = strstr(text, "]: ");
    text = after_thread ? after_thread + 3 : text;
    /* Without the timing, so that the same failure has the same text. */
    const char *timing = strstr(text, " (after ");
    pthread_mutex_lock(&kafka->lock);
    iop_error_set(&kafka->last_failure, "%.*s", timing ? (int)(timing - text) : INT32_MAX, text);
    pthread_mutex_unlock(&kafka->lock);
}

static void note_error(rd_kafka_t *handle, int code, const char *reason, void *opaque) {
    (void)handle;
    (void)reason;
    ((struct iop_kafka *)opaque)->all_down |= code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN;
}

/* A property that this version of librdkafka lacks is one that it does not need. */
static void set_own(rd_kafka_conf_t *conf, const struct iop_property *properties) {
    for (; properties && properties->name; properties++)
        rd_kafka_conf_set(conf, properties->name, properties->value, NULL, 0);
}

static int set_users(rd_kafka_conf_t *conf, const struct iop_config *config,
                     struct iop_error *err) {
    const struct iop_setting *setting = NULL;
    for (size_t at = 0; (setting = iop_config_next(config, "librdkafka", &at));) {
        struct iop_buffer value = { 0 };
        int rc = iop_resolve_secret(setting->value, &value, err);
        if (rc == 0)
            rc = rd_kafka_conf_set(conf, setting->key, iop_buffer_text(&value), err->text,
                                   sizeof err->text);
        iop_buffer_free(&value);
        if (rc != 0)
            return iop_fail_at(err, "%s", setting->origin);
    }
    return 0;
}

int iop_kafka_check_config(const struct iop_config *config, struct iop_error *err) {
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    struct iop_kafka_settings settings = { 0 };
    iop_config_fill(config, "kafka", &settings);
    if (!settings.brokers)
        return iop_fail(err, "name Kafka's brokers with --brokers HOST:PORT");
    if (settings.prefix[strspn(settings.prefix, allowed)] || strlen(settings.prefix) > 200)
        return iop_fail(err,
                        "the prefix \"%s\" may have only letters, digits, \".\", \"_\" and "
                        "\"-\", and at most 200 of them",
                        settings.prefix);
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    int rc = set_users(conf, config, err);
    rd_kafka_conf_destroy(conf);
    return rc;
}

static rd_kafka_conf_t *make_conf(struct iop_kafka *kafka, const struct iop_kafka_role *role) {
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    set_own(conf, common_properties);
    set_own(conf, role->type == RD_KAFKA_PRODUCER ? producer_properties : consumer_properties);
    set_own(conf, role->properties);
    rd_kafka_conf_set(conf, "bootstrap.servers", kafka->settings.brokers, NULL, 0);
    if (role->group) {
        char *group = iop_format("%s.%s", kafka->settings.prefix, role->group);
        rd_kafka_conf_set(conf, "group.id", group, NULL, 0);
        free(group);
        /* Closing waits for a commit that is under way, which would otherwise take a minute to
         * time out at a broker that is frozen. */
        char *patience = iop_format(
            "%d", iop_milliseconds(
                      IOP_MIN(IOP_MAX(2 * kafka->settings.timeout, 10 * IOP_SECOND), IOP_MINUTE)));
        rd_kafka_conf_set(conf, "socket.timeout.ms", patience, NULL, 0);
        free(patience);
    }
    rd_kafka_conf_set_opaque(conf, kafka);
    rd_kafka_conf_set_log_cb(conf, note_log);
    rd_kafka_conf_set_error_cb(conf, note_error);
    if (role->delivered)
        rd_kafka_conf_set_dr_msg_cb(conf, role->delivered);
    if (role->rebalance)
        rd_kafka_conf_set_rebalance_cb(conf, role->rebalance);
    return conf;
}

struct iop_kafka *iop_kafka_open(const struct iop_config *config, const struct iop_kafka_role *role,
                                 struct iop_error *err) {
    static const char *const suffixes[] = { "input",  "results", "state",        "rejects",
                                            "alerts", "traces",  "notifications" };
    struct iop_kafka *kafka = iop_alloc(sizeof *kafka);
    pthread_mutex_init(&kafka->lock, NULL);
    kafka->owner = role->owner;
    iop_config_fill(config, "kafka", &kafka->settings);
    for (size_t i = 0; i < IOP_ALL_TOPICS; i++)
        kafka->topic[i] = iop_format("%s.%s", kafka->settings.prefix, suffixes[i]);

    rd_kafka_conf_t *conf = make_conf(kafka, role);
    if (set_users(conf, config, err) == 0) {
        kafka->handle = rd_kafka_new(role->type, conf, err->text, sizeof err->text);
        if (!kafka->handle)
            iop_error_prefix(err, "cannot set up the Kafka client");
    }
    if (!kafka->handle) {
        rd_kafka_conf_destroy(conf);
        iop_kafka_close(kafka);
        return NULL;
    }
    if (role->type == RD_KAFKA_CONSUMER)
        rd_kafka_poll_set_consumer(kafka->handle);
    return kafka;
}

void iop_kafka_close(struct iop_kafka *kafka) {
    if (!kafka)
        return;
    /* Whoever is in a group has left it by now, or cannot reach it. */
    if (kafka->handle)
        rd_kafka_destroy_flags(kafka->handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    for (size_t i = 0; i < IOP_ALL_TOPICS; i++)
        free(kafka->topic[i]);
    pthread_mutex_destroy(&kafka->lock);
    free(kafka);
}

/* Debian 12's librdkafka cannot speak SCRAM with Kafka 4, nor Kerberos with 4.0.0. */
static const char *version_warning(struct iop_kafka *kafka) {
    char mechanism[32] = "";
    rd_kafka_conf_get(rd_kafka_conf(kafka->handle), "sasl.mechanisms", mechanism,
                      &(size_t){ sizeof mechanism });
    if (iop_starts_with(mechanism, "SCRAM") && rd_kafka_version() < 0x02060100)
        return " (or librdkafka is too old: against Kafka 4, SCRAM needs 2.6.1)";
    if (strcmp(mechanism, "GSSAPI") == 0 && rd_kafka_version() < 0x020b0000)
        return " (or librdkafka is too old: against Kafka 4.0.0, Kerberos needs 2.11)";
    return "";
}

int iop_kafka_unreachable(struct iop_kafka *kafka, struct iop_error *err) {
    pthread_mutex_lock(&kafka->lock);
    struct iop_error cause = kafka->last_failure;
    pthread_mutex_unlock(&kafka->lock);
    if (strstr(cause.text, "SASL"))
        return iop_fail(err,
                        "cannot log in to the Kafka broker at %s; check the user name and "
                        "password%s: %s",
                        kafka->settings.brokers, version_warning(kafka), cause.text);
    return iop_fail(err, "cannot reach the Kafka broker at %s: %s", kafka->settings.brokers,
                    *cause.text ? cause.text : "no answer");
}

int iop_kafka_partitions(struct iop_kafka *kafka, enum iop_topic topic, iop_time timeout,
                         int32_t *count, struct iop_error *err) {
    const struct rd_kafka_metadata *metadata = NULL;
    rd_kafka_topic_t *handle = rd_kafka_topic_new(kafka->handle, kafka->topic[topic], NULL);
    if (!handle)
        return iop_fail(err, "%s: %s", kafka->topic[topic],
                        rd_kafka_err2str(rd_kafka_last_error()));
    rd_kafka_resp_err_t code =
        rd_kafka_metadata(kafka->handle, 0, handle, &metadata, iop_milliseconds(timeout));
    rd_kafka_topic_destroy(handle);
    if (code)
        return iop_kafka_unreachable(kafka, err);
    code = metadata->topic_cnt ? metadata->topics[0].err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    *count = code ? 0 : metadata->topics[0].partition_cnt;
    rd_kafka_metadata_destroy(metadata);
    if (code && code != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART &&
        code != RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE)
        return iop_fail(err, "%s: %s", kafka->topic[topic], rd_kafka_err2str(code));
    return 0;
}

/* Not by rd_kafka_query_watermark_offsets, which before 2.3 outlasts its time-out by minutes when
 * the leader has died. */
static rd_kafka_resp_err_t ask_for_offset(struct iop_kafka *kafka, enum iop_topic topic,
                                          int32_t partition, int64_t wanted, int64_t *offset) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, kafka->topic[topic], partition)->offset = wanted;
    rd_kafka_resp_err_t code =
        rd_kafka_offsets_for_times(kafka->handle, list, iop_milliseconds(kafka->settings.timeout));
    code = code ? code : list->elems->err;
    *offset = list->elems->offset;
    rd_kafka_topic_partition_list_destroy(list);
    return code;
}

/* A partition that is new, or has a new leader, needs a moment before it answers. */
int iop_kafka_offset(struct iop_kafka *kafka, enum iop_topic topic, int32_t partition,
                     int64_t wanted, int64_t *offset, struct iop_error *err) {
    iop_time deadline = iop_steady_clock() + kafka->settings.timeout;
    for (;; iop_sleep(IOP_SECOND / 20)) {
        rd_kafka_resp_err_t code = ask_for_offset(kafka, topic, partition, wanted, offset);
        if (!code)
            return 0;
        if (code == RD_KAFKA_RESP_ERR__TIMED_OUT || code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
            return iop_kafka_unreachable(kafka, err);
        /* EL9's asks with a version of the request that Kafka 4 has dropped. */
        if (code == RD_KAFKA_RESP_ERR__BAD_MSG && rd_kafka_version() < 0x01080200 &&
            iop_steady_clock() > deadline)
            return iop_fail(err,
                            "cannot read %s: librdkafka %s can write to Kafka 4, but reading needs "
                            "1.8.2 or later",
                            kafka->topic[topic], rd_kafka_version_str());
        if (iop_steady_clock() > deadline)
            return iop_fail(err, "%s, partition %d: %s", kafka->topic[topic], partition,
                            rd_kafka_err2str(code));
        if (iop_kafka_partitions(kafka, topic, kafka->settings.timeout, &(int32_t){ 0 }, err) != 0)
            return -1;
    }
}

int iop_kafka_extent(struct iop_kafka *kafka, enum iop_topic topic, int32_t partition,
                     int64_t *first, int64_t *end, struct iop_error *err) {
    if (iop_kafka_offset(kafka, topic, partition, RD_KAFKA_OFFSET_BEGINNING, first, err) != 0)
        return -1;
    return iop_kafka_offset(kafka, topic, partition, RD_KAFKA_OFFSET_END, end, err);
}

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

int32_t iop_partition_of(const char *fs, int32_t partitions) {
    return rd_kafka_msg_partitioner_murmur2(NULL, fs, strlen(fs), partitions, NULL, NULL);
}

iop_time iop_arrival_of(const rd_kafka_message_t *message) {
    int64_t milliseconds = rd_kafka_message_timestamp(message, NULL);
    return IOP_MAX(0, IOP_MIN(milliseconds, IOP_TIME_LIMIT / 1000)) * 1000;
}
