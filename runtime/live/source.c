#include "runtime/live/source.h"

#include "runtime/files/lines.h"

#include <inttypes.h>

struct lane {
    struct iop_lane key;
    bool present, seen; /* at the last good read, and at this one */
    IOP_VECTOR(struct iop_sample) samples;
};

struct read {
    struct iop_source *source;
    iop_time time;
    size_t readings;
};

void iop_source_init(struct iop_source *source, const struct iop_site *site,
                     const struct iop_producer *producer) {
    char *reporter = iop_format("%.200s/%s", site->node->text, producer->plugin.name);
    *source = (struct iop_source){ .site = site,
                                   .producer = producer,
                                   .reporter = iop_intern_text(site->names, reporter),
                                   .series = iop_series_create() };
    free(reporter);
}

static void release_lane(void *lane) {
    free(((struct lane *)lane)->samples.item);
}

void iop_source_release(struct iop_source *source) {
    iop_series_destroy(source->series);
    iop_lanes_free(&source->lanes, release_lane);
}

static const struct iop_name *renamed(const struct iop_site *site, const struct iop_name *fs) {
    for (const char *rule = site->rename; rule && *rule; rule += strspn(rule, ", ")) {
        size_t length = strcspn(rule, ", ");
        if (length > fs->length + 1 && memcmp(rule, fs->text, fs->length) == 0 &&
            rule[fs->length] == '=')
            return iop_intern(site->names, rule + fs->length + 1, length - fs->length - 1);
        rule += length;
    }
    return fs;
}

/* The parts of a node, such as its disks, make one sample. */
static void gather(struct lane *lane, const struct iop_sample *sample) {
    IOP_EACH (sum, lane->samples) {
        if (sum->t0 == sample->t0) {
            iop_counters_add(&sum->counters, &sample->counters);
            sum->reset |= sample->reset;
            return;
        }
    }
    *IOP_PUSH(lane->samples) = *sample;
}

/* The agent's own name and clock count, which are those that the scheduler knows. */
static void take_reading(void *context, const struct iop_record *record) {
    struct read *read = context;
    struct iop_source *source = read->source;
    struct iop_reading reading = *record->reading;
    struct iop_sample sample;
    if (!reading.fs)
        return;
    reading.node = source->site->node;
    reading.time = read->time;
    reading.job = NULL;
    struct lane *lane = iop_lanes_get(&source->lanes, renamed(source->site, reading.fs),
                                      reading.side, sizeof *lane);
    lane->seen = true;
    read->readings++;
    if (iop_series_step(source->series, &reading, &sample) != IOP_STEP_SAMPLE)
        return;
    sample.fs = lane->key.fs;
    sample.interval = source->site->interval;
    gather(lane, &sample);
}

static void report(const struct iop_source *source, struct lane *lane,
                   enum iop_reporter_state state, const char *reason) {
    const struct iop_audience *audience = &source->site->audience;
    if (audience->begin)
        audience->begin(audience->out.context, source->reporter, &lane->key);
    IOP_EACH (sample, lane->samples)
        iop_emit(&audience->out, IOP_SAMPLE, sample);
    lane->samples.count = 0;
    iop_emit(&audience->out, IOP_PROGRESS,
             &(struct iop_progress){ source->reporter, lane->key.fs, lane->key.side, state,
                                     source->last_read, source->site->interval, reason });
}

static void report_all(const struct iop_source *source, enum iop_reporter_state state,
                       const char *reason) {
    IOP_EACH (item, source->lanes) {
        struct lane *lane = *item;
        if (lane->present)
            report(source, lane, state, reason);
    }
    source->site->audience.commit(source->site->audience.out.context);
}

void iop_source_fail(struct iop_source *source, const char *reason) {
    char *subject = iop_format("%s is down", source->producer->plugin.name);
    iop_trouble_report(&source->trouble, subject, reason);
    free(subject);
    if (source->lanes.count > 0)
        report_all(source, IOP_REPORTER_DOWN, reason);
}

void iop_source_leave(struct iop_source *source) {
    report_all(source, IOP_REPORTER_LEAVING, NULL);
}

/* Sets *first_problem if a line is bad. */
static void parse(struct read *read, struct iop_buffer *text, struct iop_error *first_problem) {
    const struct iop_source *source = read->source;
    const struct iop_producer_host host = { source->site->names, { take_reading, read } };
    void *self = iop_instance_create(&source->producer->plugin, source->site->config);
    struct iop_lines lines = { .text = *text };
    struct iop_line line;
    struct iop_error err;
    if (text->size == 0)
        iop_error_set(first_problem, "it gave nothing");
    *text = (struct iop_buffer){ 0 };
    for (int rc = 0; (rc = iop_lines_next(&lines, &line, &err)) != 0;)
        if ((rc < 0 || source->producer->parse(self, &host, &line, &err) != 0) &&
            !*first_problem->text)
            iop_error_set(first_problem, "line %" PRIu64 ": %s", lines.number, err.text);
    iop_lines_free(&lines);
    iop_instance_destroy(&source->producer->plugin, self);
}

void iop_source_take(struct iop_source *source, struct iop_buffer *text, iop_time time) {
    const char *name = source->producer->plugin.name;
    struct read read = { source, time, 0 };
    struct iop_error problem = { "" };
    parse(&read, text, &problem);
    if (*problem.text && read.readings == 0) {
        iop_source_fail(source, problem.text);
        return;
    }
    if (*problem.text)
        iop_trouble_report(&source->trouble, name, problem.text);
    else
        iop_trouble_clear(&source->trouble, name);

    source->last_read = time;
    IOP_EACH (item, source->lanes) {
        struct lane *lane = *item;
        if (lane->seen || lane->present) /* one that is no longer seen has been unmounted */
            report(source, lane, lane->seen ? IOP_REPORTER_UP : IOP_REPORTER_LEAVING, NULL);
        lane->present = lane->seen;
        lane->seen = false;
    }
    source->site->audience.commit(source->site->audience.out.context);
}

void iop_source_shift(struct iop_source *source, iop_time jump) {
    if (source->last_read == 0)
        return;
    source->last_read += jump;
    iop_series_shift(source->series, jump);
}

void iop_source_persist(struct iop_source *source, struct iop_state *state) {
    iop_state_i64(state, &source->last_read);
    iop_series_persist(source->series, state);
}
