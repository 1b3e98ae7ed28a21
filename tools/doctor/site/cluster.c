/* This checks what the topics tell of the rest of the site: its processors, its rejects and its
 * nodes. */
#include "runtime/base/calendar.h"
#include "runtime/base/map.h"
#include "runtime/consume/result_topic.h"
#include "runtime/consume/status.h"
#include "runtime/hpc/hostlist.h"
#include "runtime/hpc/node_names.h"
#include "runtime/kafka/topic_reader.h"
#include "runtime/plugin/decoder.h"
#include "runtime/processing/consumer_group.h"
#include "runtime/processing/idle_heartbeat.h"
#include "tools/doctor/check.h"

#include <inttypes.h>

/* This reads the recent input to find which nodes are silent, stopped, or cannot read a source,
 * and whether anyone tells of jobs. */

/* Who has lately been heard on the input topic, and who should have been. */

/* The latest word of one source on one file system, or of a job feed. */
struct cluster_report {
    struct iop_progress progress; /* owns its reason */
    iop_time arrival;
};

struct cluster_member {
    const struct iop_name *name;
    IOP_VECTOR(struct cluster_report) reports;
    bool is_listed;       /* by --nodes */
    iop_time alert_since; /* of a node_silent that still fires for it, or 0 */
};

/* Starts out zeroed. */
struct node_scan {
    struct iop_names *names;
    IOP_VECTOR(struct cluster_member *) members; /* in the order of their names */
    struct iop_map by_name;
    uint64_t job_events;
    bool is_refused; /* it failed because the login may not read the input */
};

struct cluster_reader {
    struct node_scan *node_scan;
    struct iop_input_decoder decoder;
    struct iop_map resolved; /* the ids of alerts */
    IOP_VECTOR(struct iop_alert) fired;
    msgpack_zone *alerts; /* in which those lie */
};

static struct cluster_member *member_named(struct node_scan *node_scan, const char *name,
                                           size_t length) {
    struct cluster_member *member = iop_map_get(&node_scan->by_name, name, length);
    if (!member) {
        member = *IOP_PUSH(node_scan->members) = iop_alloc(sizeof *member);
        member->name = iop_intern(node_scan->names, name, length);
        iop_map_put(&node_scan->by_name, name, length, member);
    }
    return member;
}

/* An agent's reporters are called "node/source". */
static void hear(struct node_scan *node_scan, const struct iop_progress *progress,
                 iop_time arrival) {
    const char *reporter = progress->reporter->text, *slash = strrchr(reporter, '/');
    struct cluster_member *member =
        member_named(node_scan, reporter,
                     slash && slash > reporter ? (size_t)(slash - reporter) : strlen(reporter));
    struct cluster_report *found = NULL;
    IOP_EACH (report, member->reports)
        if (report->progress.reporter == progress->reporter &&
            report->progress.fs == progress->fs && report->progress.side == progress->side)
            found = report;
    found = found ? found : IOP_PUSH(member->reports);
    if (arrival < found->arrival) /* a job feed speaks in every partition */
        return;
    free((char *)found->progress.reason);
    *found = (struct cluster_report){ *progress, arrival };
    found->progress.reason = iop_strdup(progress->reason);
}

static void take_input(struct cluster_reader *reader, const rd_kafka_message_t *message) {
    struct iop_input_message input;
    msgpack_zone_clear(reader->decoder.zone);
    if (iop_input_decode(&reader->decoder, message->payload, message->len, &input) ||
        input.envelope.stream || iop_is_heartbeat(&input))
        return;
    reader->node_scan->job_events += message->partition == 0 ? input.job_count : 0;
    if (input.progress)
        hear(reader->node_scan, input.progress, iop_arrival_of(message));
}

static void take_alert(struct cluster_reader *reader, const rd_kafka_message_t *message) {
    static const char rule[] = "node_silent";
    struct iop_alert alert;
    if (!message->payload || !memmem(message->payload, message->len, rule, strlen(rule)) ||
        iop_alert_decode(message->payload, message->len, reader->alerts, &alert) ||
        iop_compare_text(alert.rule, rule) != 0 || alert.replayed)
        return;
    if (strcmp(alert.state, "firing") == 0)
        *IOP_PUSH(reader->fired) = alert;
    else
        iop_map_put(&reader->resolved, alert.id, strlen(alert.id), reader);
}

static int read_topic(struct cluster_reader *reader, const struct iop_check_group *group,
                      enum iop_topic topic, iop_time since, struct iop_error *err) {
    struct iop_topic_reader *source =
        iop_topic_reader_create(group->call->config, IOP_FOLLOWS, err);
    int rc = source ? iop_topic_reader_add_topic(source, topic, since, 0, err) : -1;
    while (rc == 0 && iop_topic_reader_is_behind(source)) {
        struct iop_fetched fetched;
        if (iop_steady_clock() >= group->deadline)
            rc = iop_fail(err, "%s was not read to its end in time",
                          iop_topic_reader_kafka(source)->topic[topic]);
        else if (iop_topic_reader_next(source, &fetched, err) < 0)
            rc = -1;
        else if (fetched.message)
            (topic == IOP_TOPIC_INPUT ? take_input : take_alert)(reader, fetched.message);
    }
    reader->node_scan->is_refused = iop_topic_reader_was_refused(source);
    iop_topic_reader_destroy(source);
    return rc;
}

static void add_alerted(struct cluster_reader *reader) {
    IOP_EACH (alert, reader->fired) {
        const char *const *nodes = alert->nodes.count ? alert->nodes.items : &alert->node;
        size_t count = alert->nodes.count ? alert->nodes.count : alert->node != NULL;
        if (iop_map_get(&reader->resolved, alert->id, strlen(alert->id)))
            continue;
        for (size_t i = 0; i < count; i++)
            if (nodes[i] && *nodes[i])
                member_named(reader->node_scan, nodes[i], strlen(nodes[i]))->alert_since =
                    IOP_MAX(alert->since, 1);
    }
}

/* Under the names that their agents would take. */
static int add_listed(struct node_scan *node_scan, const struct iop_check_group *group,
                      struct iop_error *err) {
    struct iop_hosts hosts = { 0 };
    struct iop_node_names *nodes =
        iop_node_names_create(group->call->config, node_scan->names, err);
    int rc = nodes ? iop_expand_hostlist(group->settings.nodes, node_scan->names, &hosts, err) : -1;
    for (size_t i = 0; i < hosts.count && rc == 0; i++) {
        const struct iop_name *name = iop_plain_node(nodes, hosts.item[i]);
        member_named(node_scan, name->text, name->length)->is_listed = true;
    }
    free(hosts.item);
    iop_node_names_destroy(nodes);
    return rc;
}

static int compare_members(const void *a, const void *b) {
    return strverscmp((*(struct cluster_member *const *)a)->name->text,
                      (*(struct cluster_member *const *)b)->name->text);
}

/* `now` is the broker's time. Free the node scan whether or not this succeeds. */
static int scan_nodes(struct node_scan *node_scan, const struct iop_check_group *group,
                      iop_time now, struct iop_error *err) {
    node_scan->names = iop_names_create();
    struct cluster_reader reader = { node_scan, iop_decoder_for(node_scan->names),
                                     .alerts = iop_zone_create() };
    int rc = group->settings.nodes ? add_listed(node_scan, group, err) : 0;
    /* The alerts only add those who fell silent before the window, so one can do without. */
    if (rc == 0 && read_topic(&reader, group, IOP_TOPIC_ALERTS, 0, err) == 0)
        add_alerted(&reader);
    rc = rc ? rc : read_topic(&reader, group, IOP_TOPIC_INPUT, now - group->settings.window, err);
    IOP_SORT(node_scan->members, compare_members);
    msgpack_zone_free(reader.decoder.zone);
    msgpack_zone_free(reader.alerts);
    iop_map_free(&reader.resolved);
    free(reader.fired.item);
    return rc;
}

static void free_scan(struct node_scan *node_scan) {
    IOP_EACH (member, node_scan->members) {
        IOP_EACH (report, (*member)->reports)
            free((char *)report->progress.reason);
        free((*member)->reports.item);
        free(*member);
    }
    free(node_scan->members.item);
    iop_map_free(&node_scan->by_name);
    iop_names_destroy(node_scan->names);
}

#define ON_THE_NODE "On the node, run \"iopulse-agent doctor\" with the agent's settings."

/* As in the rule clock_skew. */
#define SKEW (30 * IOP_SECOND)

struct cluster_review {
    struct iop_check_group *group;
    iop_time now;
    size_t reporting, stopped, feeds;
};

static struct iop_label age_of(const struct cluster_review *review, iop_time time) {
    return iop_duration_label(iop_seconds(IOP_MAX(0, review->now - time)));
}

static bool is_present(const struct cluster_review *review, const struct cluster_report *report) {
    return report->progress.state != IOP_REPORTER_LEAVING &&
           review->now - report->arrival <=
               IOP_MAX(review->group->settings.silence, 3 * report->progress.interval);
}

static void judge_presence(struct cluster_review *review, const struct cluster_member *member) {
    struct iop_check_group *group = review->group;
    const struct cluster_report *last = NULL;
    IOP_EACH (report, member->reports) {
        if (is_present(review, report)) {
            review->reporting++;
            return;
        }
        last = !last || report->arrival > last->arrival ? report : last;
    }
    bool has_left = last && last->progress.state == IOP_REPORTER_LEAVING;
    review->stopped += has_left;
    iop_check_group_turn_to(group, "node_silent", member->name->text);
    if (has_left && member->is_listed)
        iop_find(group, IOP_FAULT, ON_THE_NODE, "its agent was stopped %s ago",
                 age_of(review, last->arrival).text);
    else if (has_left)
        return;
    else if (last || member->alert_since > 1)
        iop_find(group, IOP_FAULT, ON_THE_NODE, "silent for %s",
                 age_of(review, last ? last->arrival : member->alert_since).text);
    else
        iop_find(group, IOP_FAULT, ON_THE_NODE, "not heard in the last %s",
                 iop_duration_label(iop_seconds(group->settings.window)).text);
}

/* One finding for each source, however many file systems it has. */
static void judge_sources(struct cluster_review *review, const struct cluster_member *member) {
    const struct iop_name *told = NULL;
    IOP_EACH (report, member->reports) {
        const struct iop_progress *progress = &report->progress;
        if (!is_present(review, report) || progress->state != IOP_REPORTER_DOWN ||
            progress->reporter == told)
            continue;
        told = progress->reporter;
        iop_check_group_turn_to(review->group, "source_down", told->text);
        iop_find(review->group, IOP_FAULT, ON_THE_NODE, "%s",
                 progress->reason ? progress->reason : "it cannot be read");
    }
}

static void judge_clock(struct cluster_review *review, const struct cluster_member *member) {
    IOP_EACH (report, member->reports) {
        const struct iop_progress *progress = &report->progress;
        iop_time ahead = progress->time - report->arrival;
        if (!is_present(review, report) || progress->state != IOP_REPORTER_UP || !progress->fs ||
            (ahead <= SKEW && -ahead <= SKEW + progress->interval))
            continue;
        iop_check_group_turn_to(review->group, "clock_skew", member->name->text);
        iop_find(review->group, IOP_WARNING, ON_THE_NODE,
                 ahead > 0 ? "its clock is %s ahead"
                           : "its clock is %s behind, or it is sending a backlog",
                 iop_duration_label(iop_seconds(llabs(ahead))).text);
        return;
    }
}

static void judge_feeds(struct cluster_review *review, const struct cluster_member *member) {
    IOP_EACH (report, member->reports) {
        if (report->progress.fs || report->progress.state == IOP_REPORTER_LEAVING)
            continue;
        review->feeds++;
        iop_check_group_turn_to(review->group, "job_feed", report->progress.reporter->text);
        if (!is_present(review, report))
            iop_find(review->group, IOP_FAULT, ON_THE_NODE, "silent for %s",
                     age_of(review, report->arrival).text);
        else if (report->progress.state == IOP_REPORTER_UP)
            iop_find(review->group, IOP_OK, NULL, "heard %s ago",
                     age_of(review, report->arrival).text);
    }
}

static void sum_up(const struct cluster_review *review, const struct node_scan *node_scan) {
    struct iop_check_group *group = review->group;
    struct iop_label window = iop_duration_label(iop_seconds(group->settings.window));
    iop_check_group_turn_to(group, "job_feed", NULL);
    if (review->feeds == 0 && node_scan->job_events > 0)
        iop_find(group, IOP_OK, NULL, "none, but hooks tell of jobs");
    else if (review->feeds == 0 && review->reporting > 0)
        iop_find(group, IOP_WARNING,
                 "Run one agent with --source slurm, or install the job hooks. Without either, I/O "
                 "that carries no job id is unattributed.",
                 "none, and no hook told of a job in the last %s", window.text);
    iop_check_group_turn_to(group, "nodes", NULL);
    iop_find(group, review->reporting ? IOP_OK : IOP_FAULT,
             review->reporting ? NULL : "Start the agents, with the same brokers and prefix.",
             "%zu reporting, %zu stopped, %zu silent", review->reporting, review->stopped,
             node_scan->members.count - review->reporting - review->stopped);
}

static void examine_nodes(struct iop_check_group *group, iop_time now) {
    static void (*const judges[])(struct cluster_review *,
                                  const struct cluster_member *) = { judge_presence, judge_sources,
                                                                     judge_clock, judge_feeds };
    struct cluster_review review = { group, .now = now };
    struct node_scan node_scan = { 0 };
    struct iop_error err;
    iop_check_group_turn_to(group, "nodes", NULL);
    if (scan_nodes(&node_scan, group, now, &err) == 0) {
        for (size_t i = 0; i < IOP_COUNT_OF(judges); i++)
            IOP_EACH (member, node_scan.members)
                judges[i](&review, *member);
        sum_up(&review, &node_scan);
    } else if (node_scan.is_refused) {
        iop_find(group, IOP_SKIPPED, NULL, "this login may not read the input");
    } else {
        iop_find(group, IOP_FAULT, "If there is much input, shorten --window or raise --timeout.",
                 "%s", err.text);
    }
    free_scan(&node_scan);
}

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
        iop_find(group, IOP_WARNING, "Try again. If it still fails, see the brokers' logs.", "%s",
                 err.text);
    else if (count == 0)
        iop_find(group, IOP_FAULT, "Start \"iopulse run\" with the same brokers and prefix.",
                 "none runs; the lag is %" PRId64, backlog.all);
    else if (backlog.overdue > 0)
        iop_find(group, IOP_WARNING,
                 "If the lag does not shrink, see the log of \"iopulse run\", and \"iopulse topics "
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
        examine_nodes(group, iop_wall_clock() - offset);
    }
    iop_kafka_close(kafka);
}
