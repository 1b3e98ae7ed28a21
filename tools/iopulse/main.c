/* The entry point of iopulse. It takes the commands and plugins from tools/plugins.def, declares
 * the sections that belong to none of them, and hands over to the command line. */
#include "runtime/agent/settings.h"
#include "runtime/alerts/exemptions.h"
#include "runtime/alerts/rules.h"
#include "runtime/hpc/node_names.h"
#include "runtime/input/reader.h"
#include "runtime/kafka/client.h"
#include "runtime/trends/settings.h"
#include "tools/cli/command.h"
#include "tools/query/client.h"
#include "tools/query/query_flags.h"

#define LIVE_SOURCE(name) extern const struct iop_producer iop_producer_##name;
#define FILE_SOURCE(name) extern const struct iop_producer iop_producer_##name;
#define PROCESSOR(name) extern const struct iop_processor iop_processor_##name;
#define SINK(name) extern const struct iop_sink iop_sink_##name;
#define COMMAND(name) extern const struct iop_command iop_command_##name;
#include "tools/cli/plugin_list.h"

static const struct iop_producer *const producers[] = {
#define LIVE_SOURCE(name) &iop_producer_##name,
#define FILE_SOURCE(name) &iop_producer_##name,
#include "tools/cli/plugin_list.h"
    NULL
};

static const struct iop_processor *const processors[] = {
#define PROCESSOR(name) &iop_processor_##name,
#include "tools/cli/plugin_list.h"
    NULL
};

static const struct iop_sink *const sinks[] = {
#define SINK(name) &iop_sink_##name,
#include "tools/cli/plugin_list.h"
    NULL
};

static const struct iop_command *const commands[] = {
#define COMMAND(name) &iop_command_##name,
#include "tools/cli/plugin_list.h"
    NULL
};

static const struct iop_command_heading headings[] = {
#define HEADING(title, first) { title, &iop_command_##first },
#include "tools/cli/plugin_list.h"
    { 0 }
};

static const struct iop_section sections[] = {
    { "kafka", iop_kafka_options, false },
    { "librdkafka", NULL, true },
    { "agent", iop_agent_options, false },
    { "nodes", iop_nodes_options, false },
    { "input", iop_input_options, false },
    { IOP_RULE_FAMILY, iop_rule_options, false },
    { IOP_EXEMPTION_FAMILY, iop_exemption_options, false },
    { "query", iop_query_options, false },
    { "client", iop_client_options, false },
    { "notify", NULL, true },
    { 0 },
};

static int check(const struct iop_program *program, const struct iop_config *config,
                 struct iop_error *err) {
    if (iop_rules_check(config, program->plugins.processors, err) != 0 ||
        iop_check_formats(config, program->plugins.producers, err) != 0 ||
        iop_trend_settings_check(config, err) != 0)
        return -1;
    return iop_exemptions_check(config, program->plugins.processors, err);
}

int main(int argc, char **argv) {
    static const struct iop_program program = {
        .name = "iopulse",
        .summary = "Tells what each job does to each file system, live or from archived logs.",
        .example = "iopulse synth day && iopulse replay day/mmpmon.log --jobs day/sacct.txt",
        .commands = commands,
        .headings = headings,
        .plugins = { producers, processors, sinks },
        .sections = sections,
        .check = check,
    };
    return iop_main(&program, argc, argv);
}
