#include "runtime/live/collector.h"

#include "runtime/live/fetch.h"
#include "runtime/live/mailbox.h"
#include "runtime/live/sources.h"
#include "runtime/util/calendar.h"
#include "runtime/util/signals.h"

#include <sys/eventfd.h>

/* A tick that is at most this late keeps its round time, so that all nodes' samples line up. */
#define PUNCTUAL (IOP_SECOND / 10)
/* The wall clock was set if it moved by this much more, or less, than the time that passed. */
#define CLOCK_JUMP IOP_SECOND
#define LAST_READING_WITHIN IOP_SECOND

/* A source has at most one read under way. */
struct reader {
    struct iop_collector *collector;
    struct iop_chosen_source *chosen;
    struct iop_fetch *fetch;
    uv_timer_t deadline;
    iop_time time; /* of the reading under way */
    /* Of those that hooks want after it, or 0: one job's end, say, and the next one's start. */
    iop_time next[2];
    bool overdue;
    bool awaited; /* by a hook or the stop */
};

struct iop_collector {
    struct iop_agent_settings settings;
    struct iop_site site;
    struct iop_sources sources;
    struct reader *readers;
    uv_loop_t loop;
    uv_timer_t ticker;
    uv_poll_t signals;
    struct iop_doorbell *doorbell;
    const struct iop_name *hooks; /* the reporter of job events */
    iop_time next_tick;
    uint64_t ticks;
    iop_time latest;      /* no two readings have the same time */
    iop_time boot_moment; /* the wall clock less the uptime, which only setting the clock moves */
    bool stopping;
};

static uint64_t whole_milliseconds(iop_time duration) {
    return (uint64_t)(IOP_MAX(duration, 0) + 999) / 1000;
}

static bool has_room(const struct iop_collector *collector) {
    const struct iop_audience *audience = &collector->site.audience;
    return !audience->has_room || audience->has_room(audience->out.context);
}

static void after_readings(struct iop_collector *collector) {
    for (size_t i = 0; i < collector->sources.count; i++)
        if (collector->readers[i].awaited)
            return;
    iop_doorbell_answer(collector->doorbell);
    if (collector->stopping)
        uv_stop(&collector->loop);
}

static void report_overdue(const struct reader *reader) {
    struct iop_error reason;
    iop_error_set(&reason, "%s: no answer within %s", reader->chosen->where.path,
                  iop_duration_label(iop_seconds(reader->collector->settings.deadline)).text);
    if (has_room(reader->collector))
        iop_source_fail(&reader->chosen->source, reason.text);
}

static void deadline_passed(uv_timer_t *timer) {
    struct reader *reader = timer->data;
    reader->overdue = true;
    reader->awaited = false;
    reader->next[0] = reader->next[1] = 0;
    iop_fetch_interrupt(reader->fetch);
    report_overdue(reader);
    after_readings(reader->collector);
}

static void start_reading(struct reader *reader, iop_time time);

static void fetched(void *context, struct iop_buffer *text, const char *failure) {
    struct reader *reader = context;
    uv_timer_stop(&reader->deadline);
    reader->fetch = NULL;
    /* Nobody knows when a late answer was true, so it is dropped. */
    if (!reader->overdue && has_room(reader->collector)) {
        if (failure)
            iop_source_fail(&reader->chosen->source, failure);
        else
            iop_source_take(&reader->chosen->source, text, reader->time);
    }
    reader->overdue = false;
    iop_time next = reader->next[0];
    reader->next[0] = has_room(reader->collector) ? reader->next[1] : 0;
    reader->next[1] = 0;
    if (next)
        start_reading(reader, next);
    reader->awaited = reader->fetch != NULL;
    after_readings(reader->collector);
}

static void start_reading(struct reader *reader, iop_time time) {
    struct iop_collector *collector = reader->collector;
    if (reader->overdue)
        report_overdue(reader);
    if (reader->fetch || !has_room(collector))
        return;
    reader->time = time;
    reader->fetch = iop_fetch_start(&collector->loop, &reader->chosen->where, fetched, reader);
    uv_timer_start(&reader->deadline, deadline_passed,
                   whole_milliseconds(collector->settings.deadline), 0);
}

/* A source that is still busy misses the tick, or a slow one would never catch up. */
static void read_for_tick(struct iop_collector *collector, iop_time time) {
    for (size_t i = 0; i < collector->sources.count; i++)
        start_reading(&collector->readers[i], time);
}

/* For a hook or the stop, a source that is busy is read again afterwards. */
static void read_for_event(struct iop_collector *collector, iop_time time) {
    for (size_t i = 0; i < collector->sources.count; i++) {
        struct reader *reader = &collector->readers[i];
        if (reader->fetch && !reader->overdue)
            reader->next[reader->next[0] != 0] = time;
        start_reading(reader, time);
        reader->awaited = reader->fetch && !reader->overdue;
    }
    after_readings(collector);
}

/* The baselines move with the clock, so that the next samples have their true lengths. */
static iop_time read_clock(struct iop_collector *collector) {
    iop_time now = iop_wall_clock(), jump = now - iop_uptime() - collector->boot_moment;
    collector->boot_moment += jump;
    if (llabs(jump) < CLOCK_JUMP)
        return now;
    iop_say("the clock was set %s by %s", jump > 0 ? "forward" : "back",
            iop_duration_label(iop_seconds(llabs(jump))).text);
    collector->latest += jump;
    collector->next_tick = now;
    for (size_t i = 0; i < collector->sources.count; i++) {
        struct reader *reader = &collector->readers[i];
        iop_source_shift(&reader->chosen->source, jump);
        reader->time += jump;
        for (size_t j = 0; j < IOP_COUNT_OF(reader->next); j++)
            reader->next[j] += reader->next[j] ? jump : 0;
    }
    return now;
}

static iop_time stamp(struct iop_collector *collector, iop_time time) {
    collector->latest = IOP_MAX(time, collector->latest + 1);
    return collector->latest;
}

static void tell(struct iop_collector *collector, enum iop_record_type type, const void *body) {
    const struct iop_audience *audience = &collector->site.audience;
    if (audience->begin)
        audience->begin(audience->out.context, collector->hooks, &(struct iop_lane){ 0 });
    iop_emit(&audience->out, type, body);
    audience->commit(audience->out.context);
}

static void tell_feed_progress(struct iop_collector *collector, enum iop_reporter_state state) {
    if (collector->sources.is_feed && has_room(collector))
        tell(collector, IOP_PROGRESS,
             &(struct iop_progress){ .reporter = collector->hooks,
                                     .state = state,
                                     .time = collector->latest,
                                     .interval = collector->settings.interval });
}

/* The event and the extra reading get the same time, so the samples end exactly at it. */
static void take_event(void *context, const struct iop_record *record) {
    struct iop_collector *collector = context;
    struct iop_job job = *record->job;
    iop_time now = stamp(collector, read_clock(collector));
    job.start = job.start == IOP_RIGHT_NOW ? now : job.start;
    job.end = job.end == IOP_RIGHT_NOW ? now : job.end;
    if (job.partial)
        job.nodes = (struct iop_list){ &collector->site.node, 1 };
    collector->sources.is_feed |= !job.partial;
    tell(collector, IOP_JOB, &job);
    tell_feed_progress(collector, IOP_REPORTER_UP);
    read_for_event(collector, now);
}

static void tick(uv_timer_t *timer) {
    struct iop_collector *collector = timer->data;
    /* Twice, for a hook that came just as the agent was starting. */
    if (collector->ticks++ < 2 && collector->settings.state_dir)
        iop_mailbox_empty(collector->settings.state_dir, collector->site.names,
                          &(struct iop_output){ take_event, collector });
    iop_time interval = collector->settings.interval, now = read_clock(collector);
    if (now >= collector->next_tick) {
        bool punctual = now - collector->next_tick <= IOP_MIN(PUNCTUAL, interval / 2);
        /* Just after a job's extra reading, the sample would be too short for a sensible rate. */
        bool too_soon = now - collector->latest < IOP_MIN(interval / 10, IOP_SECOND);
        iop_time time = stamp(collector, punctual ? collector->next_tick : now);
        collector->next_tick = iop_round_down(now, interval) + interval;
        tell_feed_progress(collector, IOP_REPORTER_UP);
        if (!too_soon)
            read_for_tick(collector, time);
    }
    uv_update_time(timer->loop);
    uv_timer_start(timer, tick, whole_milliseconds(collector->next_tick - iop_wall_clock()), 0);
}

static void give_up_waiting(uv_timer_t *timer) {
    uv_stop(timer->loop);
}

static void take_signal(uv_poll_t *poll, int status, int events) {
    struct iop_collector *collector = poll->data;
    (void)status;
    (void)events;
    eventfd_read(iop_signals_fd(), &(eventfd_t){ 0 });
    if (iop_stop_requested() && !collector->stopping) {
        collector->stopping = true;
        uv_timer_start(&collector->ticker, give_up_waiting, whole_milliseconds(LAST_READING_WITHIN),
                       0);
        read_for_event(collector, stamp(collector, read_clock(collector)));
    } else if (!collector->stopping && iop_take_reload_request()) {
        uv_stop(&collector->loop);
    }
}

struct iop_collector *iop_collector_create(const struct iop_config *config,
                                           const struct iop_producer *const *producers,
                                           struct iop_names *names, struct iop_audience audience,
                                           struct iop_error *err) {
    struct iop_collector *collector = iop_alloc(sizeof *collector);
    struct iop_agent_settings *settings = &collector->settings;
    if (iop_agent_settings_read(config, settings, err) == 0) {
        collector->site = (struct iop_site){ config,
                                             names,
                                             iop_intern_text(names, settings->node),
                                             settings->rename,
                                             settings->interval,
                                             audience };
        if (iop_sources_choose(&collector->sources, &collector->site, producers, settings->root,
                               err) == 0)
            return collector;
    }
    iop_collector_destroy(collector);
    return NULL;
}

static void start(struct iop_collector *collector) {
    uv_loop_t *loop = &collector->loop;
    struct iop_error err;
    char *hooks = iop_format("%.200s/notify", collector->settings.node);
    iop_time now = iop_wall_clock();
    collector->hooks = iop_intern_text(collector->site.names, hooks);
    free(hooks);
    uv_loop_init(loop);
    collector->readers = iop_alloc(collector->sources.count * sizeof *collector->readers);
    for (size_t i = 0; i < collector->sources.count; i++) {
        struct reader *reader = &collector->readers[i];
        struct iop_source *source = &collector->sources.item[i].source;
        *reader = (struct reader){ .collector = collector, .chosen = &collector->sources.item[i] };
        uv_timer_init(loop, &reader->deadline);
        reader->deadline.data = reader;
        if (source->last_read >= now) /* the clock was set back while no agent ran */
            iop_source_shift(source, now - collector->settings.interval - source->last_read);
    }
    collector->doorbell = iop_doorbell_open(
        loop, iop_agent_address(collector->site.config, &collector->settings),
        collector->site.names, (struct iop_output){ take_event, collector }, &err);
    if (!collector->doorbell)
        iop_say("%s; job hooks will not be heard", err.text);
    collector->boot_moment = now - iop_uptime();
    collector->next_tick = now;
    uv_timer_init(loop, &collector->ticker);
    uv_poll_init(loop, &collector->signals, iop_signals_fd());
    collector->ticker.data = collector->signals.data = collector;
    uv_poll_start(&collector->signals, UV_READABLE, take_signal);
    uv_timer_start(&collector->ticker, tick, 0, 0);
}

bool iop_collector_run(struct iop_collector *collector) {
    if (!collector->readers)
        start(collector);
    uv_run(&collector->loop, UV_RUN_DEFAULT);
    if (!collector->stopping)
        return true;
    IOP_EACH (chosen, collector->sources)
        iop_source_leave(&chosen->source);
    tell_feed_progress(collector, IOP_REPORTER_UP);
    tell_feed_progress(collector, IOP_REPORTER_LEAVING);
    return false;
}

static void close_loop(struct iop_collector *collector) {
    for (size_t i = 0; i < collector->sources.count; i++) {
        if (collector->readers[i].fetch)
            iop_fetch_abandon(collector->readers[i].fetch);
        uv_close((uv_handle_t *)&collector->readers[i].deadline, NULL);
    }
    iop_doorbell_close(collector->doorbell);
    uv_close((uv_handle_t *)&collector->ticker, NULL);
    uv_close((uv_handle_t *)&collector->signals, NULL);
    uv_run(&collector->loop, UV_RUN_DEFAULT);
    uv_loop_close(&collector->loop);
}

void iop_collector_destroy(struct iop_collector *collector) {
    if (!collector)
        return;
    if (collector->readers)
        close_loop(collector);
    iop_sources_free(&collector->sources);
    free(collector->readers);
    free(collector);
}

void iop_collector_persist(struct iop_collector *collector, struct iop_state *state) {
    iop_sources_persist(&collector->sources, state);
}
