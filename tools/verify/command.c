#include "tools/cli/command.h"
#include "runtime/base/units.h"
#include "runtime/hpc/mounts.h"
#include "runtime/kafka/client.h"
#include "runtime/system/signals.h"
#include "tools/verify/report.h"

static const struct iop_option options[] = {
    { IOP_OPTION(iop_verify_settings, size, SIZE), .fallback = "256MiB", .min = IOP_LOAD_BLOCK,
      .max = UINT64_C(1) << 50,
      .help = "How much is written, and read back. It is rounded down to whole requests." },
    { IOP_OPTION(iop_verify_settings, request, SIZE), .fallback = "128KiB", .min = IOP_LOAD_BLOCK,
      .max = 1 << 30, .help = "The size of each read and write, a multiple of 4KiB." },
    { IOP_OPTION(iop_verify_settings, files, COUNT), .fallback = "8", .min = 1, .max = 10000,
      .help = "The number of files." },
    { IOP_OPTION(iop_verify_settings, duration, DURATION), .fallback = "4s", .max = IOP_DAY,
      .help = "The time over which the requests are spread, if the storage keeps up." },
    { IOP_OPTION(iop_verify_settings, interval, DURATION), .fallback = "1s", .min = 10000,
      .max = IOP_HOUR, .help = "The time between readings." },
    { IOP_OPTION(iop_verify_settings, buffered, FLAG),
      .help = "Go through the page cache, rather than use direct I/O." },
    { IOP_OPTION(iop_verify_settings, neighbours, FLAG),
      .help = "Run the same load as another job just before, and just after." },
    { IOP_OPTION(iop_verify_settings, fs, TEXT),
      .help = "The folder's file system. By default, the source's one that got the most bytes." },
    { IOP_OPTION(iop_verify_settings, tolerance, AMOUNT), .fallback = "5%",
      .help = "The error of the bytes, with hooks and through Kafka, beyond which it fails." },
    { IOP_OPTION(iop_verify_settings, timeout, DURATION), .fallback = "3m", .min = 100000,
      .max = IOP_DAY, .help = "How long to wait for the job's profile to come through Kafka." },
    { 0 },
};

static const struct iop_flag flags[] = {
    { "size", "verify", "size", NULL },
    { "request", "verify", "request", NULL },
    { "files", "verify", "files", NULL },
    { "duration", "verify", "duration", NULL },
    { "interval", "verify", "interval", NULL },
    { "buffered", "verify", "buffered", NULL },
    { "neighbours", "verify", "neighbours", NULL },
    { "fs", "verify", "fs", "NAME" },
    { "tolerance", "verify", "tolerance", "SHARE" },
    { "timeout", "verify", "timeout", NULL },
    { "source", "agent", "source", "NAME" },
    { "node", "agent", "node", "NAME" },
    { "state-dir", "agent", "state_dir", "DIR" },
    { "root", "agent", "root", "DIR" },
    { 0 },
};

static int check_settings(const struct iop_invocation *call,
                          const struct iop_verify_settings *settings, struct iop_error *err) {
    if (settings->request % IOP_LOAD_BLOCK != 0)
        return iop_misuse(err, "--request: expected a multiple of 4KiB");
    if (settings->size < settings->request)
        return iop_misuse(err, "--size: expected at least one request of %s",
                          iop_size_label((double)settings->request).text);
    if (settings->tolerance < 0 || settings->tolerance > 1)
        return iop_misuse(err, "--tolerance: expected a share such as 5%% or 0.05");
    if (iop_config_get(call->config, "kafka", "brokers") &&
        iop_kafka_check_config(call->config, err))
        return IOP_EXIT_USAGE;
    return IOP_EXIT_OK;
}

static const char *source_for(const struct iop_producer *const *producers,
                              const struct iop_mount *mount) {
    while (*producers && iop_compare_text((*producers)->live.counts, mount->kind) != 0)
        producers++;
    return *producers ? (*producers)->plugin.name : NULL;
}

/* A file's agent.source lists all that the node's agent reads, so only a flag chooses here. */
static int choose_source(struct iop_trial *trial, const char *folder, struct iop_error *err) {
    const struct iop_config *config = trial->call->config;
    uint64_t room = trial->settings.size * (trial->settings.neighbours ? 3 : 1);
    struct iop_mount mount;
    if (iop_mount_of(folder, &mount, err) != 0)
        return -1;
    const char *name = iop_config_is_on_command_line(config, "agent", "source")
                           ? iop_config_get(config, "agent", "source")
                           : source_for(trial->call->program->plugins.producers, &mount);
    if (!name)
        return iop_fail(err, "%s is on %s, which no built-in source counts; name one with --source",
                        folder, mount.kind);
    trial->source = iop_live_producer(trial->call->program->plugins.producers, name);
    if (!trial->source || trial->source->yields != IOP_READING)
        return iop_misuse(err, "--source: expected one live source of counters, got \"%s\"", name);
    if (mount.available < room)
        return iop_fail(err, "%s has %s free, and the load needs %s; lower --size", folder,
                        iop_size_label((double)mount.available).text,
                        iop_size_label((double)room).text);
    return IOP_EXIT_OK;
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    struct iop_trial trial = { .call = call };
    iop_config_fill(call->config, "verify", &trial.settings);
    int rc = check_settings(call, &trial.settings, err);
    rc = rc ? rc : choose_source(&trial, call->arguments[0], err);
    if (rc != 0)
        return rc;
    iop_signals_watch(false);
    rc = iop_trial_run(&trial, call->arguments[0], err);
    if (trial.fs)
        iop_outcome_print(&trial, call->general.format);
    rc = rc ? rc : iop_outcome_judge(&trial, err);
    iop_trial_free(&trial);
    return rc;
}

const struct iop_command iop_command_verify = {
    .name = "verify",
    .arguments = "DIR",
    .summary = "Writes and reads a known load in DIR as a job, and shows the error of each counter "
               "under each attribution.",
    .example = "iopulse verify /scratch/tmp --neighbours",
    .least = 1,
    .most = 1,
    .flags = flags,
    .options = options,
    .run = run,
};
