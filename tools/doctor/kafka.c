/* This group checks whether the brokers answer and take the login, whether the topics are fit,
 * and whether an agent may write to the input. */
#include "runtime/base/calendar.h"
#include "runtime/base/scan.h"
#include "runtime/base/units.h"
#include "schemas/formats/input_message.h"
#include "schemas/formats/msgpack_tree.h"
#include "tools/doctor/check.h"

/* This checks whether a topic is there, whole, and has the settings that the promises rest on. */

/* Less does not outlast a night in which the processors or a sink are down. */
#define SHORT_RETENTION IOP_DAY

/* For the key and headers of a message of the largest size. */
enum { HEADROOM = 64 << 10 };

struct topic {
    struct iop_check_group *group;
    enum iop_topic which;
    struct iop_topic_settings settings;
    bool has_flaw;
};

static const char *setting_of(const struct topic *topic, const char *name) {
    return iop_topic_setting(&topic->settings, name);
}

/* Negative if it is unknown, or unlimited. */
static int64_t number_of(const struct topic *topic, const char *name) {
    const char *value = setting_of(topic, name);
    return value ? strtoll(value, NULL, 10) : -1;
}

static void object(struct topic *topic, enum iop_status status, const char *name,
                   const char *wanted, const char *harm) {
    char *fix = iop_format("kafka-configs.sh --bootstrap-server HOST:PORT --alter --topic %s "
                           "--add-config %s=%s",
                           topic->group->subject, name, wanted);
    iop_find(topic->group, status, fix, "%s is %s, so %s", name, setting_of(topic, name), harm);
    topic->has_flaw = true;
    free(fix);
}

static void require(struct topic *topic, enum iop_status status, const char *name,
                    const char *wanted, const char *harm) {
    if (setting_of(topic, name) && strcmp(setting_of(topic, name), wanted) != 0)
        object(topic, status, name, wanted, harm);
}

static void judge_settings(struct topic *topic) {
    int64_t retention = number_of(topic, "retention.ms"),
            largest = number_of(topic, "max.message.bytes");
    if (topic->which == IOP_TOPIC_INPUT)
        require(topic, IOP_FAULT, "message.timestamp.type", "LogAppendTime",
                "one node's wrong clock can make the data of all others count as late");
    else
        require(topic, IOP_WARNING, "message.timestamp.type", "LogAppendTime",
                "its readers depend on the processors' clocks");
    if (iop_is_compacted(topic->which))
        require(topic, IOP_FAULT, "cleanup.policy", "compact",
                topic->which == IOP_TOPIC_STATE
                    ? "checkpoints expire, and the profiles of running jobs are lost with them"
                    : "silences end early, and mails are repeated");
    else
        require(topic, IOP_FAULT, "cleanup.policy", "delete", "messages are lost to compaction");
    if (!iop_is_compacted(topic->which) && retention >= 0 && retention < SHORT_RETENTION / 1000)
        object(topic, IOP_WARNING, "retention.ms",
               topic->which == IOP_TOPIC_ALERTS ? "31622400000" : "604800000",
               "a reader that is down for less than a day loses messages");
    if (largest >= 0 && largest < IOP_MESSAGE_LIMIT + HEADROOM)
        object(topic, IOP_FAULT, "max.message.bytes", "1048588", "large messages are refused");
}

/* Whether a message that was acknowledged can still be lost. */
static void judge_durability(struct topic *topic, int copies) {
    int64_t needed = number_of(topic, "min.insync.replicas");
    require(topic, copies > 1 ? IOP_FAULT : IOP_WARNING, "unclean.leader.election.enable", "false",
            "a copy that lacks acknowledged messages can become the leader");
    if (copies >= IOP_FULL_COPIES && needed == 1)
        object(topic, IOP_FAULT, "min.insync.replicas", "2",
               "a message is acknowledged even when only one broker has it");
    else if (copies > 1 && needed >= copies)
        object(topic, IOP_WARNING, "min.insync.replicas", copies >= IOP_FULL_COPIES ? "2" : "1",
               "nothing can be written while any one broker is down");
    else if (copies < IOP_FULL_COPIES)
        require(topic, IOP_WARNING, "flush.messages", "1",
                "a broker that loses power can lose acknowledged messages, with fewer than three "
                "copies");
}

static void judge_partitions(struct topic *topic, const rd_kafka_metadata_t *metadata, int fewest) {
    const rd_kafka_metadata_topic_t *about = metadata->topics;
    int64_t needed = number_of(topic, "min.insync.replicas");
    int leaderless = 0, thin = 0, unwritable = 0, copies = iop_copies_of(about);
    bool has_too_few = copies < IOP_MIN(IOP_FULL_COPIES, metadata->broker_cnt);
    for (int i = 0; i < about->partition_cnt; i++) {
        leaderless += about->partitions[i].leader < 0;
        thin += about->partitions[i].isr_cnt < about->partitions[i].replica_cnt;
        unwritable +=
            about->partitions[i].isr_cnt < IOP_MIN(needed, about->partitions[i].replica_cnt);
    }
    if (leaderless || unwritable)
        iop_find(topic->group, IOP_FAULT, "Start the brokers that are down.",
                 "%d of %d partitions %s", leaderless ? leaderless : unwritable,
                 about->partition_cnt,
                 leaderless ? "have no leader" : "have too few copies in sync to take messages");
    else if (thin)
        iop_find(topic->group, IOP_WARNING, "Start the brokers that are down.",
                 "%d of %d partitions lack a copy", thin, about->partition_cnt);
    if (has_too_few)
        iop_find(topic->group, IOP_WARNING, "Add replicas with kafka-reassign-partitions.sh.",
                 "it has %s, although there are %d brokers",
                 copies == 1 ? "one copy" : "two copies", metadata->broker_cnt);
    if (about->partition_cnt < fewest)
        iop_find(topic->group, IOP_FAULT, "Run \"iopulse topics create\", which adds them.",
                 "it has %d of the %d partitions that the input has", about->partition_cnt, fewest);
    topic->has_flaw |= leaderless || thin || has_too_few || about->partition_cnt < fewest;
}

static void explain_absence(const struct iop_check_group *group, enum iop_topic topic,
                            rd_kafka_resp_err_t code) {
    if (iop_is_refusal(code) && topic != IOP_TOPIC_INPUT)
        iop_find(group, IOP_SKIPPED, NULL,
                 "this login may not use it, which is right for an agent's login");
    else if (iop_is_refusal(code))
        iop_find(group, IOP_FAULT, "Check kafka.prefix, and allow the login to Write to the topic.",
                 "this login may not use it");
    else if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
        iop_find(group, IOP_FAULT, "Check kafka.prefix, or run \"iopulse topics create\".",
                 "there is no such topic");
    else
        iop_find(group, IOP_FAULT, "See the brokers' logs.", "%s", rd_kafka_err2str(code));
}

/* Judges one topic, whose partitions should be at least so many. Returns whether it is there. */
static bool examine_topic(struct iop_check_group *group, struct iop_kafka *kafka,
                          enum iop_topic which, const rd_kafka_metadata_t *metadata,
                          int fewest_partitions) {
    struct topic topic = { group, .which = which };
    rd_kafka_resp_err_t code = metadata->topics->err;
    int count = metadata->topics->partition_cnt;
    iop_check_group_turn_to(group, "topic", kafka->topic[which]);
    if (code || count == 0) {
        explain_absence(group, which, code ? code : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
        return false;
    }
    topic.settings = iop_ask_for_settings(kafka, which);
    code = topic.settings.code;
    judge_partitions(&topic, metadata, fewest_partitions);
    judge_settings(&topic);
    judge_durability(&topic, iop_copies_of(metadata->topics));
    if (code && !iop_is_refusal(code))
        iop_find(group, IOP_WARNING,
                 "Make sure that this host reaches every broker at its advertised.listeners.",
                 "its settings cannot be read: %s", rd_kafka_err2str(code));
    else if (!topic.has_flaw)
        iop_find(group, IOP_OK, NULL, "%d partition%s; %s", count, count == 1 ? "" : "s",
                 code ? "this login may not see its settings" : "its settings are right");
    rd_kafka_event_destroy(topic.settings.answer);
    return true;
}

/* Writes to the input as an agent does. The broker's receipt shows that the login may, and has the
 * broker's time, so this needs no right that an agent lacks. */

/* Nodes should read at the same instants. Beyond the second, the rule clock_skew fires. */
#define NOTABLE_OFFSET IOP_SECOND
#define HARMFUL_OFFSET (30 * IOP_SECOND)

struct receipt {
    bool has_come;
    rd_kafka_resp_err_t code;
    iop_time sent, received; /* on this host's clock */
    iop_time appended;       /* on the broker's; 0 if the topic does not keep that */
};

static void delivered(rd_kafka_t *handle, const rd_kafka_message_t *message, void *opaque) {
    struct receipt *receipt = ((struct iop_kafka *)opaque)->owner;
    rd_kafka_timestamp_type_t type;
    (void)handle;
    rd_kafka_message_timestamp(message, &type);
    receipt->has_come = true;
    receipt->code = message->err;
    receipt->received = iop_wall_clock();
    receipt->appended = type == RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME ? iop_arrival_of(message) : 0;
}

static struct iop_kafka *open_producer(const struct iop_config *config, struct receipt *receipt,
                                       struct iop_error *err) {
    static const struct iop_property properties[] = { { "linger.ms", "0" }, { 0 } };
    return iop_kafka_open(config,
                          &(struct iop_kafka_role){ .type = RD_KAFKA_PRODUCER,
                                                    .properties = properties,
                                                    .owner = receipt,
                                                    .delivered = delivered },
                          err);
}

/* The message is a replay that ends before it has said anything, so it changes no result. */
static rd_kafka_resp_err_t write_nothing(struct iop_kafka *kafka, int32_t partition) {
    struct receipt *receipt = kafka->owner;
    struct iop_names *names = iop_names_create();
    struct iop_batch batch = { .ends_stream = true };
    struct iop_buffer bytes = { 0 };
    iop_batch_encode(
        &batch, &(struct iop_envelope){ "doctor", .reporter = iop_intern_text(names, "doctor") },
        &bytes);
    *receipt = (struct receipt){ .sent = iop_wall_clock() };
    receipt->code =
        rd_kafka_producev(kafka->handle, RD_KAFKA_V_TOPIC(kafka->topic[IOP_TOPIC_INPUT]),
                          RD_KAFKA_V_PARTITION(partition), RD_KAFKA_V_VALUE(bytes.data, bytes.size),
                          RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_END);
    iop_time deadline = iop_steady_clock() + kafka->settings.timeout;
    rd_kafka_resp_err_t fatal = 0;
    while (!receipt->code && !receipt->has_come && !fatal && iop_steady_clock() < deadline) {
        rd_kafka_poll(kafka->handle, 50);
        fatal = rd_kafka_fatal_error(kafka->handle, NULL, 0);
    }
    iop_batch_free(&batch);
    iop_buffer_free(&bytes);
    iop_names_destroy(names);
    if (fatal || receipt->code)
        return fatal ? fatal : receipt->code;
    return receipt->has_come ? RD_KAFKA_RESP_ERR_NO_ERROR : RD_KAFKA_RESP_ERR__TIMED_OUT;
}

static iop_time offset_of(const struct receipt *receipt) {
    return receipt->sent + (receipt->received - receipt->sent) / 2 - receipt->appended;
}

bool iop_measure_clock(const struct iop_config *config, iop_time *offset) {
    struct receipt receipt = { 0 };
    struct iop_kafka *kafka = open_producer(config, &receipt, &(struct iop_error){ "" });
    bool is_known = kafka && !write_nothing(kafka, 0) && receipt.appended;
    /* The first answer takes long on its way there, for the login, and little on its way back. */
    *offset = is_known ? receipt.received - receipt.appended : 0;
    iop_kafka_close(kafka);
    return is_known;
}

static void judge_clock(struct iop_check_group *group, const struct receipt *receipt) {
    iop_time offset = offset_of(receipt), doubt = (receipt->received - receipt->sent) / 2 + 1000;
    iop_time least = llabs(offset) - doubt;
    iop_check_group_turn_to(group, "clock", NULL);
    if (!receipt->appended) {
        iop_find(group, IOP_FAULT,
                 "Set message.timestamp.type=LogAppendTime on the input topic, with "
                 "kafka-configs.sh.",
                 "the input does not keep the broker's times, which the processors rely on");
        return;
    }
    iop_find(group,
             least > HARMFUL_OFFSET   ? IOP_FAULT
             : least > NOTABLE_OFFSET ? IOP_WARNING
                                      : IOP_OK,
             least > NOTABLE_OFFSET ? "Synchronise this host and the broker with the same time "
                                      "server; see \"chronyc tracking\"."
                                    : NULL,
             "%.3f s %s the broker's, give or take %.3f s", iop_seconds(llabs(offset)),
             offset < 0 ? "behind" : "ahead of", iop_seconds(doubt));
}

static void explain_failure(struct iop_check_group *group, struct iop_kafka *kafka,
                            rd_kafka_resp_err_t code) {
    struct iop_error err;
    iop_kafka_unreachable(kafka, &err);
    if (iop_is_refusal(code))
        iop_find(group, group->is_for_agent ? IOP_FAULT : IOP_WARNING,
                 "Agents and \"iopulse run\" need an ACL that allows them to Write to it.",
                 "this login may not write to it");
    else if (code == RD_KAFKA_RESP_ERR__TIMED_OUT)
        iop_find(group, IOP_FAULT,
                 "Make sure that this host reaches every broker at its advertised.listeners, and "
                 "that min.insync.replicas can be met.",
                 "a message was not taken: %s", err.text);
    else
        iop_find(group, IOP_FAULT, "Correct the topic's settings, or see the brokers' logs.",
                 "a message was refused: %s", rd_kafka_err2str(code));
    iop_check_group_turn_to(group, "clock", NULL);
    iop_find(group, IOP_SKIPPED, NULL,
             "the clocks can be compared only if this login may write to the input");
}

static bool is_first_of_its_leader(const rd_kafka_metadata_topic_t *input, int index) {
    for (int i = 0; i < index; i++)
        if (input->partitions[i].leader == input->partitions[index].leader)
            return false;
    return true;
}

static void examine_writing(struct iop_check_group *group, const rd_kafka_metadata_topic_t *input) {
    struct receipt receipt = { 0 };
    struct iop_error err;
    struct iop_kafka *kafka = open_producer(group->call->config, &receipt, &err);
    iop_check_group_turn_to(group, "write", input->topic);
    if (!kafka) {
        iop_find(group, IOP_FAULT, "Correct that setting in [librdkafka].", "%s", err.text);
        return;
    }
    rd_kafka_resp_err_t code = 0;
    for (int i = 0; i < input->partition_cnt && !code; i++)
        if (is_first_of_its_leader(input, i))
            code = write_nothing(kafka, input->partitions[i].id);
    /* Once more, now that the time is not spent on logging in. */
    code = code ? code : write_nothing(kafka, input->partitions[0].id);
    if (code) {
        explain_failure(group, kafka, code);
    } else {
        iop_find(group, IOP_OK, NULL, "every broker that leads a partition takes messages");
        judge_clock(group, &receipt);
    }
    iop_kafka_close(kafka);
}

struct property {
    char text[128];
};

static struct property property_of(const struct iop_kafka *kafka, const char *name) {
    struct property value = { "" };
    rd_kafka_conf_get(rd_kafka_conf(kafka->handle), name, value.text,
                      &(size_t){ sizeof value.text });
    value.text[sizeof value.text - 1] = '\0';
    return value;
}

static void explain_silence(struct iop_check_group *group, struct iop_kafka *kafka) {
    static const struct {
        const char *sign, *check, *fix;
    } causes[] = {
        { "SASL", "login",
          "Check sasl.username, sasl.password and sasl.mechanisms in [librdkafka] against the "
          "broker's." },
        { "Failed to resolve", "broker", "Correct kafka.brokers, or this host's name service." },
        { "Connection refused", "broker",
          "Start the broker, or correct the port in kafka.brokers." },
        { "certificate", "broker",
          "Set ssl.ca.location to the authority that signed the broker's certificate, which must "
          "name the broker's host." },
        { "Disconnected", "broker",
          "Set security.protocol in [librdkafka] to that of the broker's listener." },
        { "", "broker",
          "Check kafka.brokers, the firewalls on the way, and that security.protocol is that of "
          "the broker's listener." },
    };
    struct iop_error err;
    size_t i = 0;
    iop_kafka_unreachable(kafka, &err);
    /* librdkafka's guesses about a closed connection name SASL too. */
    bool uses_sasl = iop_starts_with(property_of(kafka, "security.protocol").text, "sasl");
    for (i = !uses_sasl; !strstr(err.text, causes[i].sign);)
        i++;
    iop_check_group_turn_to(group, causes[i].check, kafka->settings.brokers);
    iop_find(group, IOP_FAULT, causes[i].fix, "%s", err.text);
}

static void describe_login(struct iop_check_group *group, const struct iop_kafka *kafka) {
    struct property protocol = property_of(kafka, "security.protocol"),
                    mechanism = property_of(kafka, "sasl.mechanisms"),
                    user = property_of(kafka, "sasl.username");
    iop_check_group_turn_to(group, "login", user.text);
    if (!iop_starts_with(protocol.text, "sasl"))
        iop_find(group, IOP_OK, NULL, "accepted without SASL, over %s", protocol.text);
    else if (strcmp(protocol.text, "sasl_plaintext") == 0 && strcmp(mechanism.text, "PLAIN") == 0)
        iop_find(group, IOP_WARNING, "Use a listener with security.protocol = SASL_SSL.",
                 "accepted, but the password crosses the network unencrypted");
    else
        iop_find(group, IOP_OK, NULL, "accepted with %s, over %s", mechanism.text, protocol.text);
    if (strstr(protocol.text, "ssl") &&
        strcmp(property_of(kafka, "ssl.endpoint.identification.algorithm").text, "https") != 0)
        iop_find(
            group, IOP_WARNING,
            "Give each broker a certificate with its host name, and remove "
            "ssl.endpoint.identification.algorithm from [librdkafka].",
            "the broker's host name is not checked, so anyone with a certificate from the same "
            "authority can pose as it");
}

static void examine_topics(struct iop_check_group *group, struct iop_kafka *kafka,
                           const rd_kafka_metadata_t *input) {
    bool has_input = examine_topic(group, kafka, IOP_TOPIC_INPUT, input, 1);
    for (enum iop_topic topic = IOP_TOPIC_RESULTS; topic < IOP_ALL_TOPICS && !group->is_for_agent;
         topic++) {
        const rd_kafka_metadata_t *metadata = iop_ask_about_topic(kafka, topic);
        if (!metadata) {
            explain_silence(group, kafka);
            return;
        }
        /* The last ones are made when they are first needed. */
        if (topic < IOP_TOPICS || metadata->topics->partition_cnt > 0)
            examine_topic(group, kafka, topic, metadata,
                          topic == IOP_TOPIC_RESULTS ? input->topics->partition_cnt : 1);
        rd_kafka_metadata_destroy(metadata);
    }
    if (has_input)
        examine_writing(group, input->topics);
}

void iop_examine_kafka(struct iop_check_group *group) {
    static const struct iop_kafka_role role = { .type = RD_KAFKA_CONSUMER };
    const struct iop_config *config = group->call->config;
    struct iop_error err;
    iop_check_group_turn_to(group, "broker", iop_config_get(config, "kafka", "brokers"));
    if (!group->subject) {
        iop_find(group, IOP_SKIPPED, NULL,
                 "none is named; give --brokers, or the settings with -c");
        return;
    }
    struct iop_kafka *kafka =
        iop_kafka_check_config(config, &err) ? NULL : iop_kafka_open(config, &role, &err);
    const rd_kafka_metadata_t *input = kafka ? iop_ask_about_topic(kafka, IOP_TOPIC_INPUT) : NULL;
    if (!kafka) {
        iop_find(group, IOP_FAULT,
                 "Correct that setting, or run this check as a user who can read the secret.", "%s",
                 err.text);
    } else if (!input) {
        explain_silence(group, kafka);
    } else {
        iop_find(group, IOP_OK, NULL, "answers librdkafka %s; the cluster has %d broker%s",
                 rd_kafka_version_str(), input->broker_cnt, input->broker_cnt == 1 ? "" : "s");
        describe_login(group, kafka);
        examine_topics(group, kafka, input);
        rd_kafka_metadata_destroy(input);
    }
    iop_kafka_close(kafka);
}
