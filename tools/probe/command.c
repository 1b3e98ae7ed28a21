/* `iopulse probe` runs a small benchmark in a folder, or reads the results of others from files. It
 * prints and stores them, so that a file system's speed can be followed over time. */
#include "tools/cli/command.h"
#include "runtime/agent/settings.h"
#include "runtime/base/calendar.h"
#include "runtime/input/file_walk.h"
#include "runtime/kafka/client.h"
#include "runtime/kafka/sender.h"
#include "runtime/publish/input_batcher.h"
#include "runtime/replay/probe_list.h"
#include "runtime/system/disk.h"
#include "runtime/system/signals.h"
#include "tools/cli/sinks.h"
#include "tools/probe/motifs.h"
#include "tools/probe/platform.h"
#include "tools/probe/transfers.h"

#include <inttypes.h>

/* Where a probe's results go: to the terminal, and into Kafka or else the database. */

static int print(const struct iop_invocation *call, const struct iop_probe_list *probes,
                 struct iop_error *err) {
    struct iop_sink_instance printer = iop_printing_sink_instance(call, IOP_BIT(IOP_PROBE));
    int rc = iop_sink_instance_open(&printer, err);
    for (size_t i = 0; i < probes->count && rc == 0; i++)
        iop_sink_instance_write(&printer,
                                &(struct iop_record){ IOP_PROBE, .probe = probes->item[i] });
    return iop_sink_instance_finish(&printer, rc, err);
}

static void send_message(void *context, const struct iop_name *fs,
                         const struct iop_buffer *message) {
    struct iop_sender *sender = context;
    int32_t partition = iop_partition_of(fs->text, sender->topics.partitions[IOP_TOPIC_INPUT]);
    iop_sender_send(sender, &(struct iop_outgoing){ IOP_TOPIC_INPUT, partition, fs->text,
                                                    message->data, message->size, NULL });
}

/* In one message, so that no phase is judged before the next is known not to be a competitor. */
static void compose(struct iop_sender *sender, const char *node,
                    const struct iop_probe_list *probes) {
    struct iop_names *names = iop_names_create();
    char *reporter = iop_format("%.200s/probe", node);
    struct iop_batcher batcher = { send_message,
                                   sender,
                                   { .reporter = iop_intern_text(names, reporter),
                                     .spool = iop_random_id() },
                                   .sequence = &(uint64_t){ 0 } };
    IOP_EACH (probe, *probes) {
        const struct iop_name *fs = iop_intern_text(names, (*probe)->fs);
        if (fs != batcher.envelope.fs)
            iop_batcher_flush(&batcher);
        batcher.envelope.fs = fs;
        iop_batcher_add(&batcher, &(struct iop_record){ IOP_PROBE, .probe = *probe });
    }
    iop_batcher_flush(&batcher);
    iop_batcher_free(&batcher);
    free(reporter);
    iop_names_destroy(names);
}

static int publish(const struct iop_config *config, const char *node,
                   const struct iop_probe_list *probes, struct iop_error *err) {
    static const struct iop_property properties[] = { { "message.timeout.ms", "60000" }, { 0 } };
    struct iop_sender sender = { 0 };
    int rc = iop_sender_open(&sender, config, properties, err);
    if (rc == 0)
        compose(&sender, node, probes);
    rc = rc ? rc : iop_sender_flush(&sender, 2 * IOP_MINUTE, err);
    iop_sender_close(&sender);
    return rc ? iop_fail_at(err, "the results were not published") : 0;
}

/* With no samples at hand, an observation is just the probe. */
static int store(struct iop_sink_instance *database, const struct iop_probe_list *probes,
                 struct iop_error *err) {
    char *stream = iop_format("probe-%" PRId64, iop_wall_clock());
    int rc = iop_sink_instance_open(database, err);
    for (size_t i = 0; i < probes->count && rc == 0; i++) {
        const struct iop_observed_probe observation = { *probes->item[i], .revision = 1 };
        iop_sink_instance_write(
            database,
            &(struct iop_record){ IOP_OBSERVATION, .observation = &observation, .stream = stream });
    }
    rc = rc ? rc : iop_sink_instances_commit(&(struct iop_sink_instances){ database, 1, 1 }, err);
    iop_sink_instance_close(database);
    free(stream);
    return rc ? iop_fail_at(err, "the results were not stored") : 0;
}

static int keep(const struct iop_invocation *call, const char *node,
                const struct iop_probe_list *probes, struct iop_error *err) {
    struct iop_sink_instances sink_instances = { 0 };
    bool has_brokers = iop_config_get(call->config, "kafka", "brokers");
    int rc = 0;
    if (!has_brokers || iop_config_is_on_command_line(call->config, "database", "path"))
        iop_add_configured_sink_instances(call, IOP_BIT(IOP_OBSERVATION), &sink_instances);
    IOP_EACH (sink_instance, sink_instances)
        if (strcmp(sink_instance->sink->plugin.name, "database") == 0)
            rc = store(sink_instance, probes, err);
    free(sink_instances.item);
    return has_brokers ? rc | publish(call->config, node, probes, err) : rc;
}

/* Prints them even if the rest fails. `node` is the sender's name. */
static int deliver_probes(const struct iop_invocation *call, const char *node,
                          const struct iop_probe_list *probes, struct iop_error *err) {
    int rc = print(call, probes, err);
    return rc | keep(call, node, probes, err);
}

struct probe_settings {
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
    { IOP_OPTION(probe_settings, size, SIZE), .min = IOP_PROBE_BLOCK, .max = UINT64_C(1) << 56,
      .help = "How much all processes together write for one motif. The probe never takes more "
              "space. By default 1GiB for each process." },
    { IOP_OPTION(probe_settings, time, DURATION), .fallback = "4m", .min = 1000,
      .max = 6 * IOP_HOUR,
      .help = "The time limit for the whole probe. Each write or read phase gets an equal part." },
    { IOP_OPTION(probe_settings, processes, COUNT), .fallback = "4", .min = 1, .max = 1024,
      .help = "How many processes run on this node. Under srun or mpiexec, the launcher decides." },
    { IOP_OPTION(probe_settings, motifs, TEXT), .check = check_motifs,
      .fallback = "shared_small,fpp_small,shared_large,fpp_large",
      .help = "The tests to run: one shared file or a file per process (fpp), with small or large "
              "requests." },
    { IOP_OPTION(probe_settings, small, SIZE), .fallback = "16MiB", .min = IOP_PROBE_BLOCK,
      .max = 1 << 30, .help = "The size of a request in the small motifs." },
    { IOP_OPTION(probe_settings, large, SIZE), .fallback = "128MiB", .min = IOP_PROBE_BLOCK,
      .max = 1 << 30,
      .help = "The size of a request in the large motifs. Each process needs that much memory." },
    { IOP_OPTION(probe_settings, fs, TEXT), .check = check_name,
      .help = "The file system's name. By default, the one that the agent would give it." },
    { IOP_OPTION(probe_settings, fs_version, TEXT), .check = check_name,
      .help = "The file system's version, where the kernel does not tell it." },
    { IOP_OPTION(probe_settings, from, TEXT),
      .help = "Import results and run no probe. The file is the output of IOR or mdtest, a Darshan "
              "log, a table or JSON." },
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

struct probe_session {
    const struct iop_invocation *call;
    struct probe_settings settings;
    struct iop_agent_settings agent;
    struct iop_names *names;
    struct iop_probe_list probes;
};

static const char *known(const char *text) {
    return text && *text && strlen(text) <= IOP_NAME_LIMIT ? text : NULL;
}

static void keep_measured(struct probe_session *session, const struct iop_probing *probing) {
    const struct probe_settings *settings = &session->settings;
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
        iop_probe_list_add(&session->probes, &probe);
    }
}

/* What was measured before a failure is kept. Of several copies, only the first has anything. */
static int measure(struct probe_session *session, struct iop_error *err) {
    const struct probe_settings *settings = &session->settings;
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
    struct probe_session *session = context;
    if (record->type != IOP_PROBE)
        return;
    struct iop_probe probe = *record->probe;
    probe.fs = session->settings.fs ? session->settings.fs : probe.fs;
    probe.versions.fs = probe.versions.fs ? probe.versions.fs : session->settings.fs_version;
    iop_probe_list_add(&session->probes, &probe);
}

static int read_file(void *session, struct iop_reader *reader, struct iop_error *err) {
    (void)err;
    while (iop_reader_step(reader, &(struct iop_output){ keep_found, session }))
        ;
    return 0;
}

static int read_results(struct probe_session *session, struct iop_error *err) {
    const struct iop_invocation *call = session->call;
    struct iop_input_context room = { call->program->plugins.producers, call->config,
                                      .names = session->names };
    const char *fs = session->settings.fs;
    int rc = iop_config_set(call->config, "darshan", "probe", "true", "--from", err);
    rc = rc || !fs ? rc : iop_config_set(call->config, "ior", "fs", fs, "--fs", err);
    rc = rc || !fs ? rc : iop_config_set(call->config, "mdtest", "fs", fs, "--fs", err);
    rc = rc ? rc : iop_visit_files(&room, session->settings.from, read_file, session, err);
    iop_skipped_lines_finish(&room.skipped_lines);
    iop_probe_list_sort(&session->probes);
    if (rc == 0 && session->probes.count == 0)
        return iop_fail(err, "%s: there is no probe in it", session->settings.from);
    if (rc == 0 && call->general.strict && room.skipped_lines.count > 0)
        return iop_fail(err, "--strict: nothing was printed, stored or published");
    return rc;
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    struct probe_session session = { .call = call };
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
        deliver_probes(call, session.agent.node, &session.probes, &also) != 0) {
        if (rc != 0)
            iop_log("%s", err->text);
        rc = iop_fail(err, "%s", also.text);
    }
    iop_probe_list_free(&session.probes);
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
