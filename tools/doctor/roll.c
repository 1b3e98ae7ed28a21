#include "tools/doctor/roll.h"

#include "runtime/kafka/alert_log.h"
#include "runtime/kafka/lookout.h"
#include "runtime/kafka/tail.h"
#include "runtime/plugin/decoder.h"
#include "runtime/plugin/node_names.h"
#include "runtime/util/calendar.h"
#include "runtime/util/hostlist.h"

struct reader {
    struct iop_roll *roll;
    struct iop_input_decoder decoder;
    struct iop_map resolved; /* the ids of alerts */
    IOP_VECTOR(struct iop_alert) fired;
    msgpack_zone *alerts; /* in which those lie */
};

static struct iop_member *member_named(struct iop_roll *roll, const char *name, size_t length) {
    struct iop_member *member = iop_map_get(&roll->by_name, name, length);
    if (!member) {
        member = *IOP_PUSH(roll->members) = iop_alloc(sizeof *member);
        member->name = iop_intern(roll->names, name, length);
        iop_map_put(&roll->by_name, name, length, member);
    }
    return member;
}

/* An agent's reporters are called "node/source". */
static void hear(struct iop_roll *roll, const struct iop_progress *progress, iop_time arrival) {
    const char *reporter = progress->reporter->text, *slash = strrchr(reporter, '/');
    struct iop_member *member = member_named(
        roll, reporter, slash && slash > reporter ? (size_t)(slash - reporter) : strlen(reporter));
    struct iop_voice *found = NULL;
    IOP_EACH (voice, member->voices)
        if (voice->progress.reporter == progress->reporter && voice->progress.fs == progress->fs &&
            voice->progress.side == progress->side)
            found = voice;
    found = found ? found : IOP_PUSH(member->voices);
    if (arrival < found->arrival) /* a job feed speaks in every partition */
        return;
    free((char *)found->progress.reason);
    *found = (struct iop_voice){ *progress, arrival };
    found->progress.reason = iop_strdup(progress->reason);
}

static void take_input(struct reader *reader, const rd_kafka_message_t *message) {
    struct iop_input_message input;
    msgpack_zone_clear(reader->decoder.zone);
    if (iop_input_decode(&reader->decoder, message->payload, message->len, &input) ||
        input.envelope.stream || iop_is_lookout_note(&input))
        return;
    reader->roll->job_events += message->partition == 0 ? input.job_count : 0;
    if (input.progress)
        hear(reader->roll, input.progress, iop_arrival_of(message));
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

static int read_topic(struct reader *reader, const struct iop_exam *exam, enum iop_topic topic,
                      iop_time since, struct iop_error *err) {
    struct iop_tail tail;
    int rc = iop_tail_open(&tail, exam->call->config, topic, since, err);
    while (rc == 0 && tail.behind > 0) {
        rc = iop_steady_clock() < exam->deadline
                 ? iop_tail_next(&tail, err)
                 : iop_fail(err, "%s was not read to its end in time", tail.kafka->topic[topic]);
        if (rc == 0 && tail.message)
            (topic == IOP_TOPIC_INPUT ? take_input : take_alert)(reader, tail.message);
    }
    reader->roll->is_refused = tail.is_refused;
    iop_tail_close(&tail);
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
                member_named(reader->roll, nodes[i], strlen(nodes[i]))->alert_since =
                    IOP_MAX(alert->since, 1);
    }
}

/* Under the names that their agents would take. */
static int add_listed(struct iop_roll *roll, const struct iop_exam *exam, struct iop_error *err) {
    struct iop_hosts hosts = { 0 };
    struct iop_node_names *nodes = iop_node_names_create(exam->call->config, roll->names, err);
    int rc = nodes ? iop_expand_hostlist(exam->settings.nodes, roll->names, &hosts, err) : -1;
    for (size_t i = 0; i < hosts.count && rc == 0; i++) {
        const struct iop_name *name = iop_plain_node(nodes, hosts.item[i]);
        member_named(roll, name->text, name->length)->is_listed = true;
    }
    free(hosts.item);
    iop_node_names_destroy(nodes);
    return rc;
}

static int compare_members(const void *a, const void *b) {
    return strverscmp((*(struct iop_member *const *)a)->name->text,
                      (*(struct iop_member *const *)b)->name->text);
}

int iop_roll_call(struct iop_roll *roll, const struct iop_exam *exam, iop_time now,
                  struct iop_error *err) {
    roll->names = iop_names_create();
    struct reader reader = { roll, iop_decoder_for(roll->names), .alerts = iop_zone_create() };
    int rc = exam->settings.nodes ? add_listed(roll, exam, err) : 0;
    /* The alerts only add those who fell silent before the window, so one can do without. */
    if (rc == 0 && read_topic(&reader, exam, IOP_TOPIC_ALERTS, 0, err) == 0)
        add_alerted(&reader);
    rc = rc ? rc : read_topic(&reader, exam, IOP_TOPIC_INPUT, now - exam->settings.window, err);
    IOP_SORT(roll->members, compare_members);
    msgpack_zone_free(reader.decoder.zone);
    msgpack_zone_free(reader.alerts);
    iop_map_free(&reader.resolved);
    free(reader.fired.item);
    return rc;
}

void iop_roll_free(struct iop_roll *roll) {
    IOP_EACH (member, roll->members) {
        IOP_EACH (voice, (*member)->voices)
            free((char *)voice->progress.reason);
        free((*member)->voices.item);
        free(*member);
    }
    free(roll->members.item);
    iop_map_free(&roll->by_name);
    iop_names_destroy(roll->names);
}
