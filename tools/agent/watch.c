/* What the agent does when it is given no command. */
#include "runtime/live/collector.h"
#include "runtime/util/signals.h"
#include "schemas/json.h"
#include "tools/agent/commands.h"
#include "tools/agent/dispatch.h"

#include <stdio.h>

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
    struct iop_dispatch dispatch; /* not opened when printing */
    struct iop_buffer text;       /* for standard output */
};

static void print_record(void *agent, const struct iop_record *record) {
    iop_json_record(&((struct agent *)agent)->text, record, false);
}

static void print_all(void *context) {
    struct agent *agent = context;
    if (fputs(iop_buffer_text(&agent->text), stdout) == EOF || fflush(stdout) != 0)
        iop_request_stop();
    agent->text.size = 0;
}

static bool print_so_far(void *agent) {
    print_all(agent);
    return true;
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
    iop_dispatch_hand_over(&agent->dispatch, iop_collector_sources(collector));
    iop_collector_destroy(agent->collector);
    agent->collector = collector;
    if (agent->dispatch.outbox) {
        iop_outbox_stop(agent->dispatch.outbox, 0);
        iop_outbox_start(agent->dispatch.outbox, config);
    }
    iop_config_destroy(agent->reloaded);
    agent->reloaded = config;
    iop_say("the settings were read again");
}

static int serve(struct agent *agent, struct iop_error *err) {
    const struct iop_config *config = agent->call->config;
    struct iop_agent_settings settings = { 0 };
    agent->dispatch.sources = iop_collector_sources(agent->collector);
    if (agent->audience.begin) {
        iop_agent_settings_read(config, &settings, err);
        if (iop_dispatch_open(&agent->dispatch, &settings, err) != 0)
            return -1;
        iop_outbox_start(agent->dispatch.outbox, config);
    }
    while (iop_collector_run(agent->collector))
        reload(agent);
    size_t left = agent->dispatch.outbox ? iop_dispatch_stop(&agent->dispatch) : 0;
    if (left > 0 && !settings.state_dir)
        return iop_fail(err, "%zu records did not reach Kafka; --state-dir would have kept them",
                        left);
    if (left > 0)
        iop_say("%zu records wait in %s for the next start", left, settings.state_dir);
    return ferror(stdout) ? iop_fail(err, "standard output was closed") : 0;
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    struct agent agent = { .call = call, .names = iop_names_create() };
    iop_dispatch_init(&agent.dispatch, agent.names);
    if (iop_config_get(call->config, "kafka", "brokers"))
        agent.audience = iop_dispatch_audience(&agent.dispatch);
    else
        agent.audience = (struct iop_audience){ { print_record, &agent },
                                                .commit = print_all,
                                                .keep_up = print_so_far };
    iop_signals_watch(true);
    agent.collector = make_collector(&agent, call->config, err);
    int rc = agent.collector ? serve(&agent, err) : IOP_EXIT_USAGE;

    iop_collector_destroy(agent.collector);
    iop_dispatch_release(&agent.dispatch);
    iop_buffer_free(&agent.text);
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
