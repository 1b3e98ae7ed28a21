/* The program iopulse-agent. It has only the live sources, so that it stays small on every node. */
#include "runtime/agent/settings.h"
#include "runtime/hpc/node_names.h"
#include "runtime/kafka/client.h"
#include "tools/agent/commands.h"

#define LIVE_SOURCE(name) extern const struct iop_producer iop_producer_##name;
#include "tools/cli/plugin_list.h"

static const struct iop_producer *const producers[] = {
#define LIVE_SOURCE(name) &iop_producer_##name,
#include "tools/cli/plugin_list.h"
    NULL
};

static const struct iop_processor *const no_processors[] = { NULL };
static const struct iop_sink *const no_sinks[] = { NULL };

static const struct iop_command *const commands[] = { &iop_command_collect, &iop_command_notify,
                                                      &iop_command_agent_doctor, NULL };

/* One file can serve a whole site, so the sections of `iopulse` are let through. */
#define FOREIGN(name) { name, NULL, true }

static const struct iop_section sections[] = {
    { "agent", iop_agent_options, false },
    { "nodes", iop_nodes_options, false },
    { "kafka", iop_kafka_options, false },
    { "librdkafka", NULL, true },
    FOREIGN("input"),
    FOREIGN("query"),
    FOREIGN("client"),
    FOREIGN("detect."),
    FOREIGN("exempt."),
#define FILE_SOURCE(name) FOREIGN(#name),
#define PROCESSOR(name) FOREIGN(#name),
#define SINK(name) FOREIGN(#name),
#define COMMAND(name) FOREIGN(#name),
#include "tools/cli/plugin_list.h"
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
