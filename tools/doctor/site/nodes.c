/* This reads the recent input to find which nodes are silent, stopped, or cannot read a source,
 * and whether anyone tells of jobs. */
#include "runtime/base/calendar.h"
#include "runtime/base/map.h"
#include "runtime/consume/result_topic.h"
#include "runtime/hpc/hostlist.h"
#include "runtime/hpc/node_names.h"
#include "runtime/kafka/topic_reader.h"
#include "runtime/plugin/decoder.h"
#include "runtime/processing/idle_heartbeat.h"
#include "tools/doctor/check.h"

/* Who has lately been heard on the input topic, and who should have been. */

/* The latest word of one source on one file system, or of a job feed. */
struct report {
    struct iop_progress progress; /* owns its reason */
    iop_time arrival;
};

struct member {
    const struct iop_name *name;
    IOP_VECTOR(struct report) reports;
    bool is_listed;       /* by --nodes */
    iop_time alert_since; /* of a node_silent that still fires for it, or 0 */
};

/* Starts out zeroed. */
struct node_scan {
    struct iop_names *names;
    IOP_VECTOR(struct member *) members; /* in the order of their names */
    struct iop_map by_name;
    uint64_t job_events;
    bool is_refused; /* it failed because the login may not read the input */
};

struct reader {
    struct node_scan *node_scan;
    struct iop_input_decoder decoder;
    struct iop_map resolved; /* the ids of alerts */
    IOP_VECTOR(struct iop_alert) fired;
    msgpack_zone *alerts; /* in which those lie */
};

static struct member *member_named(struct node_scan *node_scan, const char *name, size_t length) {
    struct member *member = iop_map_get(&node_scan->by_name, name, length);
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
    struct member *member =
        member_named(node_scan, reporter,
                     slash && slash > reporter ? (size_t)(slash - reporter) : strlen(reporter));
    struct report *found = NULL;
    IOP_EACH (report, member->reports)
        if (report->progress.reporter == progress->reporter &&
            report->progress.fs == progress->fs && report->progress.side == progress->side)
            found = report;
    found = found ? found : IOP_PUSH(member->reports);
    if (arrival < found->arrival) /* a job feed speaks in every partition */
        return;
    free((char *)found->progress.reason);
    *found = (struct report){ *progress, arrival };
    found->progress.reason = iop_strdup(progress->reason);
}

static void take_input(struct reader *reader, const rd_kafka_message_t *message) {
    struct iop_input_message input;
    msgpack_zone_clear(reader->decoder.zone);
    if (iop_input_decode(&reader->decoder, message->payload, message->len, &input) ||
        input.envelope.stream || iop_is_heartbeat(&input))
        return;
    reader->node_scan->job_events += message->partition == 0 ? input.job_count : 0;
    if (input.progress)
        hear(reader->node_scan, input.progress, iop_arrival_of(message));
}

static void take_alert(struct reader *reader, const rd_kafka_message_t *message) {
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

static int read_topic(struct reader *reader, const struct iop_check_group *group,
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

static void add_alerted(struct reader *reader) {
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
    return strverscmp((*(struct member *const *)a)->name->text,
                      (*(struct member *const *)b)->name->text);
}

/* `now` is the broker's time. Free the node scan whether or not this succeeds. */
static int scan_nodes(struct node_scan *node_scan, const struct iop_check_group *group,
                      iop_time now, struct iop_error *err) {
    node_scan->names = iop_names_create();
    struct reader reader = { node_scan, iop_decoder_for(node_scan->names),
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

struct review {
    struct iop_check_group *group;
    iop_time now;
    size_t reporting, stopped, feeds;
};

static struct iop_label age_of(const struct review *review, iop_time time) {
    return iop_duration_label(iop_seconds(IOP_MAX(0, review->now - time)));
}

static bool is_present(const struct review *review, const struct report *report) {
    return report->progress.state != IOP_REPORTER_LEAVING &&
           review->now - report->arrival <=
               IOP_MAX(review->group->settings.silence, 3 * report->progress.interval);
}

static void judge_presence(struct review *review, const struct member *member) {
    struct iop_check_group *group = review->group;
    const struct report *last = NULL;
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
static void judge_sources(struct review *review, const struct member *member) {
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

static void judge_clock(struct review *review, const struct member *member) {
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

static void judge_feeds(struct review *review, const struct member *member) {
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

static void sum_up(const struct review *review, const struct node_scan *node_scan) {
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

void iop_examine_nodes(struct iop_check_group *group, iop_time now) {
    static void (*const judges[])(struct review *,
                                  const struct member *) = { judge_presence, judge_sources,
                                                             judge_clock, judge_feeds };
    struct review review = { group, .now = now };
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
