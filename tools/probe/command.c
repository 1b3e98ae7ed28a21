#include "tools/cli/command.h"
#include "runtime/agent/settings.h"
#include "runtime/input/file_walk.h"
#include "runtime/kafka/client.h"
#include "runtime/system/signals.h"
#include "tools/probe/delivery.h"
#include "tools/probe/motifs.h"
#include "tools/probe/platform.h"
#include "tools/probe/transfers.h"

struct settings {
    const char *fs, *fs_version, *motifs, *from;
    uint64_t size, processes, small, large;
    iop_time time;
};

static int check_motifs(const char *text, struct iop_error *err) {
    return iop_motifs_named(text, &(uint64_t){ 0 }, err);
}

static int check_name(const char *text, struct iop_error *err) {
    return *text && strlen(text) <= IOP_NAME_LIMIT
               ? 0
               : iop_fail(err, "expected 1 to %d bytes", IOP_NAME_LIMIT);
}

static const struct iop_option options[] = {
    { IOP_OPTION(settings, size, SIZE), .min = IOP_PROBE_BLOCK, .max = UINT64_C(1) << 56,
      .help = "The most that all processes together write for one motif, and that is ever stored. "
              "By default 1GiB for each." },
    { IOP_OPTION(settings, time, DURATION), .fallback = "4m", .min = 1000, .max = 6 * IOP_HOUR,
      .help = "The most for all writing and reading, of which each phase gets an equal part." },
    { IOP_OPTION(settings, processes, COUNT), .fallback = "4", .min = 1, .max = 1024,
      .help = "How many work at once on this node, unless srun or mpiexec started the probe." },
    { IOP_OPTION(settings, motifs, TEXT), .check = check_motifs,
      .fallback = "shared_small,fpp_small,shared_large,fpp_large", .help = "The motifs to run." },
    { IOP_OPTION(settings, small, SIZE), .fallback = "16MiB", .min = IOP_PROBE_BLOCK,
      .max = 1 << 30, .help = "The size of a request in the small motifs." },
    { IOP_OPTION(settings, large, SIZE), .fallback = "128MiB", .min = IOP_PROBE_BLOCK,
      .max = 1 << 30, .help = "The same in the large ones. Each process needs as much memory." },
    { IOP_OPTION(settings, fs, TEXT), .check = check_name,
      .help = "The file system's name. By default, the one that the agent would give it." },
    { IOP_OPTION(settings, fs_version, TEXT), .check = check_name,
      .help = "The file system's version, where the kernel does not tell it." },
    { IOP_OPTION(settings, from, TEXT),
      .help = "In place of DIR: takes the results in this output of IOR or darshan-parser, table "
              "or JSON." },
    { 0 },
};

static const struct iop_flag flags[] = {
    { "size", "probe", "size", NULL },
    { "time", "probe", "time", NULL },
    { "processes", "probe", "processes", NULL },
    { "motifs", "probe", "motifs", "LIST" },
    { "small", "probe", "small", NULL },
    { "large", "probe", "large", NULL },
    { "fs", "probe", "fs", "NAME" },
    { "fs-version", "probe", "fs_version", NULL },
    { "from", "probe", "from", "PATH" },
    { "node", "agent", "node", "NAME" },
    { 0 },
};

struct session {
    const struct iop_invocation *call;
    struct settings settings;
    struct iop_agent_settings agent;
    struct iop_names *names;
    struct iop_probe_table probes;
};

static const char *known(const char *text) {
    return text && *text && strlen(text) <= IOP_NAME_LIMIT ? text : NULL;
}

static void keep_measured(struct session *session, const struct iop_probing *probing) {
    const struct settings *settings = &session->settings;
    struct iop_platform platform;
    iop_platform_of(probing->folder, session->agent.root, session->call->config, &platform);
    if (platform.is_memory && probing->count > 0)
        iop_log("%s is in memory, so these are not the rates of any storage", probing->folder);
    const struct iop_name *fs =
        iop_intern_text(session->names, *platform.fs ? platform.fs : "local");
    for (size_t i = 0; i < probing->count; i++) {
        struct iop_probe probe = probing->results[i];
        probe.fs = settings->fs ? settings->fs
                                : iop_renamed_fs(session->agent.rename, session->names, fs)->text;
        probe.benchmark = "iopulse";
        probe.cluster = known(getenv("SLURM_CLUSTER_NAME"));
        probe.job = known(getenv("SLURM_JOB_ID"));
        probe.job = probe.job ? probe.job : known(getenv("PBS_JOBID"));
        probe.node = session->agent.node;
        probe.versions = (struct iop_versions){ known(platform.kernel), known(platform.os),
                                                settings->fs_version ? settings->fs_version
                                                                     : known(platform.fs_version) };
        iop_probe_table_add(&session->probes, &probe);
    }
}

/* What was measured before a failure is kept. Of several copies, only the first has anything. */
static int measure(struct session *session, struct iop_error *err) {
    const struct settings *settings = &session->settings;
    struct iop_probing probing = { session->call->arguments[0], .size = settings->size,
                                   .small = settings->small, .large = settings->large,
                                   .time = settings->time };
    iop_motifs_named(settings->motifs, &probing.motifs, err);
    iop_signals_watch(false);
    if (iop_launched_copies() > 1
            ? iop_work_in_ranks(iop_run_motifs, &probing, err)
            : iop_work_in_threads(settings->processes, iop_run_motifs, &probing, err))
        return -1;
    if (probing.count > 0)
        keep_measured(session, &probing);
    *err = probing.failure;
    return *err->text ? -1 : 0;
}

static void keep_found(void *context, const struct iop_record *record) {
    struct session *session = context;
    if (record->type != IOP_PROBE)
        return;
    struct iop_probe probe = *record->probe;
    probe.fs = session->settings.fs ? session->settings.fs : probe.fs;
    probe.versions.fs = probe.versions.fs ? probe.versions.fs : session->settings.fs_version;
    iop_probe_table_add(&session->probes, &probe);
}

static int read_file(void *session, struct iop_reader *reader, struct iop_error *err) {
    (void)err;
    while (iop_reader_step(reader, &(struct iop_output){ keep_found, session }))
        ;
    return 0;
}

static int read_results(struct session *session, struct iop_error *err) {
    const struct iop_invocation *call = session->call;
    struct iop_input_context room = { call->program->plugins.producers, call->config,
                                      .names = session->names };
    const char *fs = session->settings.fs;
    int rc = fs ? iop_config_set(call->config, "ior", "fs", fs, "--fs", err) : 0;
    rc = rc ? rc : iop_visit_files(&room, session->settings.from, read_file, session, err);
    iop_skipped_lines_finish(&room.skipped_lines);
    iop_probe_table_sort(&session->probes);
    if (rc == 0 && session->probes.count == 0)
        return iop_fail(err, "%s: there is no probe in it", session->settings.from);
    if (rc == 0 && call->general.strict && room.skipped_lines.count > 0)
        return iop_fail(err, "--strict: nothing was printed, stored or published");
    return rc;
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    struct session session = { .call = call };
    struct iop_error also;
    iop_config_fill(call->config, "probe", &session.settings);
    const char *from = session.settings.from;
    if (!from == !call->count)
        return iop_misuse(err, "give either a folder to measure, or --from PATH");
    if (iop_agent_settings_read(call->config, &session.agent, err) != 0 ||
        (iop_config_get(call->config, "kafka", "brokers") &&
         iop_kafka_check_config(call->config, err) != 0))
        return IOP_EXIT_USAGE;
    session.names = iop_names_create();
    int rc = from ? read_results(&session, err) : measure(&session, err);
    if (session.probes.count > 0 && (rc == 0 || !from) &&
        iop_deliver_probes(call, session.agent.node, &session.probes, &also) != 0) {
        if (rc != 0)
            iop_log("%s", err->text);
        rc = iop_fail(err, "%s", also.text);
    }
    iop_probe_table_free(&session.probes);
    iop_names_destroy(session.names);
    return rc;
}

const struct iop_command iop_command_probe = {
    .name = "probe",
    .arguments = "DIR",
    .summary = "Measures how fast a file system writes and reads, and publishes or stores that.",
    .example = "iopulse probe /scratch/probes --size 8GiB --brokers kafka1:9092",
    .most = 1,
    .flags = flags,
    .options = options,
    .run = run,
};
