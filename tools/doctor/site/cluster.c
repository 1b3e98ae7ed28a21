/* This checks what the topics tell of the rest of the site: its processors, its rejects and its
 * nodes. */
#include "runtime/base/calendar.h"
#include "runtime/consume/status.h"
#include "runtime/processing/consumer_group.h"
#include "tools/doctor/check.h"

#include <inttypes.h>

/* Beyond the time between two checkpoints, at which the processors tell their positions. */
#define TOLERABLE_DELAY (5 * IOP_MINUTE)

struct backlog {
    int64_t all, overdue; /* messages */
};

/* librdkafka goes on waiting for a group that is refused, and says so only on the side. */
static bool was_refused(struct iop_kafka *kafka) {
    bool is_refused = false;
    for (rd_kafka_message_t *note = NULL; (note = rd_kafka_consumer_poll(kafka->handle, 0));) {
        is_refused |= iop_is_refusal(note->err);
        rd_kafka_message_destroy(note);
    }
    return is_refused;
}

static int measure_backlog(struct iop_kafka *kafka, int32_t partitions, iop_time due,
                           struct backlog *backlog, bool *is_refused, struct iop_error *err) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(partitions);
    rd_kafka_topic_partition_list_add_range(list, kafka->topic[IOP_TOPIC_INPUT], 0, partitions - 1);
    rd_kafka_resp_err_t code =
        rd_kafka_committed(kafka->handle, list, iop_milliseconds(kafka->settings.timeout));
    *is_refused = iop_is_refusal(code) || was_refused(kafka);
    int rc = code ? iop_fail(err, "their positions cannot be read: %s", rd_kafka_err2str(code)) : 0;
    for (int32_t i = 0; i < partitions && rc == 0; i++) {
        int64_t first = 0, recent = 0, end = 0;
        rc = iop_kafka_extent(kafka, IOP_TOPIC_INPUT, i, &first, &end, err);
        rc = rc ? rc : iop_kafka_extent_since(kafka, IOP_TOPIC_INPUT, i, due, &recent, &end, err);
        int64_t position = IOP_MAX(first, list->elems[i].offset);
        backlog->all += IOP_MAX(0, end - position);
        backlog->overdue += IOP_MAX(0, recent - position);
    }
    rd_kafka_topic_partition_list_destroy(list);
    return rc;
}

static void examine_processors(struct iop_check_group *group, struct iop_kafka *kafka,
                               int32_t partitions, iop_time now) {
    iop_time delay = TOLERABLE_DELAY + iop_config_number(group->call->config, "run", "checkpoint");
    struct backlog backlog = { 0 };
    struct iop_error err;
    bool is_refused = false;
    int count = 0;
    int rc = measure_backlog(kafka, partitions, now - delay, &backlog, &is_refused, &err);
    rc = rc ? rc : iop_count_processors(kafka, &count, &err);
    iop_check_group_turn_to(group, "processors", NULL);
    if (is_refused)
        iop_find(group, IOP_SKIPPED, NULL, "this login may not see their group");
    else if (rc != 0)
        iop_find(group, IOP_WARNING, "Try again, and if it stays so, see the brokers' logs.", "%s",
                 err.text);
    else if (count == 0)
        iop_find(group, IOP_FAULT, "Start \"iopulse run\" with the same brokers and prefix.",
                 "none runs; the lag is %" PRId64, backlog.all);
    else if (backlog.overdue > 0)
        iop_find(group, IOP_WARNING,
                 "If that does not shrink, see the log of \"iopulse run\", and \"iopulse topics "
                 "status\" for the partition.",
                 "%d running, but %" PRId64 " messages have waited for over %s", count,
                 backlog.overdue, iop_duration_label(iop_seconds(delay)).text);
    else
        iop_find(group, IOP_OK, NULL, "%d running; the lag is %" PRId64, count, backlog.all);
}

static void examine_rejects(struct iop_check_group *group, struct iop_kafka *kafka, iop_time now) {
    struct iop_label window = iop_duration_label(iop_seconds(group->settings.window));
    struct iop_error err;
    int32_t partitions = 0;
    int64_t count = 0, first = 0, end = 0;
    int rc =
        iop_kafka_partitions(kafka, IOP_TOPIC_REJECTS, kafka->settings.timeout, &partitions, &err);
    for (int32_t i = 0; i < partitions && rc == 0; i++, count += end - first)
        rc = iop_kafka_extent_since(kafka, IOP_TOPIC_REJECTS, i, now - group->settings.window,
                                    &first, &end, &err);
    iop_check_group_turn_to(group, "rejects", NULL);
    if (rc != 0 || partitions == 0)
        iop_find(group, IOP_SKIPPED, NULL, "%s", rc ? err.text : "their topic is not there");
    else if (count > 0)
        iop_find(group, IOP_WARNING,
                 "The log of \"iopulse run\" says why. If agents are newer than the processors, "
                 "upgrade those.",
                 "%" PRId64 " in the last %s", count, window.text);
    else
        iop_find(group, IOP_OK, NULL, "none in the last %s", window.text);
}

/* 0 with the reason in *err if the topic cannot be used. */
static int32_t partitions_of(struct iop_kafka *kafka, enum iop_topic topic, struct iop_error *err) {
    const rd_kafka_metadata_t *metadata = iop_ask_about_topic(kafka, topic);
    if (!metadata) {
        iop_error_set(err, "no broker answers");
        return 0;
    }
    rd_kafka_resp_err_t code = metadata->topics->err;
    int32_t count = code ? 0 : metadata->topics->partition_cnt;
    iop_error_set(err, iop_is_refusal(code) ? "this login may not use %s" : "%s is not there",
                  kafka->topic[topic]);
    rd_kafka_metadata_destroy(metadata);
    return count;
}

void iop_examine_cluster(struct iop_check_group *group) {
    static const struct iop_kafka_role role = { RD_KAFKA_CONSUMER, .group = IOP_PROCESSOR_GROUP };
    const struct iop_config *config = group->call->config;
    struct iop_error err;
    struct iop_kafka *kafka =
        iop_kafka_check_config(config, &err) ? NULL : iop_kafka_open(config, &role, &err);
    int32_t partitions = kafka ? partitions_of(kafka, IOP_TOPIC_INPUT, &err) : 0;
    iop_time offset = 0;
    iop_check_group_turn_to(group, "nodes", NULL);
    if (partitions == 0) {
        /* Next to the broker's own finding this is no second fault, but alone it must not pass. */
        bool is_alone = group->settings.only && !strstr(group->settings.only, "kafka");
        iop_find(group, is_alone ? IOP_FAULT : IOP_SKIPPED,
                 is_alone ? "See \"iopulse doctor --only kafka\"." : NULL, "%s", err.text);
    } else if (partitions_of(kafka, IOP_TOPIC_RESULTS, &err) == 0) {
        iop_find(group, IOP_SKIPPED, NULL, "%s", err.text);
    } else {
        iop_measure_clock(config, &offset);
        examine_processors(group, kafka, partitions, iop_wall_clock() - offset);
        examine_rejects(group, kafka, iop_wall_clock() - offset);
        iop_examine_nodes(group, iop_wall_clock() - offset);
    }
    iop_kafka_close(kafka);
}
