#include "tools/verify/run.h"

#include "runtime/base/calendar.h"
#include "runtime/system/disk.h"
#include "runtime/system/signals.h"
#include "runtime/system/thread.h"

#include <inttypes.h>
#include <stdio.h>

enum { TICKS, HOOKS };

static void take_input(void *context, const struct iop_record *record) {
    struct iop_observer *observer = context;
    if (record->type == IOP_SAMPLE && record->sample->side == IOP_CLIENT)
        iop_counters_add(&IOP_AT(observer->sums, record->sample->fs->id),
                         &record->sample->counters);
    if (observer->roundtrip)
        iop_roundtrip_take(observer->roundtrip, record);
}

static void give(const struct iop_observer *observer, enum iop_record_type type, const void *body) {
    struct iop_output input = iop_local_host_input(observer->host);
    iop_emit(&input, type, body);
}

static void add_pipeline(struct iop_observer *observer, struct iop_observed_counts *counts) {
    iop_local_host_add_pipeline(observer->host, IOP_BIT(IOP_PROFILE),
                                (struct iop_output){ iop_observed_counts_take, counts });
}

/* A pipeline takes its settings when it is made. The site's own strategy is put back last. */
static void add_pipelines(struct iop_trial *trial) {
    struct iop_config *config = trial->call->config;
    const struct iop_option *option = iop_config_option(config, "attribute", "strategy");
    const char *own = iop_config_get(config, "attribute", "strategy");
    struct iop_error unused;
    bool has_brokers = iop_config_get(config, "kafka", "brokers");
    for (const char *const *strategy = option->choices; *strategy; strategy++)
        *IOP_PUSH(trial->sightings) = (struct iop_observed_counts){ *strategy, .job = trial->job };
    size_t strategies = trial->sightings.count;
    *IOP_PUSH(trial->sightings) = (struct iop_observed_counts){ "hooks", .job = trial->job };
    if (has_brokers)
        *IOP_PUSH(trial->sightings) = (struct iop_observed_counts){ "kafka", .job = trial->job };
    trial->hooks = &trial->sightings.item[strategies];
    trial->kafka = has_brokers ? trial->hooks + 1 : NULL;
    for (size_t i = 0; i < strategies; i++) {
        iop_config_set(config, "attribute", "strategy", option->choices[i], "verify", &unused);
        add_pipeline(&trial->observers[TICKS], &trial->sightings.item[i]);
    }
    iop_config_set(config, "attribute", "strategy", own ? own : option->fallback, "verify",
                   &unused);
    add_pipeline(&trial->observers[HOOKS], trial->hooks);
}

static int set_up(struct iop_trial *trial, struct iop_error *err) {
    snprintf(trial->job, sizeof trial->job, "verify-%08" PRIx32, (uint32_t)iop_random_id());
    trial->names = iop_names_create();
    for (size_t i = 0; i < IOP_COUNT_OF(trial->observers); i++)
        trial->observers[i].host =
            iop_local_host_create(&trial->call->program->plugins, trial->call->config,
                                  (struct iop_output){ take_input, &trial->observers[i] });
    add_pipelines(trial);
    for (size_t i = 0; i < IOP_COUNT_OF(trial->observers); i++) {
        struct iop_observer *observer = &trial->observers[i];
        if (iop_oneshot_read_open(&observer->oneshot_read, trial->call->config, trial->names,
                                  iop_local_host_input(observer->host), err) != 0)
            return -1;
        observer->oneshot_read.agent_context.interval = trial->settings.interval;
        if (iop_oneshot_read_add(&observer->oneshot_read, trial->source, err) != 0)
            return iop_fail_at(err, "source %s", trial->source->plugin.name);
    }
    if (trial->kafka)
        trial->observers[HOOKS].roundtrip = iop_roundtrip_open(trial->call, trial->kafka, err);
    return trial->kafka && !trial->observers[HOOKS].roundtrip ? -1 : 0;
}

/* The source has said why. */
static int read_source(struct iop_observer *observer, iop_time time, struct iop_error *err) {
    const struct iop_source *source = observer->oneshot_read.pollers.item[0]->source;
    iop_oneshot_read_take(&observer->oneshot_read, time, IOP_HOUR);
    return source->last_read == time ? 0
                                     : iop_fail(err, "%s cannot be read; see \"iopulse doctor\"",
                                                source->producer->plugin.name);
}

static int tick(struct iop_trial *trial, struct iop_error *err) {
    int rc = 0;
    for (size_t i = 0; i < IOP_COUNT_OF(trial->observers) && rc == 0; i++)
        rc = read_source(&trial->observers[i], iop_wall_clock(), err);
    iop_time interval = trial->settings.interval;
    trial->next_tick += iop_round_down(iop_steady_clock() - trial->next_tick, interval) + interval;
    return rc;
}

static int sleep_until(iop_time time, struct iop_error *err) {
    for (iop_time left = 0; (left = time - iop_steady_clock()) > 0 && !iop_stop_requested();)
        iop_sleep(IOP_MIN(left, IOP_SECOND / 10));
    return iop_stop_requested() ? iop_fail(err, "interrupted") : 0;
}

/* The scheduler speaks for the whole run, and a hook for its own node at this moment. */
static int tell(struct iop_trial *trial, struct iop_job *run, struct iop_error *err) {
    iop_time now = iop_wall_clock();
    bool starts = run->start == IOP_NO_TIME;
    *(starts ? &run->start : &run->end) = now;
    struct iop_job event = *run;
    event.partial = true;
    event.start = starts ? now : IOP_NO_TIME;
    give(&trial->observers[TICKS], IOP_JOB, run);
    give(&trial->observers[HOOKS], IOP_JOB, &event);
    return read_source(&trial->observers[HOOKS], now, err);
}

static int tick_until_done(struct iop_trial *trial, pthread_t thread, struct iop_error *err) {
    int rc = 0;
    while (pthread_tryjoin_np(thread, NULL) != 0) {
        if (rc == 0 && iop_steady_clock() >= trial->next_tick && tick(trial, err) != 0) {
            rc = -1;
            iop_request_stop();
        }
        iop_sleep(IOP_SECOND / 500);
    }
    return rc;
}

/* Its end is told whatever happens, so that no site is left with a job that runs for ever. */
static int run_job(struct iop_trial *trial, struct iop_known_load *load, const char *suffix,
                   struct iop_error *err) {
    char *id = iop_format("%s%s", trial->job, suffix);
    struct iop_job run = { .id = id,
                           .name = "iopulse verify",
                           .start = IOP_NO_TIME,
                           .end = IOP_NO_TIME,
                           .nodes = { &trial->observers[TICKS].oneshot_read.agent_context.node,
                                      1 } };
    struct iop_error also;
    int rc = tell(trial, &run, err);
    rc = rc ? rc : tick_until_done(trial, iop_thread_start(iop_load_run, load), err);
    if (rc == 0 && *load->failure.text)
        rc = iop_fail(err, "%s", load->failure.text);
    run.state = rc ? "FAILED" : "COMPLETED";
    rc = tell(trial, &run, rc ? &also : err) ? -1 : rc;
    free(id);
    return rc;
}

/* The first job starts half way between two ticks, where the strategies differ. */
static int run_jobs(struct iop_trial *trial, struct iop_known_load *load, struct iop_error *err) {
    bool has_neighbours = trial->settings.neighbours;
    trial->next_tick = iop_steady_clock();
    int rc = tick(trial, err);
    rc = rc ? rc : sleep_until(trial->next_tick - trial->settings.interval / 2, err);
    rc = rc || !has_neighbours ? rc : run_job(trial, load, "-before", err);
    rc = rc ? rc : run_job(trial, load, "", err);
    trial->expected = load->done;
    rc = rc || !has_neighbours ? rc : run_job(trial, load, "-after", err);
    rc = rc ? rc : sleep_until(trial->next_tick, err);
    return rc ? rc : tick(trial, err);
}

/* A source need not tell where its file systems are mounted. */
static int choose_fs(struct iop_trial *trial, struct iop_error *err) {
    const struct iop_observer *observer = &trial->observers[HOOKS];
    const char *wanted = trial->settings.fs;
    uint64_t most = 0;
    IOP_EACH (item, observer->oneshot_read.pollers.item[0]->source->fs_sides) {
        const struct iop_name *fs = ((const struct iop_fs_side *)*item)->fs;
        const struct iop_counters *sum =
            fs->id < observer->sums.count ? &observer->sums.item[fs->id] : NULL;
        if (!sum || !sum->present || (wanted && strcmp(wanted, fs->text) != 0) ||
            (trial->fs && iop_counters_get(sum, IOP_WRITE_BYTES, 0) <= most))
            continue;
        most = iop_counters_get(sum, IOP_WRITE_BYTES, 0);
        trial->fs = fs;
        trial->counted = sum->present;
    }
    return trial->fs
               ? 0
               : iop_fail(err, "%s shows no file system%s%s on this node",
                          trial->source->plugin.name, wanted ? " " : "", wanted ? wanted : "");
}

int iop_trial_run(struct iop_trial *trial, const char *folder, struct iop_error *err) {
    struct iop_known_load load = { 0 };
    int rc = set_up(trial, err);
    rc = rc ? rc : iop_load_prepare(&load, &trial->settings, folder, err);
    rc = rc ? rc : run_jobs(trial, &load, err);
    trial->is_direct = load.is_direct;
    iop_load_remove(&load);
    for (size_t i = 0; i < IOP_COUNT_OF(trial->observers); i++)
        give(&trial->observers[i], IOP_END, NULL);
    rc = rc ? rc : choose_fs(trial, err);
    if (rc != 0 || !trial->kafka)
        return rc;
    return iop_roundtrip_await(trial->observers[HOOKS].roundtrip, trial->fs->text,
                               trial->settings.timeout, err);
}

void iop_trial_free(struct iop_trial *trial) {
    for (size_t i = 0; i < IOP_COUNT_OF(trial->observers); i++) {
        struct iop_observer *observer = &trial->observers[i];
        if (observer->oneshot_read.timer.loop)
            iop_oneshot_read_close(&observer->oneshot_read);
        iop_roundtrip_close(observer->roundtrip);
        iop_local_host_destroy(observer->host);
        free(observer->sums.item);
    }
    IOP_EACH (observed_counts, trial->sightings)
        iop_observed_counts_free(observed_counts);
    free(trial->sightings.item);
    iop_names_destroy(trial->names);
}
