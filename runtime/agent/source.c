#include "runtime/agent/source.h"

#include "runtime/agent/settings.h"
#include "runtime/base/calendar.h"
#include "runtime/system/line_reader.h"

#include <inttypes.h>

/* A series that has been away for this long is a mount that will not return. */
#define FORGOTTEN_AFTER IOP_DAY

struct source_fs_side {
    struct iop_fs_side key;
    bool has_told_boot;
    bool present, seen; /* at the last good read, and at this one */
    IOP_VECTOR(struct iop_sample) samples;
};

void iop_source_init(struct iop_source *source, const struct iop_agent_context *agent,
                     const struct iop_producer *producer) {
    char *reporter = iop_format("%.200s/%s", agent->node->text, producer->plugin.name);
    *source = (struct iop_source){ .agent = agent,
                                   .producer = producer,
                                   .reporter = iop_intern_text(agent->names, reporter),
                                   .planner = iop_instance_create(&producer->plugin, agent->config),
                                   .series = iop_series_create(),
                                   .interval = agent->interval };
    source->feed = (struct iop_feed){ .agent = agent, .reporter = source->reporter };
    free(reporter);
}

static void release_fs_side(void *fs_side) {
    free(((struct source_fs_side *)fs_side)->samples.item);
}

static void end_read(struct iop_source *source) {
    if (source->read.parser)
        iop_instance_destroy(&source->producer->plugin, source->read.parser);
    free((char *)source->read.path);
    source->read = (struct iop_source_read){ 0 };
}

void iop_source_release(struct iop_source *source) {
    end_read(source);
    if (source->planner)
        iop_instance_destroy(&source->producer->plugin, source->planner);
    iop_series_destroy(source->series);
    iop_fs_sides_free(&source->fs_sides, release_fs_side);
    iop_feed_release(&source->feed);
}

int iop_source_locate(struct iop_source *source, struct iop_error *err) {
    source->is_found = source->is_found || source->producer->live.locate(
                                               source->planner, source->agent->root, err) == 0;
    return source->is_found ? 0 : iop_fail_at(err, "source %s", source->producer->plugin.name);
}

/* The superseder's first read only marks its beginning, so the time up to there is this one's. */
static bool is_superseded(const struct iop_source *source, iop_time time) {
    const struct iop_source *other = source->superseder;
    return other && other->first_read && other->first_read != time &&
           other->producer->live.supersedes(other->planner);
}

void iop_source_plan(struct iop_source *source, iop_time time, struct iop_plan *plan) {
    const struct iop_agent_context *agent = source->agent;
    *plan = (struct iop_plan){ agent->root, time, source->last_read, agent->interval,
                               .deadline = agent->deadline };
    source->producer->live.plan(source->planner, plan);
    end_read(source);
    source->read.parser = iop_instance_create(&source->producer->plugin, agent->config);
    source->read.time = time;
    source->read.is_superseded = is_superseded(source, time);
    source->first_read = source->first_read ? source->first_read : time;
    iop_series_begin_read(source->series);
    IOP_EACH (fs_side, source->fs_sides)
        ((struct source_fs_side *)*fs_side)->seen = false;
}

static struct source_fs_side *fs_side_of(struct iop_source *source, const struct iop_name *fs,
                                         enum iop_side side) {
    fs = iop_renamed_fs(source->agent->rename, source->agent->names, fs);
    return iop_fs_sides_get(&source->fs_sides, fs, side, sizeof(struct source_fs_side));
}

static void tell(const struct iop_source *source, const struct source_fs_side *fs_side,
                 enum iop_record_type type, const void *body) {
    iop_collector_output_tell(&source->agent->output, source->reporter, &fs_side->key, type, body);
}

/* The parts of a node, such as its disks, make one sample. */
static void gather(struct source_fs_side *fs_side, const struct iop_sample *sample) {
    IOP_EACH (sum, fs_side->samples) {
        if (sum->t0 == sample->t0 && sum->t1 == sample->t1 && sum->node == sample->node) {
            iop_counters_add(&sum->counters, &sample->counters);
            iop_counters_add(&sum->sizes, &sample->sizes);
            sum->reset |= sample->reset;
            sum->lower_bound |= sample->lower_bound;
            return;
        }
    }
    *IOP_PUSH(fs_side->samples) = *sample;
}

/* By this the processors know of a job that died without its epilog. */
static iop_time boot_time(const struct iop_source *source, const struct iop_sample *first) {
    iop_time booted = IOP_MAX(iop_wall_clock() - iop_uptime(), source->rebooted_after);
    return IOP_MIN(booted, first->t0 + 1);
}

/* A source that names no kind of mount may count I/O that never passes the kernel, so it gives way
 * only on the file systems that the superseder has too. */
static bool is_counted_elsewhere(const struct iop_source *source, const struct iop_fs_side *key) {
    if (!source->read.is_superseded || key->side != IOP_CLIENT)
        return false;
    const struct source_fs_side *other =
        iop_fs_sides_find(&source->superseder->fs_sides, key->fs, IOP_CLIENT);
    return source->producer->live.counts || (other && other->present);
}

static void take_sample(struct iop_source *source, struct source_fs_side *fs_side,
                        struct iop_sample *sample) {
    if (is_counted_elsewhere(source, &fs_side->key))
        return;
    sample->fs = fs_side->key.fs;
    sample->interval = source->interval;
    sample->booted =
        fs_side->has_told_boot || sample->side != IOP_CLIENT ? 0 : boot_time(source, sample);
    fs_side->has_told_boot = true;
    if (sample->job)
        tell(source, fs_side, IOP_SAMPLE, sample);
    else
        gather(fs_side, sample);
}

static void take_due_samples(struct iop_source *source) {
    struct iop_sample sample;
    while (iop_series_next(source->series, &sample))
        take_sample(source, fs_side_of(source, sample.fs, sample.side), &sample);
}

/* The agent's own name and clock count, which are those that the scheduler knows. */
static void take_reading(struct iop_source *source, const struct iop_reading *found) {
    struct iop_reading reading;
    struct iop_sample sample;
    iop_reading_copy(&reading, found);
    reading.node = reading.side == IOP_CLIENT ? source->agent->node : reading.node;
    reading.time = source->read.time;
    reading.job = reading.kind == IOP_READING_ENTRY ? reading.job : NULL;
    if (!reading.fs || !reading.node)
        return;
    struct source_fs_side *fs_side = fs_side_of(source, reading.fs, reading.side);
    fs_side->seen = true;
    if (iop_series_step(source->series, &reading, &sample) == IOP_STEP_SAMPLE)
        take_sample(source, fs_side, &sample);
    take_due_samples(source);
}

/* It has no baseline, so nothing is known of the time before the source was started. */
static void take_amounts(struct iop_source *source, struct iop_sample sample) {
    struct source_fs_side *fs_side = fs_side_of(source, sample.fs, sample.side);
    fs_side->seen = true;
    sample.node = source->agent->node;
    sample.t0 = source->last_read;
    sample.t1 = source->read.time;
    if (source->has_read)
        take_sample(source, fs_side, &sample);
}

/* Gauges bring no progress, or a slow source of them would hold back the file system's windows. */
static void take_gauge(struct iop_source *source, struct iop_gauge gauge) {
    if (!gauge.fs || !gauge.node)
        return;
    const struct source_fs_side *fs_side = fs_side_of(source, gauge.fs, IOP_SERVER);
    gauge.fs = fs_side->key.fs;
    gauge.time = source->read.time;
    tell(source, fs_side, IOP_GAUGE, &gauge);
}

static void take_job(struct iop_source *source, struct iop_job job) {
    job.nodes = iop_serving_nodes(source->agent->nodes, job.nodes);
    iop_feed_take(&source->feed, &(struct iop_record){ IOP_JOB, .job = &job }, source->read.time);
}

static void take_record(void *context, const struct iop_record *record) {
    struct iop_source *source = context;
    source->read.records += record->type != IOP_PROGRESS;
    if (record->type == IOP_READING)
        take_reading(source, record->reading);
    else if (record->type == IOP_SAMPLE)
        take_amounts(source, *record->sample);
    else if (record->type == IOP_GAUGE)
        take_gauge(source, *record->gauge);
    else if (record->type == IOP_PROGRESS && record->progress->fs)
        fs_side_of(source, record->progress->fs, record->progress->side)->present = true;
    else if (record->type == IOP_JOB)
        take_job(source, *record->job);
    else if (record->type == IOP_PROGRESS)
        iop_feed_take(&source->feed, record, source->read.time);
}

static void tell_samples(const struct iop_source *source, struct source_fs_side *fs_side) {
    IOP_EACH (sample, fs_side->samples)
        tell(source, fs_side, IOP_SAMPLE, sample);
    fs_side->samples.count = 0;
}

static void report(struct iop_source *source, enum iop_reporter_state state, const char *reason) {
    struct iop_progress progress = { source->reporter, .state = state, .time = source->last_read,
                                     .interval = source->interval, .reason = reason };
    if (source->producer->yields == IOP_JOB)
        iop_feed_report(&source->feed, progress);
    IOP_EACH (item, source->fs_sides) {
        struct source_fs_side *fs_side = *item;
        bool is_unmounted = state == IOP_REPORTER_UP && !fs_side->seen;
        progress.fs = fs_side->key.fs;
        progress.side = fs_side->key.side;
        progress.state = is_unmounted ? IOP_REPORTER_LEAVING : state;
        tell_samples(source, fs_side);
        if (fs_side->seen || fs_side->present)
            tell(source, fs_side, IOP_PROGRESS, &progress);
        fs_side->present = fs_side->seen || (fs_side->present && !is_unmounted);
    }
    source->agent->output.commit(source->agent->output.out.context);
}

void iop_source_fail(struct iop_source *source, const char *reason) {
    char *subject = iop_format("%s is down", source->producer->plugin.name);
    iop_repeated_error_log(&source->trouble, subject, reason);
    free(subject);
    report(source, IOP_REPORTER_DOWN, reason);
}

void iop_source_leave(struct iop_source *source) {
    report(source, IOP_REPORTER_LEAVING, NULL);
}

static struct iop_producer_host host_of(struct iop_source *source) {
    const struct iop_source_read *read = &source->read;
    return (struct iop_producer_host){ .names = source->agent->names,
                                       .out = { take_record, source },
                                       .path = read->path ? read->path : "",
                                       .inode = read->inode,
                                       .is_live = true,
                                       .is_cut = read->is_cut,
                                       .node = source->agent->node,
                                       .planner = source->planner };
}

static void parse(struct iop_source *source, char *text, const struct iop_chunk_part *piece) {
    const struct iop_producer *producer = source->producer;
    struct iop_source_read *read = &source->read;
    if (piece->path) {
        iop_update_text(&read->path, piece->path);
        read->inode = piece->inode;
        read->line = 0;
    }
    const struct iop_producer_host host = host_of(source);
    struct iop_lines lines = { .text = { text + piece->offset, piece->size, piece->size },
                               .number = read->line,
                               .encoding = IOP_LINES_BYTES,
                               .line_end = '\n' };
    struct iop_line line;
    struct iop_error err;
    if (piece->path && producer->begin)
        producer->begin(read->parser, &host);
    for (int rc = 0; lines.next < piece->size && (rc = iop_lines_next(&lines, &line, &err)) != 0;) {
        read->is_cut |= rc < 0 || line.unterminated;
        if ((rc < 0 || producer->parse(read->parser, &host, &line, &err) != 0) &&
            !*read->first_problem.text)
            iop_error_set(&read->first_problem, "%s: line %" PRIu64 ": %s", host.path, lines.number,
                          err.text);
    }
    read->line = lines.number;
}

/* `skipped` is why a file was passed over, or empty. */
static void finish(struct iop_source *source, const char *skipped) {
    const struct iop_producer *producer = source->producer;
    const struct iop_producer_host host = host_of(source);
    struct iop_source_read *read = &source->read;
    struct iop_error err;
    if ((producer->finish && producer->finish(read->parser, &host, &err) != 0) || *skipped) {
        iop_source_fail(source, *skipped ? skipped : err.text);
    } else if (*read->first_problem.text && read->records == 0) {
        iop_source_fail(source, read->first_problem.text);
    } else {
        if (*read->first_problem.text)
            iop_repeated_error_log(&source->trouble, producer->plugin.name,
                                   read->first_problem.text);
        else
            iop_repeated_error_clear(&source->trouble, producer->plugin.name);
        source->last_read =
            producer->yields == IOP_JOB
                ? iop_feed_conclude(&source->feed, read->time, source->last_read, source->interval)
                : read->time;
        source->has_read = true;
        iop_series_note_read(source->series, source->agent->node, read->time);
        iop_series_forget(source->series, read->time - FORGOTTEN_AFTER);
        if (!*read->first_problem.text && !producer->live.omits_targets)
            iop_series_note_targets(source->series, read->time);
        take_due_samples(source);
        report(source, IOP_REPORTER_UP, NULL);
    }
}

void iop_source_take(struct iop_source *source, struct iop_chunk *chunk) {
    IOP_EACH (piece, chunk->pieces)
        parse(source, chunk->text.data, piece);
    if (!chunk->is_last) { /* a baseline is never stored without the sample that led to it */
        IOP_EACH (fs_side, source->fs_sides)
            tell_samples(source, *fs_side);
        return;
    }
    if (*chunk->failure.text)
        iop_source_fail(source, chunk->failure.text);
    else
        finish(source, chunk->skipped.text);
    end_read(source);
}

void iop_source_shift(struct iop_source *source, iop_time jump) {
    source->read.time += jump;
    if (source->last_read == 0)
        return;
    source->last_read += jump;
    iop_series_shift(source->series, jump);
}

void iop_source_persist(struct iop_source *source, struct iop_state *state) {
    iop_state_i64(state, &source->last_read);
    iop_series_persist(source->series, state);
}
