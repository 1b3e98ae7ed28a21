#include "runtime/kafka/client.h"
#include "runtime/live/settings.h"
#include "tools/iopulse/commands.h"
#include "tools/iopulse/stored.h"

extern const struct iop_producer iop_producer_mmpmon, iop_producer_diskstats,
    iop_producer_mountstats, iop_producer_cgroup, iop_producer_lfs_df, iop_producer_mmdf,
    iop_producer_slurm, iop_producer_tacc_stats, iop_producer_tables, iop_producer_sacct,
    iop_producer_archived;
extern const struct iop_producer iop_producer_sacct_json, iop_producer_jobcomp,
    iop_producer_jobcomp_json, iop_producer_pbs;
extern const struct iop_processor iop_processor_attribute, iop_processor_profile,
    iop_processor_load, iop_processor_totals;
extern const struct iop_sink iop_sink_database, iop_sink_json, iop_sink_csv, iop_sink_table,
    iop_sink_archive;

static const struct iop_producer *const producers[] = {
    &iop_producer_sacct_json,   &iop_producer_jobcomp,
    &iop_producer_jobcomp_json, &iop_producer_pbs,
    &iop_producer_mmpmon,       &iop_producer_diskstats,
    &iop_producer_mountstats,   &iop_producer_cgroup,
    &iop_producer_lfs_df,       &iop_producer_mmdf,
    &iop_producer_slurm,        &iop_producer_tacc_stats,
    &iop_producer_tables,       &iop_producer_sacct,
    &iop_producer_archived,     NULL,
};

static const struct iop_processor *const processors[] = {
    &iop_processor_attribute,
    &iop_processor_profile,
    &iop_processor_load,
    &iop_processor_totals,
    NULL,
};

static const struct iop_sink *const sinks[] = {
    &iop_sink_database, &iop_sink_json, &iop_sink_csv, &iop_sink_table, &iop_sink_archive, NULL,
};

static const struct iop_command *const commands[] = {
    &iop_command_replay,      &iop_command_run,
    &iop_command_topics,      &iop_command_parse,
    &iop_command_jobs,        &iop_command_job,
    &iop_command_filesystems, &iop_command_plugins,
    &iop_command_synth,       NULL,
};

static const struct iop_section sections[] = {
    { "kafka", iop_kafka_options, false },
    { "librdkafka", NULL, true },
    { "agent", iop_agent_options, false },
    { "query", iop_query_options, false },
    { "notify", NULL, true },
    { 0 },
};

int main(int argc, char **argv) {
    static const struct iop_program program = {
        .name = "iopulse",
        .summary = "Tells what each job does to each file system, live or from archived logs.",
        .example = "iopulse synth day && iopulse replay day/mmpmon.log --jobs day/sacct.txt",
        .commands = commands,
        .plugins = { producers, processors, sinks },
        .sections = sections,
    };
    return iop_main(&program, argc, argv);
}
