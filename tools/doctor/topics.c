/* This checks whether a topic is there, whole, and has the settings that the promises rest on. */
#include "runtime/base/units.h"
#include "schemas/formats/msgpack_tree.h"
#include "tools/doctor/check.h"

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
                "one node's wrong clock can close everyone's windows");
    else
        require(topic, IOP_WARNING, "message.timestamp.type", "LogAppendTime",
                "its readers depend on the processors' clocks");
    if (topic->which == IOP_TOPIC_STATE)
        require(topic, IOP_FAULT, "cleanup.policy", "compact",
                "checkpoints expire, and open windows with them");
    else
        require(topic, IOP_FAULT, "cleanup.policy", "delete", "messages are lost to compaction");
    if (topic->which != IOP_TOPIC_STATE && retention >= 0 && retention < SHORT_RETENTION / 1000)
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
        iop_find(group, IOP_SKIPPED, NULL, "this login may not use it, as is right for an agent's");
    else if (iop_is_refusal(code))
        iop_find(group, IOP_FAULT, "Check kafka.prefix, and allow the login to Write to the topic.",
                 "this login may not use it");
    else if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
        iop_find(group, IOP_FAULT, "Check kafka.prefix, or run \"iopulse topics create\".",
                 "there is no such topic");
    else
        iop_find(group, IOP_FAULT, "See the brokers' logs.", "%s", rd_kafka_err2str(code));
}

bool iop_examine_topic(struct iop_check_group *group, struct iop_kafka *kafka, enum iop_topic which,
                       const rd_kafka_metadata_t *metadata, int fewest_partitions) {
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
