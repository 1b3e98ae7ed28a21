/* `iopulse verify` shows how exact this node's figures are. It runs a known load as a job, and
 * reads one source twice over: at ticks alone, as an agent does that hears of jobs only from the
 * scheduler, and also at the job's start and end, as one with hooks does. It then compares each
 * profile with the truth. */
#include "tools/cli/command.h"
#include "runtime/agent/oneshot_read.h"
#include "runtime/base/calendar.h"
#include "runtime/base/units.h"
#include "runtime/hpc/mounts.h"
#include "runtime/kafka/client.h"
#include "runtime/local/local_host.h"
#include "runtime/output/text_table.h"
#include "runtime/system/disk.h"
#include "runtime/system/signals.h"
#include "runtime/system/thread.h"
#include "schemas/formats/text.h"
#include "tools/verify/kafka_roundtrip.h"
#include "tools/verify/known_load.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* One way of reading, and the pipelines that it feeds. */
struct observer {
    struct iop_oneshot_read oneshot;
    struct iop_local_host *host;
    struct iop_roundtrip *roundtrip; /* may be NULL */
    /* By the id of a file system's name: the sum of all its samples. */
    IOP_VECTOR(struct iop_counters) sums;
};

struct verification {
    const struct iop_invocation *call;
    struct iop_verify_settings settings;
    const struct iop_producer *source;
    struct iop_names *names;
    struct observer observers[2];
    iop_time next_tick;
    char job[IOP_JOB_ID_LIMIT + 1];
    /* The outcome. */
    struct iop_counters expected;
    const struct iop_name *fs;
    uint64_t counted;                                /* the counters that the source has there */
    IOP_VECTOR(struct iop_observed_counts) outcomes; /* one for each strategy, and then: */
    struct iop_observed_counts *hooks, *kafka;       /* the latter is NULL without brokers */
    bool is_direct;
};

enum { TICKS, HOOKS };

static void take_input(void *context, const struct iop_record *record) {
    struct observer *observer = context;
    if (record->type == IOP_SAMPLE && record->sample->side == IOP_CLIENT)
        iop_counters_add(&IOP_AT(observer->sums, record->sample->fs->id),
                         &record->sample->counters);
    if (observer->roundtrip)
        iop_roundtrip_take(observer->roundtrip, record);
}

static void give(const struct observer *observer, enum iop_record_type type, const void *body) {
    struct iop_output input = iop_local_host_input(observer->host);
    iop_emit(&input, type, body);
}

static void add_pipeline(struct observer *observer, struct iop_observed_counts *counts) {
    iop_local_host_add_pipeline(observer->host, IOP_BIT(IOP_PROFILE),
                                (struct iop_output){ iop_observed_counts_take, counts });
}

/* A pipeline takes its settings when it is made. The site's own strategy is put back last. */
static void add_pipelines(struct verification *self) {
    struct iop_config *config = self->call->config;
    const struct iop_option *option = iop_config_option(config, "attribute", "strategy");
    const char *own = iop_config_get(config, "attribute", "strategy");
    struct iop_error unused;
    bool has_brokers = iop_config_get(config, "kafka", "brokers");
    for (const char *const *strategy = option->choices; *strategy; strategy++)
        *IOP_PUSH(self->outcomes) = (struct iop_observed_counts){ *strategy, .job = self->job };
    size_t strategies = self->outcomes.count;
    *IOP_PUSH(self->outcomes) = (struct iop_observed_counts){ "hooks", .job = self->job };
    if (has_brokers)
        *IOP_PUSH(self->outcomes) = (struct iop_observed_counts){ "kafka", .job = self->job };
    self->hooks = &self->outcomes.item[strategies];
    self->kafka = has_brokers ? self->hooks + 1 : NULL;
    for (size_t i = 0; i < strategies; i++) {
        iop_config_set(config, "attribute", "strategy", option->choices[i], "verify", &unused);
        add_pipeline(&self->observers[TICKS], &self->outcomes.item[i]);
    }
    iop_config_set(config, "attribute", "strategy", own ? own : option->fallback, "verify",
                   &unused);
    add_pipeline(&self->observers[HOOKS], self->hooks);
}

static int set_up(struct verification *self, struct iop_error *err) {
    snprintf(self->job, sizeof self->job, "verify-%08" PRIx32, (uint32_t)iop_random_id());
    self->names = iop_names_create();
    for (size_t i = 0; i < IOP_COUNT_OF(self->observers); i++)
        self->observers[i].host =
            iop_local_host_create(&self->call->program->plugins, self->call->config,
                                  (struct iop_output){ take_input, &self->observers[i] });
    add_pipelines(self);
    for (size_t i = 0; i < IOP_COUNT_OF(self->observers); i++) {
        struct observer *observer = &self->observers[i];
        if (iop_oneshot_read_open(&observer->oneshot, self->call->config, self->names,
                                  iop_local_host_input(observer->host), err) != 0)
            return -1;
        observer->oneshot.agent.interval = self->settings.interval;
        if (iop_oneshot_read_add(&observer->oneshot, self->source, err) != 0)
            return iop_fail_at(err, "source %s", self->source->plugin.name);
    }
    if (self->kafka)
        self->observers[HOOKS].roundtrip = iop_roundtrip_open(self->call, self->kafka, err);
    return self->kafka && !self->observers[HOOKS].roundtrip ? -1 : 0;
}

/* The source has said why. */
static int read_source(struct observer *observer, iop_time time, struct iop_error *err) {
    const struct iop_source *source = observer->oneshot.pollers.item[0]->source;
    iop_oneshot_read_take(&observer->oneshot, time, IOP_HOUR);
    return source->last_read == time ? 0
                                     : iop_fail(err, "%s cannot be read; see \"iopulse doctor\"",
                                                source->producer->plugin.name);
}

static int tick(struct verification *self, struct iop_error *err) {
    int rc = 0;
    for (size_t i = 0; i < IOP_COUNT_OF(self->observers) && rc == 0; i++)
        rc = read_source(&self->observers[i], iop_wall_clock(), err);
    iop_time interval = self->settings.interval;
    self->next_tick += iop_round_down(iop_steady_clock() - self->next_tick, interval) + interval;
    return rc;
}

static int sleep_until(iop_time time, struct iop_error *err) {
    for (iop_time left = 0; (left = time - iop_steady_clock()) > 0 && !iop_stop_requested();)
        iop_sleep(IOP_MIN(left, IOP_SECOND / 10));
    return iop_stop_requested() ? iop_fail(err, "interrupted") : 0;
}

/* The scheduler speaks for the whole run, and a hook for its own node at this moment. */
static int tell(struct verification *self, struct iop_job *run, struct iop_error *err) {
    iop_time now = iop_wall_clock();
    bool starts = run->start == IOP_NO_TIME;
    *(starts ? &run->start : &run->end) = now;
    struct iop_job event = *run;
    event.partial = true;
    event.start = starts ? now : IOP_NO_TIME;
    give(&self->observers[TICKS], IOP_JOB, run);
    give(&self->observers[HOOKS], IOP_JOB, &event);
    return read_source(&self->observers[HOOKS], now, err);
}

static int tick_until_done(struct verification *self, pthread_t thread, struct iop_error *err) {
    int rc = 0;
    while (pthread_tryjoin_np(thread, NULL) != 0) {
        if (rc == 0 && iop_steady_clock() >= self->next_tick && tick(self, err) != 0) {
            rc = -1;
            iop_request_stop();
        }
        iop_sleep(IOP_SECOND / 500);
    }
    return rc;
}

/* Its end is told whatever happens, so that no site is left with a job that runs for ever. */
static int run_job(struct verification *self, struct iop_known_load *load, const char *suffix,
                   struct iop_error *err) {
    char *id = iop_format("%s%s", self->job, suffix);
    struct iop_job run = { .id = id,
                           .name = "iopulse verify",
                           .gpus = IOP_NO_COUNT,
                           .start = IOP_NO_TIME,
                           .end = IOP_NO_TIME,
                           .nodes = { &self->observers[TICKS].oneshot.agent.node, 1 } };
    struct iop_error also;
    int rc = tell(self, &run, err);
    rc = rc ? rc : tick_until_done(self, iop_thread_start(iop_load_run, load), err);
    if (rc == 0 && *load->failure.text)
        rc = iop_fail(err, "%s", load->failure.text);
    run.state = rc ? "FAILED" : "COMPLETED";
    rc = tell(self, &run, rc ? &also : err) ? -1 : rc;
    free(id);
    return rc;
}

/* The first job starts half way between two ticks, where the strategies differ. */
static int run_jobs(struct verification *self, struct iop_known_load *load, struct iop_error *err) {
    bool has_neighbours = self->settings.neighbours;
    self->next_tick = iop_steady_clock();
    int rc = tick(self, err);
    rc = rc ? rc : sleep_until(self->next_tick - self->settings.interval / 2, err);
    rc = rc || !has_neighbours ? rc : run_job(self, load, "-before", err);
    rc = rc ? rc : run_job(self, load, "", err);
    self->expected = load->done;
    rc = rc || !has_neighbours ? rc : run_job(self, load, "-after", err);
    rc = rc ? rc : sleep_until(self->next_tick, err);
    return rc ? rc : tick(self, err);
}

/* A source need not tell where its file systems are mounted. */
static int choose_fs(struct verification *self, struct iop_error *err) {
    const struct observer *observer = &self->observers[HOOKS];
    const char *wanted = self->settings.fs;
    uint64_t most = 0;
    IOP_EACH (item, observer->oneshot.pollers.item[0]->source->fs_sides) {
        const struct iop_name *fs = ((const struct iop_fs_side *)*item)->fs;
        const struct iop_counters *sum =
            fs->id < observer->sums.count ? &observer->sums.item[fs->id] : NULL;
        if (!sum || !sum->present || (wanted && strcmp(wanted, fs->text) != 0) ||
            (self->fs && iop_counters_get(sum, IOP_WRITE_BYTES, 0) <= most))
            continue;
        most = iop_counters_get(sum, IOP_WRITE_BYTES, 0);
        self->fs = fs;
        self->counted = sum->present;
    }
    return self->fs ? 0
                    : iop_fail(err, "%s shows no file system%s%s on this node",
                               self->source->plugin.name, wanted ? " " : "", wanted ? wanted : "");
}

/* Free it whether or not this succeeds. If `fs` is
 * set, there is an outcome, even if a failure followed. */
static int run_verification(struct verification *self, const char *folder, struct iop_error *err) {
    struct iop_known_load load = { 0 };
    int rc = set_up(self, err);
    rc = rc ? rc : iop_load_prepare(&load, &self->settings, folder, err);
    rc = rc ? rc : run_jobs(self, &load, err);
    self->is_direct = load.is_direct;
    iop_load_remove(&load);
    for (size_t i = 0; i < IOP_COUNT_OF(self->observers); i++)
        give(&self->observers[i], IOP_END, NULL);
    rc = rc ? rc : choose_fs(self, err);
    if (rc != 0 || !self->kafka)
        return rc;
    return iop_roundtrip_await(self->observers[HOOKS].roundtrip, self->fs->text,
                               self->settings.timeout, err);
}

static void free_verification(struct verification *self) {
    for (size_t i = 0; i < IOP_COUNT_OF(self->observers); i++) {
        struct observer *observer = &self->observers[i];
        if (observer->oneshot.timer.loop)
            iop_oneshot_read_close(&observer->oneshot);
        iop_roundtrip_close(observer->roundtrip);
        iop_local_host_destroy(observer->host);
        free(observer->sums.item);
    }
    IOP_EACH (counts, self->outcomes)
        iop_observed_counts_free(counts);
    free(self->outcomes.item);
    iop_names_destroy(self->names);
}

#define NAME(id, name) #name,
static const char *const counter_names[] = { IOP_COUNTER_LIST(NAME, NAME, NAME) };

/* A job that was given nothing has no profile. One that is still on its way is unknown. */
static uint64_t seen_by(const struct verification *self, const struct iop_observed_counts *counts,
                        uint64_t counter) {
    const struct iop_observed *observed = iop_observed_of(counts, self->fs->text);
    if (counts == self->kafka && !(observed && observed->is_final))
        return IOP_NO_COUNT;
    if (!observed)
        return self->counted & IOP_BIT(counter) ? 0 : IOP_NO_COUNT;
    return iop_counters_get(&observed->counters, counter, IOP_NO_COUNT);
}

/* In per cent of the truth, as in equations 4.13 and 4.14 of El Sayed's thesis. */
static double error_of(const struct verification *self, const struct iop_observed_counts *counts,
                       uint64_t counter) {
    double truth = (double)self->expected.value[counter];
    return 100 * (iop_count_as_real(seen_by(self, counts, counter)) - truth) / truth;
}

static void add_cell(struct iop_text_table *grid, char *text) {
    iop_text_cell(grid, text);
    free(text);
}

static void add_row(struct iop_text_table *grid, const struct verification *self,
                    uint64_t counter) {
    iop_text_cell(grid, counter_names[counter]);
    add_cell(grid, iop_format("%" PRIu64, self->expected.value[counter]));
    IOP_EACH (counts, self->outcomes) {
        double error = error_of(self, counts, counter);
        add_cell(grid, isnan(error) ? NULL
                       : error == 0 ? iop_strdup("0")
                                    : iop_format("%+.2f%%", error));
    }
}

static void print_table(const struct verification *self) {
    const struct iop_verify_settings *settings = &self->settings;
    IOP_VECTOR(char *) titles = { 0 };
    struct iop_text_table grid = { 0 };
    struct iop_buffer text = { 0 };
    *IOP_PUSH(titles) = iop_strdup("COUNTER");
    *IOP_PUSH(titles) = iop_strdup(">TRUE");
    IOP_EACH (counts, self->outcomes)
        *IOP_PUSH(titles) = iop_format(">%s", counts->attribution);
    *IOP_PUSH(titles) = NULL;
    iop_buffer_printf(&text, "Job %s on ", self->job);
    iop_write_printable(&text, self->fs->text);
    iop_buffer_printf(&text, ": %s requests of %s, read by %s every %s. Errors:\n\n",
                      self->is_direct ? "direct" : "buffered",
                      iop_size_label((double)settings->request).text, self->source->plugin.name,
                      iop_duration_label(iop_seconds(settings->interval)).text);
    iop_text_table_start(&grid, (const char *const *)titles.item);
    IOP_EACH_BIT (counter, IOP_VERIFIED_COUNTERS)
        add_row(&grid, self, counter);
    iop_text_table_flush(&grid, &text);
    if (IOP_VERIFIED_COUNTERS & ~self->counted)
        iop_buffer_printf(&text, "\n-: %s does not count this.\n", self->source->plugin.name);
    fputs(iop_buffer_text(&text), stdout);
    IOP_EACH (title, titles)
        free(*title);
    free(titles.item);
    iop_text_table_free(&grid);
    iop_buffer_free(&text);
}

static void print_outcome(const struct verification *self, enum iop_format format) {
    static const char *const titles[] = { "JOB",     "FS",       "SOURCE", "ATTRIBUTION",
                                          "COUNTER", "EXPECTED", "SEEN",   "ERROR PERCENT",
                                          NULL };
    if (format == IOP_FORMAT_TABLE) {
        print_table(self);
        return;
    }
    struct iop_row_writer *rows = iop_row_writer_create(format, titles, NULL);
    IOP_EACH (counts, self->outcomes) {
        IOP_EACH_BIT (counter, IOP_VERIFIED_COUNTERS) {
            double error = error_of(self, counts, counter);
            iop_row_writer_add(rows, "verification",
                               (struct iop_value[]){
                                   iop_text_value(self->job),
                                   iop_text_value(self->fs->text),
                                   iop_text_value(self->source->plugin.name),
                                   iop_text_value(counts->attribution),
                                   iop_text_value(counter_names[counter]),
                                   iop_count_value(self->expected.value[counter]),
                                   iop_count_value(seen_by(self, counts, counter)),
                                   { .kind = isnan(error) ? IOP_NULL : IOP_REAL, .real = error } });
        }
    }
    iop_row_writer_destroy(rows);
}

/* Requests are split and merged on their way down, so only bytes have to agree. */
static int judge(const struct verification *self, const struct iop_observed_counts *counts,
                 struct iop_error *err) {
    IOP_EACH_BIT (counter, IOP_BIT(IOP_READ_BYTES) | IOP_BIT(IOP_WRITE_BYTES)) {
        double error = error_of(self, counts, counter), tolerance = 100 * self->settings.tolerance;
        if (isnan(error))
            return iop_fail(err, "%s does not count %s", self->source->plugin.name,
                            counter_names[counter]);
        if (fabs(error) > tolerance)
            return iop_fail(
                err, "%s is off by %+.2f%% under \"%s\", and %g%% are tolerated; %s",
                counter_names[counter], error, counts->attribution, tolerance,
                error > 0 ? "other I/O on this node, or mirrored writes, may have been counted too"
                : counts == self->kafka
                    ? "some of it may have been assigned to another job on this node"
                    : "the source may not see this folder, so try --source and --fs");
    }
    return 0;
}

/* Fails if bytes are beyond the tolerance where the attribution is exact. */
static int judge_outcome(const struct verification *self, struct iop_error *err) {
    if (judge(self, self->hooks, err) != 0)
        return -1;
    return self->kafka ? judge(self, self->kafka, err) : 0;
}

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
      .help = "The name of the folder's file system. By default, it is the one on which the source "
              "counts the most bytes." },
    { IOP_OPTION(iop_verify_settings, tolerance, AMOUNT), .fallback = "5%",
      .help = "The command fails if the bytes in the column hooks or kafka are off by more than "
              "this." },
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
static int choose_source(struct verification *self, const char *folder, struct iop_error *err) {
    const struct iop_config *config = self->call->config;
    uint64_t room = self->settings.size * (self->settings.neighbours ? 3 : 1);
    struct iop_mount mount;
    if (iop_mount_of(folder, &mount, err) != 0)
        return -1;
    const char *name = iop_config_is_on_command_line(config, "agent", "source")
                           ? iop_config_get(config, "agent", "source")
                           : source_for(self->call->program->plugins.producers, &mount);
    if (!name)
        return iop_fail(err, "%s is on %s, which no built-in source counts; name one with --source",
                        folder, mount.kind);
    self->source = iop_live_producer(self->call->program->plugins.producers, name);
    if (!self->source || self->source->yields != IOP_READING)
        return iop_misuse(err, "--source: expected one live source of counters, got \"%s\"", name);
    if (mount.available < room)
        return iop_fail(err, "%s has %s free, and the load needs %s; lower --size", folder,
                        iop_size_label((double)mount.available).text,
                        iop_size_label((double)room).text);
    return IOP_EXIT_OK;
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    struct verification self = { .call = call };
    iop_config_fill(call->config, "verify", &self.settings);
    int rc = check_settings(call, &self.settings, err);
    rc = rc ? rc : choose_source(&self, call->arguments[0], err);
    if (rc != 0)
        return rc;
    iop_signals_watch(false);
    rc = run_verification(&self, call->arguments[0], err);
    if (self.fs)
        print_outcome(&self, call->general.format);
    rc = rc ? rc : judge_outcome(&self, err);
    free_verification(&self);
    return rc;
}

const struct iop_command iop_command_verify = {
    .name = "verify",
    .arguments = "DIR",
    .summary = "Writes and reads a known amount in DIR, and checks that the counters show it.",
    .example = "iopulse verify /scratch/tmp --neighbours",
    .least = 1,
    .most = 1,
    .flags = flags,
    .options = options,
    .run = run,
};
