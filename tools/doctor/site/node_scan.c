#include "tools/doctor/site/node_scan.h"

#include "runtime/base/calendar.h"
#include "runtime/consume/result_topic.h"
#include "runtime/hpc/hostlist.h"
#include "runtime/hpc/node_names.h"
#include "runtime/kafka/topic_reader.h"
#include "runtime/plugin/decoder.h"
#include "runtime/processing/idle_heartbeat.h"

struct reader {
    struct iop_node_scan *node_scan;
    struct iop_input_decoder decoder;
    struct iop_map resolved; /* the ids of alerts */
    IOP_VECTOR(struct iop_alert) fired;
    msgpack_zone *alerts; /* in which those lie */
};

static struct iop_member *member_named(struct iop_node_scan *node_scan, const char *name,
                                       size_t length) {
    struct iop_member *member = iop_map_get(&node_scan->by_name, name, length);
    if (!member) {
        member = *IOP_PUSH(node_scan->members) = iop_alloc(sizeof *member);
        member->name = iop_intern(node_scan->names, name, length);
        iop_map_put(&node_scan->by_name, name, length, member);
    }
    return member;
}

/* An agent's reporters are called "node/source". */
static void hear(struct iop_node_scan *node_scan, const struct iop_progress *progress,
                 iop_time arrival) {
    const char *reporter = progress->reporter->text, *slash = strrchr(reporter, '/');
    struct iop_member *member =
        member_named(node_scan, reporter,
                     slash && slash > reporter ? (size_t)(slash - reporter) : strlen(reporter));
    struct iop_last_report *found = NULL;
    IOP_EACH (last_report, member->last_reports)
        if (last_report->progress.reporter == progress->reporter &&
            last_report->progress.fs == progress->fs &&
            last_report->progress.side == progress->side)
            found = last_report;
    found = found ? found : IOP_PUSH(member->last_reports);
    if (arrival < found->arrival) /* a job feed speaks in every partition */
        return;
    free((char *)found->progress.reason);
    *found = (struct iop_last_report){ *progress, arrival };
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

static int read_topic(struct reader *reader, const struct iop_check_group *check_group,
                      enum iop_topic topic, iop_time since, struct iop_error *err) {
    struct iop_topic_reader *source =
        iop_topic_reader_create(check_group->call->config, IOP_FOLLOWS, err);
    int rc = source ? iop_topic_reader_add_topic(source, topic, since, 0, err) : -1;
    while (rc == 0 && iop_topic_reader_is_behind(source)) {
        struct iop_fetched fetched;
        if (iop_steady_clock() >= check_group->deadline)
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
static int add_listed(struct iop_node_scan *node_scan, const struct iop_check_group *check_group,
                      struct iop_error *err) {
    struct iop_hosts hosts = { 0 };
    struct iop_node_names *nodes =
        iop_node_names_create(check_group->call->config, node_scan->names, err);
    int rc = nodes ? iop_expand_hostlist(check_group->settings.nodes, node_scan->names, &hosts, err)
                   : -1;
    for (size_t i = 0; i < hosts.count && rc == 0; i++) {
        const struct iop_name *name = iop_plain_node(nodes, hosts.item[i]);
        member_named(node_scan, name->text, name->length)->is_listed = true;
    }
    free(hosts.item);
    iop_node_names_destroy(nodes);
    return rc;
}

static int compare_members(const void *a, const void *b) {
    return strverscmp((*(struct iop_member *const *)a)->name->text,
                      (*(struct iop_member *const *)b)->name->text);
}

int iop_node_scan_run(struct iop_node_scan *node_scan, const struct iop_check_group *check_group,
                      iop_time now, struct iop_error *err) {
    node_scan->names = iop_names_create();
    struct reader reader = { node_scan, iop_decoder_for(node_scan->names),
                             .alerts = iop_zone_create() };
    int rc = check_group->settings.nodes ? add_listed(node_scan, check_group, err) : 0;
    /* The alerts only add those who fell silent before the window, so one can do without. */
    if (rc == 0 && read_topic(&reader, check_group, IOP_TOPIC_ALERTS, 0, err) == 0)
        add_alerted(&reader);
    rc = rc ? rc
            : read_topic(&reader, check_group, IOP_TOPIC_INPUT, now - check_group->settings.window,
                         err);
    IOP_SORT(node_scan->members, compare_members);
    msgpack_zone_free(reader.decoder.zone);
    msgpack_zone_free(reader.alerts);
    iop_map_free(&reader.resolved);
    free(reader.fired.item);
    return rc;
}

void iop_node_scan_free(struct iop_node_scan *node_scan) {
    IOP_EACH (member, node_scan->members) {
        IOP_EACH (last_report, (*member)->last_reports)
            free((char *)last_report->progress.reason);
        free((*member)->last_reports.item);
        free(*member);
    }
    free(node_scan->members.item);
    iop_map_free(&node_scan->by_name);
    iop_names_destroy(node_scan->names);
}
