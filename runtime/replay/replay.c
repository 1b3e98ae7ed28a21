#include "runtime/replay/replay.h"

#include "runtime/base/calendar.h"
#include "runtime/input/file_walk.h"
#include "runtime/plugin/fs_side.h"
#include "runtime/replay/gpfs_clusters.h"
#include "runtime/replay/input_check.h"
#include "runtime/replay/probe_list.h"
#include "runtime/replay/saved_state.h"
#include "runtime/series/series.h"
#include "runtime/traces/trace_copies.h"
#include "runtime/traces/traces.h"
#include "schemas/records/plausible.h"

#include <inttypes.h>

/* Progress is told this often in the archive's time. Short steps keep the queues in the cache. */
#define STEP (2 * IOP_MINUTE)
/* Nodes that write to one log are a little out of order, which is no reason to sort. */
#define TOLERATED_DISORDER (2 * IOP_MINUTE)

/* So that the usual reading does not pay for the registers and the stack of the others. */
#define OUT_OF_LINE __attribute__((noinline))

struct iop_replay {
    struct iop_input_context *input_context;
    struct iop_replay_settings settings;
    struct iop_merge *merge;
    struct iop_job_table jobs;
    struct iop_probe_list probes;
    struct iop_traces *traces; /* until they are among the jobs and samples */
    struct iop_trace_copies trace_copies;
    struct iop_extent extent;
    struct iop_gpfs gpfs;
    const char *templates; /* of job ids */
    bool renames;
    iop_time archived_feed; /* how far an archive's job feed had come, or 0 */
    iop_time slack;         /* how far a reading may lie before the latest one */
    bool jobs_only;
    size_t tables; /* rises with each job and each table of jobs */
    struct iop_replay_coverage coverage;
    bool records_coverage, is_surveyed;
    struct iop_saved_state earlier;
};

struct input_pass {
    struct iop_replay *replay;
    const struct iop_replay_target *target;
    struct iop_series_set *series;
    struct iop_fs_sides fs_sides;
    struct iop_progress progress;
    iop_time step, step_end;
    iop_time jobs_told; /* all that start by then */
    iop_time worst_disorder;
    struct iop_external_sort_reader jobs;
    const struct iop_job *next_job;
    iop_time last_start; /* of the job before it */
    struct iop_job_spans spans;
    size_t next_probe;
    iop_time began, first_time; /* on the steady clock, and in the archive */
    iop_time origin, complete;  /* as `first` and `complete` in iop_pass_times */
    struct iop_holdback held;
    const char *file; /* with `line`, where the latest sample to be checked was found */
    uint64_t line;
};

struct iop_replay *iop_replay_create(struct iop_input_context *input_context,
                                     struct iop_replay_settings settings, struct iop_meter meter) {
    struct iop_replay *replay = iop_alloc(sizeof *replay);
    replay->input_context = input_context;
    replay->settings = settings;
    replay->merge = iop_merge_create(input_context, meter);
    replay->slack = TOLERATED_DISORDER;
    replay->templates = iop_config_get(input_context->config, "attribute", "job_ids");
    if (!replay->templates)
        replay->templates =
            iop_config_option(input_context->config, "attribute", "job_ids")->fallback;
    replay->renames = iop_node_names_apply(settings.nodes);
    return replay;
}

void iop_replay_destroy(struct iop_replay *replay) {
    if (!replay)
        return;
    iop_merge_destroy(replay->merge);
    iop_external_sort_free(&replay->jobs.external_sort);
    iop_probe_list_free(&replay->probes);
    iop_traces_destroy(replay->traces);
    iop_trace_copies_free(&replay->trace_copies);
    iop_extent_free(&replay->extent);
    iop_gpfs_free(&replay->gpfs);
    iop_coverage_free(&replay->coverage);
    iop_saved_state_free(&replay->earlier);
    free(replay);
}

static void take_job(struct iop_replay *replay, struct iop_job job) {
    replay->jobs.given = true;
    replay->tables++;
    if (iop_job_told_at(&job) == IOP_NO_TIME) /* it has not run */
        return;
    job.nodes = iop_serving_nodes(replay->settings.nodes, job.nodes);
    iop_job_table_add(&replay->jobs, &job);
}

static void set_aside(void *context, const struct iop_record *record) {
    struct iop_replay *replay = context;
    if (record->type == IOP_PROBE)
        iop_probe_list_add(&replay->probes, record->probe);
    else if (record->type == IOP_DARSHAN_LOG && replay->settings.darshan_logs.take)
        iop_emit(&replay->settings.darshan_logs, IOP_DARSHAN_LOG, record->darshan_log);
    else if (record->type == IOP_JOB)
        take_job(replay, *record->job);
    else if (record->type == IOP_PROGRESS)
        replay->archived_feed = IOP_MAX(replay->archived_feed, record->progress->time);
}

static void take_traced(void *context, const struct iop_record *record) {
    struct iop_replay *replay = context;
    const struct iop_output input = iop_traces_input(replay->traces),
                            *also = &replay->settings.accesses;
    input.take(input.context, record);
    if (also->take && record->type == IOP_ACCESS)
        also->take(also->context, record);
}

static int add_trace(struct iop_replay *replay, struct iop_reader *reader, struct iop_error *err) {
    if (!replay->traces)
        replay->traces = iop_traces_create(replay->input_context->names);
    if (iop_read_trace_once(&replay->trace_copies, reader,
                            &(struct iop_output){ take_traced, replay }, err) != 0)
        return -1;
    return iop_traces_end_file(replay->traces, err);
}

/* The scheduler and the counters may tell of the same job, with nodes and not ranks. */
static int settle_traces(struct iop_replay *replay, struct iop_error *err) {
    bool is_alone = !replay->jobs.given && iop_merge_is_empty(replay->merge);
    replay->coverage.is_traced = iop_merge_is_empty(replay->merge);
    struct iop_trace_choice choice = { replay->settings.layer, replay->settings.max_gap,
                                       is_alone ? "" : ".trace" };
    int rc = iop_traces_hand_over(replay->traces, choice, &replay->jobs, replay->merge, err);
    iop_traces_destroy(replay->traces);
    replay->traces = NULL;
    return rc;
}

static int add_file(void *context, struct iop_reader *reader, struct iop_error *err) {
    struct iop_replay *replay = context;
    const struct iop_producer *producer = reader->producer;
    const char *name = iop_stream_name(reader->stream);
    const struct iop_output aside = { set_aside, replay };
    if (producer->yields == IOP_READING && replay->jobs_only)
        return iop_fail(err, "%s: expected a job table, got %s counters", name,
                        producer->plugin.name);
    if (producer->yields == IOP_READING)
        return iop_merge_add(replay->merge, reader, err);
    if (producer->yields == IOP_ACCESS)
        return add_trace(replay, reader, err);
    if (producer->yields == IOP_SAMPLE)
        return iop_merge_add_samples(replay->merge, reader, &aside, err);
    while (iop_reader_step(reader, &aside))
        ;
    replay->jobs.given |= producer->yields == IOP_JOB;
    replay->jobs.is_listing |= producer->repeats_running_jobs;
    replay->tables += producer->yields == IOP_JOB;
    if (producer->check && producer->check(reader->self, err) != 0)
        return iop_fail_at(err, "%s", name);
    return 0;
}

int iop_replay_add(struct iop_replay *replay, const char *const *paths, size_t count,
                   bool jobs_only, struct iop_error *err) {
    size_t tables = replay->tables;
    replay->jobs_only = replay->input_context->reads_jobs = jobs_only;
    int rc = iop_visit_paths(replay->input_context, paths, count, add_file, replay, err);
    replay->input_context->reads_jobs = false;
    if (rc != 0)
        return -1;
    if (jobs_only && replay->tables == tables)
        return iop_fail(err, "%s: there is no job table in it", *paths);
    return 0;
}

bool iop_replay_is_empty(const struct iop_replay *replay) {
    return iop_merge_is_empty(replay->merge) && replay->probes.count == 0 &&
           iop_traces_are_empty(replay->traces);
}

static void tell_progress(struct input_pass *pass, const struct iop_fs_side *fs_side,
                          iop_time time) {
    pass->progress.fs = fs_side->fs;
    pass->progress.side = fs_side->side;
    pass->progress.time = IOP_MAX(time, 0);
    iop_emit(&pass->target->out, IOP_PROGRESS, &pass->progress);
}

static void keep_pace(const struct input_pass *pass, iop_time time) {
    if (pass->target->speed > 0) {
        double due = (double)(time - pass->first_time) / pass->target->speed;
        iop_sleep((iop_time)IOP_MIN(due, 1e17) - (iop_steady_clock() - pass->began));
    }
}

static void tell_probes(struct input_pass *pass, iop_time time) {
    const struct iop_probe_list *probes = &pass->replay->probes;
    while (pass->next_probe < probes->count && probes->item[pass->next_probe]->start <= time)
        iop_emit(&pass->target->out, IOP_PROBE, probes->item[pass->next_probe++]);
}

/* After the last counter, they set the pace themselves. */
static void tell_last_probes(struct input_pass *pass) {
    const struct iop_probe_list *probes = &pass->replay->probes;
    if (pass->replay->extent.readings == 0 && probes->count > 0)
        pass->first_time = probes->item[0]->start;
    while (pass->next_probe < probes->count) {
        keep_pace(pass, probes->item[pass->next_probe]->start);
        tell_probes(pass, probes->item[pass->next_probe]->start);
    }
}

/* A little ahead of the counters, so that no sample has to wait for its jobs or probes. */
static void tell_jobs(struct input_pass *pass, iop_time time) {
    iop_time earliest = iop_round_down(pass->origin - TOLERATED_DISORDER, STEP);
    if (time <= pass->jobs_told)
        return;
    pass->jobs_told = time;
    tell_probes(pass, time);
    for (; pass->next_job; pass->next_job = iop_job_table_next(&pass->jobs)) {
        const struct iop_job *job = pass->next_job;
        if (iop_job_told_at(job) > pass->jobs_told)
            break;
        /* One that was listed while it ran must be told of its end, however long ago. */
        bool seen_running = job->start == IOP_NO_TIME || job->start == pass->last_start;
        pass->last_start = job->start;
        if (job->end == IOP_NO_TIME || job->end > earliest || seen_running)
            iop_emit(&pass->target->out, IOP_JOB, job);
    }
    if (pass->replay->jobs.given)
        tell_progress(pass, &(struct iop_fs_side){ 0 }, pass->jobs_told);
}

OUT_OF_LINE static void take_step(struct input_pass *pass, iop_time time) {
    const struct iop_replay *replay = pass->replay;
    keep_pace(pass, time);
    pass->step_end = iop_round_down(time, pass->step) + pass->step;
    tell_jobs(pass, pass->step_end + IOP_EARLY_JOB_ID);
    iop_time complete = time - replay->slack;
    /* A series that has been away for longer than the gap will give no rate. */
    iop_time progress =
        iop_series_earliest(pass->series, complete - replay->settings.max_gap, complete);
    pass->complete = IOP_MAX(pass->complete, progress);
    IOP_EACH (fs_side, pass->fs_sides)
        tell_progress(pass, *fs_side, progress);
}

/* Moves the replay on to something that was found. Returns false if that comes too late. */
static inline bool reach(struct input_pass *pass, iop_time time, const struct iop_name *node,
                         const char *job) {
    struct iop_extent *extent = &pass->replay->extent;
    if (extent->readings++ == 0) {
        pass->first_time = extent->first = extent->last = time;
        pass->origin = pass->origin == IOP_NO_TIME ? time : pass->origin;
    }
    if (time >= extent->last) {
        extent->last = time;
    } else {
        extent->first = IOP_MIN(extent->first, time);
        pass->worst_disorder = IOP_MAX(pass->worst_disorder, extent->last - time);
    }
    extent->has_job_ids |= job != NULL;
    IOP_AT(extent->nodes, node->id) = node;
    if (pass->worst_disorder > pass->replay->slack)
        return false;
    if (time > pass->step_end)
        take_step(pass, time);
    return true;
}

static inline void tell_sample(struct input_pass *pass, const struct iop_sample *sample,
                               bool has_io) {
    struct iop_replay *replay = pass->replay;
    struct iop_extent *extent = &replay->extent;
    if (iop_gpfs_is_repeat(&replay->gpfs, sample))
        return;
    iop_fs_sides_get(&pass->fs_sides, sample->fs, sample->side, sizeof(struct iop_fs_side));
    IOP_AT(extent->filesystems, sample->fs->id) = sample->fs;
    extent->samples++;
    replay->coverage.has_io |= has_io;
    if (sample->job) {
        iop_input_count_job_id(&replay->jobs, &pass->spans, replay->templates, sample, extent);
    } else {
        extent->client_samples += sample->side == IOP_CLIENT;
        if (sample->t1 - sample->t0 > replay->settings.max_gap)
            extent->overlong += has_io;
    }
    iop_emit(&pass->target->out, IOP_SAMPLE, sample);
}

static void tell_if_plausible(struct input_pass *pass, const struct iop_sample *sample) {
    uint64_t highest = iop_counters_highest(&sample->counters);
    if (IOP_MAX(highest, iop_counters_highest(&sample->sizes)) <=
        iop_plausible_rise(sample->t1 - sample->t0))
        tell_sample(pass, sample, highest > 0);
    else
        iop_skip_line(&pass->replay->input_context->skipped_lines, pass->file, pass->line,
                      IOP_IMPLAUSIBLE);
}

OUT_OF_LINE static int take_sample(struct input_pass *pass, const struct iop_found *found) {
    struct iop_sample sample = *found->sample;
    pass->file = found->file;
    pass->line = found->line;
    if (pass->replay->renames && sample.side == IOP_CLIENT)
        sample.node = iop_plain_node(pass->replay->settings.nodes, sample.node);
    if (!reach(pass, sample.t0, sample.node, sample.job))
        return IOP_DISORDER;
    tell_jobs(pass,
              IOP_MIN(sample.t1, sample.t0 + pass->replay->settings.max_gap) + IOP_EARLY_JOB_ID);
    pass->replay->extent.last_end = IOP_MAX(pass->replay->extent.last_end, sample.t1);
    tell_if_plausible(pass, &sample);
    return 0;
}

static void tell_gauge(struct input_pass *pass, const struct iop_reading *reading) {
    pass->replay->extent.gauges++;
    IOP_AT(pass->replay->extent.filesystems, reading->fs->id) = reading->fs;
    iop_emit(&pass->target->out, IOP_GAUGE,
             &(struct iop_gauge){ reading->node, reading->fs, reading->time,
                                  reading->metadata_target, reading->counters, reading->part });
}

static void complain(struct input_pass *pass, const struct iop_found *found, enum iop_step step) {
    static const char *const causes[] = {
        [IOP_STEP_CONFLICT] = "another reading of this node at the same time has higher values",
        [IOP_STEP_CUT] = "a counter fell or is missing, as if this snapshot had been cut short",
        [IOP_STEP_COVERED] = ("these totals would count again what was saved per job at other "
                              "times; save both under one stamp"),
    };
    iop_skip_line(&pass->replay->input_context->skipped_lines, found->file, found->line,
                  causes[step]);
}

static void tell_due_samples(struct input_pass *pass) {
    struct iop_sample sample;
    while (iop_series_next(pass->series, &sample))
        tell_if_plausible(pass, &sample);
}

/* `reading` is the one that was found, under its final names. */
OUT_OF_LINE static int step_any(struct input_pass *pass, const struct iop_found *found,
                                const struct iop_reading *reading) {
    struct iop_sample sample;
    if (reading->kind == IOP_READING_GAUGE) {
        tell_gauge(pass, reading);
        return 0;
    }
    pass->file = found->file;
    pass->line = found->line;
    enum iop_step step = iop_series_step(pass->series, reading, &sample);
    iop_counter_drops_note(&pass->replay->extent.drops, reading, step, &sample, found->file);
    if (step == IOP_STEP_SAMPLE)
        tell_if_plausible(pass, &sample);
    else if (step != IOP_STEP_NOTHING && step != IOP_STEP_DISORDER)
        complain(pass, found, step);
    tell_due_samples(pass);
    return step == IOP_STEP_DISORDER ? IOP_DISORDER : 0;
}

/* Returns the reading itself, or a copy in `room` if its node or file system gets another name. */
static const struct iop_reading *with_final_names(struct iop_replay *replay,
                                                  const struct iop_reading *reading,
                                                  struct iop_reading *room) {
    const struct iop_name *node = replay->renames && reading->side == IOP_CLIENT
                                      ? iop_plain_node(replay->settings.nodes, reading->node)
                                      : reading->node;
    const struct iop_name *fs =
        reading->cluster ? iop_gpfs_take(&replay->gpfs, replay->input_context->names, node, reading)
                         : reading->fs;
    if (node == reading->node && fs == reading->fs)
        return reading;
    iop_reading_copy(room, reading);
    room->node = node;
    room->fs = fs;
    return room;
}

static inline int take_reading(struct input_pass *pass, const struct iop_found *found) {
    struct iop_reading renamed;
    struct iop_sample sample;
    bool has_risen = false;
    const struct iop_reading *reading = with_final_names(pass->replay, found->reading, &renamed);
    if (!reach(pass, reading->time, reading->node, reading->job))
        return IOP_DISORDER;
    if (!iop_series_step_steady(pass->series, reading, &sample, &has_risen))
        return step_any(pass, found, reading);
    iop_counter_drops_note_steady(&pass->replay->extent.drops, reading, has_risen);
    tell_sample(pass, &sample, has_risen);
    return 0;
}

static int take_found(void *context, const struct iop_found *found, struct iop_error *err) {
    struct input_pass *pass = context;
    const struct iop_error *failure = pass->target->failure;
    if (failure && *failure->text)
        return iop_fail(err, "%s", failure->text);
    return found->sample ? take_sample(pass, found) : take_reading(pass, found);
}

static int note_found(void *context, const struct iop_found *found, struct iop_error *err) {
    struct iop_replay *replay = context;
    (void)err;
    iop_coverage_note(&replay->coverage, found, replay->settings.max_gap);
    return 0;
}

static int hold_found(void *context, const struct iop_found *found, struct iop_error *err) {
    struct input_pass *pass = context;
    if (!pass->replay->is_surveyed)
        note_found(pass->replay, found, err);
    return pass->replay->coverage.is_traced
               ? take_found(pass, found, err)
               : iop_holdback_add(&pass->held, found, take_found, pass, err);
}

static struct iop_replay_parts parts_of(struct input_pass *pass) {
    return (struct iop_replay_parts){ &pass->replay->jobs, &pass->replay->probes, &pass->held,
                                      pass->series, &pass->fs_sides };
}

/* Takes up where the earlier replay's checkpoint was, and tells what is new of its jobs. */
static int resume(struct input_pass *pass, struct iop_error *err) {
    const struct iop_saved_state *earlier = &pass->replay->earlier;
    if (!iop_saved_state_restore(earlier, parts_of(pass), pass->replay->input_context->names))
        return iop_fail(err, "the baselines of the earlier replay cannot be read; add --afresh");
    pass->origin = earlier->times.first;
    pass->jobs_told = earlier->times.jobs_told;
    pass->complete = earlier->times.complete;
    pass->step_end = earlier->times.step_end;
    pass->held.cut = earlier->cut;
    pass->held.horizon = earlier->horizon;
    for (; pass->next_job && iop_job_told_at(pass->next_job) <= pass->jobs_told;
         pass->next_job = iop_job_table_next(&pass->jobs))
        if (iop_known_jobs_is_news(&earlier->known, pass->next_job))
            iop_emit(&pass->target->out, IOP_JOB, pass->next_job);
    tell_probes(pass, pass->jobs_told);
    return 0;
}

static int read_with_checkpoint(struct input_pass *pass, struct iop_error *err) {
    struct iop_replay *replay = pass->replay;
    pass->held = (struct iop_holdback){ replay->settings.max_gap, .cut = IOP_NO_TIME,
                                        .horizon = IOP_NO_TIME };
    int rc = replay->earlier.is_loaded ? resume(pass, err) : 0;
    rc = rc ? rc : iop_merge_read(replay->merge, hold_found, pass, err);
    rc = rc ? rc : iop_holdback_settle(&pass->held, take_found, pass, err);
    if (rc == 0 && pass->target->checkpoint && replay->coverage.count > 0 &&
        !replay->coverage.is_traced) {
        struct iop_pass_checkpoint checkpoint = { .cut = pass->held.cut,
                                                  .complete = pass->complete };
        struct iop_state state = iop_state_saver(&checkpoint.handover);
        iop_saved_state_save(&replay->earlier, parts_of(pass),
                             (struct iop_pass_times){ pass->origin, pass->jobs_told, pass->complete,
                                                      pass->step_end },
                             &state);
        iop_gpfs_persist(&replay->gpfs, &state);
        pass->target->checkpoint(pass->target->context, &checkpoint);
        iop_buffer_free(&checkpoint.handover);
    }
    rc = rc ? rc : iop_holdback_read(&pass->held, take_found, pass, err);
    if (rc == IOP_DISORDER)
        iop_merge_sort_next_time(replay->merge);
    iop_holdback_free(&pass->held);
    return rc;
}

int iop_replay_record_coverage(struct iop_replay *replay, struct iop_error *err) {
    replay->records_coverage = true;
    replay->coverage.has_job_table = replay->jobs.given;
    return replay->traces ? settle_traces(replay, err) : 0;
}

/* The job table must have its final names of nodes before it is held against an earlier one. */
static int survey_found(void *context, const struct iop_found *found, struct iop_error *err) {
    struct iop_replay *replay = context;
    const struct iop_name *node = found->sample ? found->sample->node : found->reading->node;
    if ((found->sample ? found->sample->side : found->reading->side) == IOP_CLIENT) {
        node = iop_plain_node(replay->settings.nodes, node);
        IOP_AT(replay->extent.nodes, node->id) = node;
    }
    return note_found(replay, found, err);
}

int iop_replay_survey(struct iop_replay *replay, struct iop_error *err) {
    int rc = IOP_DISORDER;
    while (rc == IOP_DISORDER)
        rc = iop_merge_read(replay->merge, survey_found, replay, err);
    iop_match_short_names(&replay->jobs, &replay->extent, replay->input_context->names);
    replay->is_surveyed = true;
    return rc;
}

const struct iop_replay_coverage *iop_replay_coverage(const struct iop_replay *replay) {
    return &replay->coverage;
}

struct iop_job_table *iop_replay_jobs(struct iop_replay *replay) {
    return &replay->jobs;
}

struct iop_names *iop_replay_names(const struct iop_replay *replay) {
    return replay->input_context->names;
}

static int add_found(void *merge, const struct iop_found *found, struct iop_error *err) {
    return iop_merge_add_found(merge, found, err);
}

int iop_replay_take_over(struct iop_replay *replay, iop_time last, struct iop_state *state,
                         struct iop_error *err) {
    struct input_pass pass = { .replay = replay };
    int rc = iop_saved_state_load(&replay->earlier, parts_of(&pass),
                                  replay->coverage.first - last > replay->settings.max_gap,
                                  replay->coverage.last, state, err);
    if (rc == 0)
        iop_gpfs_persist(&replay->gpfs, state);
    rc = rc ? rc : iop_holdback_read(&pass.held, add_found, replay->merge, err);
    iop_holdback_free(&pass.held);
    return rc;
}

/* What only the whole input shows calls for another pass, as disorder does. */
static bool has_learned_names(struct iop_replay *replay) {
    bool has_renamed_nodes =
        iop_match_short_names(&replay->jobs, &replay->extent, replay->input_context->names);
    return !iop_gpfs_end_pass(&replay->gpfs) || has_renamed_nodes;
}

int iop_replay_pass(struct iop_replay *replay, const struct iop_replay_target *target,
                    struct iop_error *err) {
    if (replay->traces && settle_traces(replay, err) != 0)
        return -1;
    /* At a set speed, a step comes about twice a second. */
    double paced_step = IOP_MAX(1e3, IOP_MIN(target->speed * 5e5, (double)STEP));
    struct input_pass pass = { .replay = replay,
                               .target = target,
                               .series = iop_series_create(),
                               .step = target->speed > 0 ? (iop_time)paced_step : STEP,
                               .jobs_told = IOP_NO_TIME,
                               .last_start = IOP_NO_TIME,
                               .origin = IOP_NO_TIME,
                               .complete = IOP_NO_TIME,
                               .step_end = IOP_NO_TIME,
                               .began = iop_steady_clock() };
    pass.progress.reporter = iop_intern_text(replay->input_context->names, "replay");
    pass.progress.interval = target->speed > 0 ? pass.step : 0;
    iop_extent_free(&replay->extent);
    iop_external_sort_open(&pass.jobs, &replay->jobs.external_sort);
    pass.next_job = iop_job_table_next(&pass.jobs);
    iop_probe_list_sort(&replay->probes);

    /* Past this, a job without an end may only be one whose end was never told. */
    if (replay->archived_feed)
        iop_emit(&target->out, IOP_PROGRESS,
                 &(struct iop_progress){ pass.progress.reporter, .state = IOP_REPORTER_DOWN,
                                         .time = replay->archived_feed });
    int rc = iop_external_sort_check(&replay->jobs.external_sort, err);
    if (rc == 0)
        rc = replay->records_coverage ? read_with_checkpoint(&pass, err)
                                      : iop_merge_read(replay->merge, take_found, &pass, err);
    rc = rc ? rc : iop_external_sort_check(&replay->jobs.external_sort, err);
    if (rc == 0) {
        iop_series_conclude(pass.series);
        tell_due_samples(&pass);
        tell_last_probes(&pass);
        iop_emit(&target->out, IOP_END, NULL);
    }
    replay->slack = rc == 0 ? pass.worst_disorder : 0;
    iop_fs_sides_free(&pass.fs_sides, NULL);
    iop_series_destroy(pass.series);
    iop_external_sort_close(&pass.jobs);
    iop_job_spans_free(&pass.spans);
    if (rc == 0 && target->failure && *target->failure->text)
        return iop_fail(err, "%s", target->failure->text);
    return rc == 0 && has_learned_names(replay) ? IOP_DISORDER : rc;
}

size_t iop_replay_probes(const struct iop_replay *replay) {
    return replay->probes.count;
}

uint64_t iop_replay_overlong(const struct iop_replay *replay) {
    return replay->extent.overlong;
}

int iop_replay_check_fit(struct iop_replay *replay, bool applies_rules, struct iop_error *err) {
    const struct iop_input_context *input_context = replay->input_context;
    const char *node = input_context->node
                           ? input_context->node->text
                           : iop_config_get(input_context->config, "tables", "node");
    for (size_t i = 0; i < replay->probes.count; i++) {
        const struct iop_name *fs =
            iop_intern_text(input_context->names, replay->probes.item[i]->fs);
        IOP_AT(replay->extent.filesystems, fs->id) = fs;
    }
    replay->extent.goes_on = replay->earlier.is_loaded;
    if (iop_counter_drops_check(&replay->extent.drops, node, err) != 0 ||
        (replay->coverage.has_io &&
         iop_input_check_jobs(&replay->jobs, &replay->extent, replay->templates, err) != 0))
        return -1;
    return applies_rules ? iop_input_check_rules(input_context->config, &replay->extent, err) : 0;
}

int iop_replay_check(struct iop_replay *replay, struct iop_error *err) {
    if (replay->extent.samples == 0 && replay->extent.gauges + replay->probes.count > 0)
        return 0;
    if (replay->extent.samples == 0)
        return iop_fail(err, "no series has a second reading, so there is no I/O to tell of");
    iop_input_log_unmatched_ids(&replay->jobs, &replay->extent, replay->templates);
    return iop_input_check_attribution(&replay->jobs, &replay->extent, err);
}
