#include "processors/trends/settings.h"
#include "runtime/alerts/exemptions.h"
#include "runtime/alerts/rules.h"
#include "runtime/files/reader.h"
#include "runtime/kafka/client.h"
#include "runtime/live/settings.h"
#include "runtime/plugin/node_names.h"
#include "tools/cli/live_producers.h"
#include "tools/iopulse/commands.h"
#include "tools/iopulse/stored.h"

/* A line's format is that of the first to recognise it, so the stricter ones come first. */
/* clang-format off */
#define PRODUCERS(X)                                                       \
    X(sacct_json) X(jobcomp) X(jobcomp_json) X(pbs) IOP_LIVE_PRODUCERS(X) \
    X(tacc_stats) X(iotrace) X(dxt) X(iosig) X(darshan) X(ior) X(lmt) \
    X(probe_table) X(tables) X(sacct) X(archived)

#define PROCESSORS(X) X(attribute) X(profile) X(load) X(totals) X(fullness) X(features) X(detect) \
    X(trends) X(signature) X(health)

#define SINKS(X) X(database) X(json) X(csv) X(table) X(archive) X(alertmanager) X(webhook) \
    X(prometheus)

#define DECLARE_PROCESSOR(name) extern const struct iop_processor iop_processor_##name;
#define LIST_PROCESSOR(name) &iop_processor_##name,
#define DECLARE_SINK(name) extern const struct iop_sink iop_sink_##name;
#define LIST_SINK(name) &iop_sink_##name,

PRODUCERS(IOP_DECLARE_PRODUCER)
PROCESSORS(DECLARE_PROCESSOR)
SINKS(DECLARE_SINK)

static const struct iop_producer *const producers[] = { PRODUCERS(IOP_LIST_PRODUCER) NULL };
static const struct iop_processor *const processors[] = { PROCESSORS(LIST_PROCESSOR) NULL };
static const struct iop_sink *const sinks[] = { SINKS(LIST_SINK) NULL };
/* clang-format on */

static const struct iop_command *const commands[] = {
    &iop_command_replay,      &iop_command_run,
    &iop_command_topics,      &iop_command_parse,
    &iop_command_jobs,        &iop_command_job,
    &iop_command_filesystems, &iop_command_alerts,
    &iop_command_survey,      &iop_command_probe,
    &iop_command_trends,      &iop_command_top,
    &iop_command_serve,       &iop_command_report,
    &iop_command_doctor,      &iop_command_verify,
    &iop_command_trace,       &iop_command_signature,
    &iop_command_simulate,    &iop_command_plugins,
    &iop_command_synth,       NULL,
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
        .plugins = { producers, processors, sinks },
        .sections = sections,
        .check = check,
    };
    return iop_main(&program, argc, argv);
}
