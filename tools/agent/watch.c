/* What the agent does when it is given no command. */
#include "runtime/kafka/composer.h"
#include "runtime/kafka/outbox.h"
#include "runtime/live/collector.h"
#include "runtime/util/disk.h"
#include "runtime/util/signals.h"
#include "schemas/json.h"
#include "tools/agent/commands.h"

#include <stdio.h>

enum { SNAPSHOT_VERSION = 1 };

#define DELIVERY_AT_STOP (3 * IOP_SECOND)

static const struct iop_flag flags[] = {
    { "source", "agent", "source", "NAME" },
    { "interval", "agent", "interval", NULL },
    { "node", "agent", "node", "NAME" },
    { "state-dir", "agent", "state_dir", "DIR" },
    { "spool-limit", "agent", "spool_limit", NULL },
    { "root", "agent", "root", "DIR" },
    { 0 },
};

struct agent {
    const struct iop_invocation *call;
    struct iop_config *reloaded; /* in place of the call's */
    struct iop_names *names;
    struct iop_audience audience;
    struct iop_collector *collector;
    struct iop_outbox *outbox; /* NULL when printing */
    struct iop_composer composer;
    uint64_t sequence;
    struct iop_buffer record; /* for the spool, or for standard output */
    struct iop_buffer snapshot;
};

static void persist(struct agent *agent, struct iop_state *state) {
    uint32_t version = SNAPSHOT_VERSION;
    iop_state_u32(state, &version);
    if (!iop_state_require(state, version == SNAPSHOT_VERSION))
        return;
    iop_state_u64(state, &agent->composer.envelope.spool);
    iop_state_u64(state, &agent->sequence);
    iop_sources_persist(iop_collector_sources(agent->collector), state);
}

static void take_snapshot(struct agent *agent) {
    struct iop_state saver = iop_state_saver(&agent->snapshot);
    agent->snapshot.size = 0;
    persist(agent, &saver);
}

static int restore_snapshot(struct agent *agent, struct iop_error *err) {
    if (agent->snapshot.size == 0)
        return 0;
    struct iop_state loader =
        iop_state_loader(agent->snapshot.data, agent->snapshot.size, agent->names);
    persist(agent, &loader);
    if (!iop_state_finish(&loader))
        return iop_fail(err, "the baselines in the spool cannot be read; a newer iopulse may have "
                             "written them");
    return 0;
}

static void print_record(void *agent, const struct iop_record *record) {
    iop_json_record(&((struct agent *)agent)->record, record, false);
}

static void print_all(void *context) {
    struct agent *agent = context;
    if (fputs(iop_buffer_text(&agent->record), stdout) == EOF || fflush(stdout) != 0)
        iop_request_stop();
    agent->record.size = 0;
}

static bool has_room(void *agent) {
    return iop_outbox_has_room(((struct agent *)agent)->outbox);
}

static void begin_message(void *context, const struct iop_name *reporter,
                          const struct iop_lane *lane) {
    struct iop_composer *composer = &((struct agent *)context)->composer;
    struct iop_envelope *envelope = &composer->envelope;
    if (envelope->reporter != reporter || envelope->fs != lane->fs || envelope->side != lane->side)
        iop_composer_flush(composer);
    envelope->reporter = reporter;
    envelope->fs = lane->fs;
    envelope->side = lane->side;
}

static void compose(void *agent, const struct iop_record *record) {
    iop_composer_add(&((struct agent *)agent)->composer, record);
}

static void add_message(void *agent, const struct iop_name *fs, const struct iop_buffer *message) {
    iop_parcel_add(&((struct agent *)agent)->record, fs ? fs->text : NULL, message);
}

static void spool_all(void *context) {
    struct agent *agent = context;
    iop_composer_flush(&agent->composer);
    if (agent->record.size == 0)
        return;
    take_snapshot(agent);
    iop_parcel_add(&agent->record, NULL, &agent->snapshot);
    iop_outbox_put(agent->outbox, &agent->record);
}

static struct iop_collector *
make_collector(const struct agent *agent, const struct iop_config *config, struct iop_error *err) {
    if (agent->audience.begin && iop_kafka_check_config(config, err) != 0)
        return NULL;
    return iop_collector_create(config, agent->call->program->plugins.producers, agent->names,
                                agent->audience, err);
}

/* The spool that is open, and the baselines in it, depend on these. */
static int check_fixed_settings(const struct iop_config *old, const struct iop_config *config,
                                struct iop_error *err) {
    static const char *const keys[] = { "state_dir", "spool_limit", "node" };
    for (size_t i = 0; i < IOP_COUNT_OF(keys); i++)
        if (iop_compare_text(iop_config_get(old, "agent", keys[i]),
                             iop_config_get(config, "agent", keys[i])) != 0)
            return iop_fail(err, "a change of agent.%s needs a restart", keys[i]);
    if (!iop_config_get(old, "kafka", "brokers") != !iop_config_get(config, "kafka", "brokers"))
        return iop_fail(err, "a change between Kafka and standard output needs a restart");
    return 0;
}

/* The spool and the baselines stay, so a reload loses nothing. */
static void reload(struct agent *agent) {
    struct iop_error err;
    struct iop_config *config = iop_read_config_again(agent->call, &err);
    bool applies = config && check_fixed_settings(agent->call->config, config, &err) == 0;
    struct iop_collector *collector = applies ? make_collector(agent, config, &err) : NULL;
    if (!collector) {
        iop_say("the settings stay as they were: %s", err.text);
        iop_config_destroy(config);
        return;
    }
    take_snapshot(agent);
    iop_collector_destroy(agent->collector);
    agent->collector = collector;
    restore_snapshot(agent, &err);
    if (agent->outbox) {
        iop_outbox_stop(agent->outbox, 0);
        iop_outbox_start(agent->outbox, config);
    }
    iop_config_destroy(agent->reloaded);
    agent->reloaded = config;
    iop_say("the settings were read again");
}

static int serve(struct agent *agent, struct iop_error *err) {
    const struct iop_config *config = agent->call->config;
    struct iop_agent_settings settings = { 0 };
    if (agent->audience.begin) {
        iop_agent_settings_read(config, &settings, err);
        agent->outbox =
            iop_outbox_open(settings.state_dir, settings.spool_limit, &agent->snapshot, err);
        if (!agent->outbox || restore_snapshot(agent, err) != 0)
            return -1;
        iop_outbox_start(agent->outbox, config);
    }
    while (iop_collector_run(agent->collector))
        reload(agent);
    size_t left = agent->outbox ? iop_outbox_stop(agent->outbox, DELIVERY_AT_STOP) : 0;
    if (agent->outbox && left == 0 && agent->snapshot.size > 0) {
        iop_parcel_add(&agent->record, NULL, &agent->snapshot);
        iop_outbox_seal(agent->outbox, &agent->record);
    }
    if (left > 0 && !settings.state_dir)
        return iop_fail(err, "%zu records did not reach Kafka; --state-dir would have kept them",
                        left);
    if (left > 0)
        iop_say("%zu records wait in %s for the next start", left, settings.state_dir);
    return ferror(stdout) ? iop_fail(err, "standard output was closed") : 0;
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    struct agent agent = { .call = call, .names = iop_names_create() };
    agent.composer = (struct iop_composer){ .send = add_message,
                                            .context = &agent,
                                            .envelope.spool = iop_random_id(),
                                            .sequence = &agent.sequence };
    if (iop_config_get(call->config, "kafka", "brokers"))
        agent.audience = (struct iop_audience){
            { compose, &agent }, has_room, begin_message, .commit = spool_all
        };
    else
        agent.audience = (struct iop_audience){ { print_record, &agent }, .commit = print_all };
    iop_signals_watch(true);
    agent.collector = make_collector(&agent, call->config, err);
    int rc = agent.collector ? serve(&agent, err) : IOP_EXIT_USAGE;

    iop_collector_destroy(agent.collector);
    iop_outbox_close(agent.outbox);
    iop_composer_free(&agent.composer);
    iop_buffer_free(&agent.record);
    iop_buffer_free(&agent.snapshot);
    iop_config_destroy(agent.reloaded);
    iop_names_destroy(agent.names);
    return rc;
}

const struct iop_command iop_command_watch = {
    .name = "",
    .arguments = "",
    .summary = "Reads this node's counters and publishes their increases to Kafka.\n"
               "Without --brokers it prints them as JSON.",
    .example = "iopulse-agent --brokers kafka1:9092 --state-dir /var/lib/iopulse",
    .flags = flags,
    .run = run,
};
