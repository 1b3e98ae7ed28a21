#include "runtime/kafka/client.h"
#include "runtime/live/settings.h"
#include "runtime/plugin/node_names.h"
#include "tools/agent/commands.h"
#include "tools/cli/live_producers.h"

IOP_LIVE_PRODUCERS(IOP_DECLARE_PRODUCER)

static const struct iop_producer *const producers[] = { IOP_LIVE_PRODUCERS(IOP_LIST_PRODUCER)
                                                            NULL };
static const struct iop_processor *const no_processors[] = { NULL };
static const struct iop_sink *const no_sinks[] = { NULL };

static const struct iop_command *const commands[] = { &iop_command_watch, &iop_command_notify,
                                                      &iop_command_agent_doctor, NULL };

/* One file can serve a whole site, so the sections of `iopulse` are let through. */
#define FOREIGN(name) { name, NULL, true }

static const struct iop_section sections[] = {
    { "agent", iop_agent_options, false },
    { "nodes", iop_nodes_options, false },
    { "kafka", iop_kafka_options, false },
    { "librdkafka", NULL, true },
    FOREIGN("input"),
    FOREIGN("tacc_stats"),
    FOREIGN("sacct"),
    FOREIGN("tables"),
    FOREIGN("attribute"),
    FOREIGN("profile"),
    FOREIGN("load"),
    FOREIGN("totals"),
    FOREIGN("fullness"),
    FOREIGN("features"),
    FOREIGN("ior"),
    FOREIGN("darshan"),
    FOREIGN("probe"),
    FOREIGN("probe_table"),
    FOREIGN("trends"),
    FOREIGN("simulate"),
    FOREIGN("detect"),
    FOREIGN("detect."),
    FOREIGN("exempt."),
    FOREIGN("database"),
    FOREIGN("json"),
    FOREIGN("csv"),
    FOREIGN("table"),
    FOREIGN("archive"),
    FOREIGN("health"),
    FOREIGN("prometheus"),
    FOREIGN("alertmanager"),
    FOREIGN("webhook"),
    FOREIGN("alerts"),
    FOREIGN("top"),
    FOREIGN("query"),
    FOREIGN("job"),
    FOREIGN("jobs"),
    FOREIGN("serve"),
    FOREIGN("report"),
    FOREIGN("replay"),
    FOREIGN("run"),
    FOREIGN("filesystems"),
    FOREIGN("survey"),
    FOREIGN("synth"),
    FOREIGN("trace"),
    FOREIGN("signature"),
    FOREIGN("verify"),
    { 0 },
};

int main(int argc, char **argv) {
    static const struct iop_program program = {
        .name = "iopulse-agent",
        .commands = commands,
        .plugins = { producers, no_processors, no_sinks },
        .sections = sections,
    };
    return iop_main(&program, argc, argv);
}
