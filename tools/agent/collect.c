/* What the agent does when it is given no command. */
#include "runtime/agent/dispatch.h"
#include "runtime/system/signals.h"
#include "tools/agent/commands.h"
#include "tools/agent/printing.h"

#include <errno.h>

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
    bool prints;
    struct iop_collector *collector;
    struct iop_dispatch dispatch;
};

static struct iop_collector *make_collector(struct agent *agent, const struct iop_config *config,
                                            struct iop_error *err) {
    if (!agent->prints && iop_kafka_check_config(config, err) != 0)
        return NULL;
    return iop_collector_create(config, agent->call->program->plugins.producers, agent->names,
                                iop_dispatch_collector_output(&agent->dispatch), err);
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
        iop_log("the settings stay as they were: %s", err.text);
        iop_config_destroy(config);
        return;
    }
    iop_dispatch_hand_over(&agent->dispatch, collector);
    iop_collector_destroy(agent->collector);
    agent->collector = collector;
    if (!agent->prints) {
        iop_publisher_stop(agent->dispatch.publisher, 0);
        iop_publisher_start(agent->dispatch.publisher, config);
    }
    iop_config_destroy(agent->reloaded);
    agent->reloaded = config;
    iop_log("the settings were read again");
}

static int serve(struct agent *agent, struct iop_error *err) {
    const struct iop_config *config = agent->call->config;
    struct iop_dispatch *dispatch = &agent->dispatch;
    struct iop_printing printing = { 0 };
    if (iop_dispatch_open(dispatch, agent->collector, config,
                          agent->prints ? IOP_TO_JSON : IOP_TO_KAFKA, err) != 0)
        return -1;
    if (agent->prints)
        iop_publisher_start_reader(dispatch->publisher,
                                   iop_printing_open(&printing, dispatch->folders.spool));
    else
        iop_publisher_start(dispatch->publisher, config);
    while (iop_collector_run(agent->collector))
        reload(agent);
    size_t left = iop_dispatch_stop(dispatch);
    if (left > 0)
        iop_log("%zu records wait in %s for the next start", left, dispatch->folders.spool);
    if (agent->prints)
        iop_printing_close(&printing);
    if (printing.failure == EPIPE)
        return iop_fail(err, "standard output was closed");
    return printing.failure ? iop_fail(err, "cannot print: %s", strerror(printing.failure)) : 0;
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    struct agent agent = { .call = call,
                           .names = iop_names_create(),
                           .prints = !iop_config_get(call->config, "kafka", "brokers") };
    iop_dispatch_init(&agent.dispatch, agent.names);
    iop_signals_watch(true);
    agent.collector = make_collector(&agent, call->config, err);
    int rc = agent.collector ? serve(&agent, err) : IOP_EXIT_USAGE;

    iop_collector_destroy(agent.collector);
    iop_dispatch_release(&agent.dispatch);
    iop_config_destroy(agent.reloaded);
    iop_names_destroy(agent.names);
    return rc;
}

const struct iop_command iop_command_collect = {
    .name = "",
    .arguments = "",
    .summary = "Reads this node's counters and publishes their increases to Kafka.\n"
               "Without --brokers it prints them as JSON.",
    .example = "iopulse-agent --brokers kafka1:9092",
    .flags = flags,
    .run = run,
};
