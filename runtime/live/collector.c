#include "runtime/live/collector.h"

#include "runtime/live/mailbox.h"
#include "runtime/live/poller.h"

#include "runtime/util/calendar.h"
#include "runtime/util/signals.h"
#include "runtime/util/watchdog.h"

#include <sys/eventfd.h>

/* A tick that is at most this late keeps its round time, so that all nodes' samples line up. */
#define PUNCTUAL (IOP_SECOND / 10)
/* The wall clock was set if it moved by this much more, or less, than the time that passed. */
#define CLOCK_JUMP IOP_SECOND
#define LAST_READING_WITHIN IOP_SECOND

struct iop_collector {
    struct iop_agent_settings settings;
    struct iop_site site;
    struct iop_sources sources;
    IOP_VECTOR(struct iop_poller) pollers;
    bool has_started, stands_aside;
    uv_loop_t loop;
    uv_timer_t ticker, feeder;
    uv_poll_t signals;
    struct iop_doorbell *doorbell;
    const struct iop_name *hooks; /* the reporter of job events */
    iop_time next_tick;
    uint64_t ticks;
    iop_time latest;      /* no two readings have the same time */
    iop_time boot_moment; /* the wall clock less the uptime, which only setting the clock moves */
    bool stopping;
};

static void after_readings(void *context) {
    struct iop_collector *collector = context;
    IOP_EACH (poller, collector->pollers)
        if (poller->awaited)
            return;
    iop_doorbell_answer(collector->doorbell);
    if (collector->stopping)
        uv_stop(&collector->loop);
}

/* A hook wants the sources that its job's bounds matter to; the stop, all that each tick reads. */
static void read_for_event(struct iop_collector *collector, iop_time time) {
    IOP_EACH (poller, collector->pollers)
        if (collector->stopping ? poller->due == 0 : poller->source->producer->live.at_boundaries)
            iop_poller_insist(poller, time);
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
    IOP_EACH (poller, collector->pollers)
        iop_poller_shift(poller, jump);
    return now;
}

static iop_time stamp(struct iop_collector *collector, iop_time time) {
    collector->latest = IOP_MAX(time, collector->latest + 1);
    return collector->latest;
}

static void tell(struct iop_collector *collector, enum iop_record_type type, const void *body) {
    const struct iop_audience *audience = &collector->site.audience;
    iop_audience_tell(audience, collector->hooks, &(struct iop_lane){ 0 }, type, body);
    audience->commit(audience->out.context);
}

static void tell_feed_progress(struct iop_collector *collector, enum iop_reporter_state state) {
    if (collector->sources.is_feed && iop_audience_has_room(&collector->site.audience))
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
    job.nodes = iop_serving_nodes(collector->site.nodes, job.nodes);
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
        IOP_EACH (poller, collector->pollers)
            if (!too_soon || !poller->source->producer->live.at_boundaries)
                iop_poller_tick(poller, time);
    }
    uv_update_time(timer->loop);
    uv_timer_start(timer, tick, iop_whole_milliseconds(collector->next_tick - iop_wall_clock()), 0);
}

static void feed_watchdog(uv_timer_t *timer) {
    (void)timer;
    iop_watchdog_feed();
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
        uv_timer_start(&collector->ticker, give_up_waiting,
                       iop_whole_milliseconds(LAST_READING_WITHIN), 0);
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
    if (iop_agent_settings_read(config, settings, err) == 0 &&
        iop_site_init(&collector->site, config, settings, names, audience, err) == 0 &&
        iop_sources_choose(&collector->sources, &collector->site, producers, err) == 0)
        return collector;
    iop_collector_destroy(collector);
    return NULL;
}

void iop_collector_stand_aside(struct iop_collector *collector) {
    collector->stands_aside = true;
    collector->settings.state_dir = NULL;
}

static void start(struct iop_collector *collector) {
    uv_loop_t *loop = &collector->loop;
    struct iop_error err;
    char *hooks = iop_format("%.200s/notify", collector->settings.node);
    iop_time now = iop_wall_clock();
    collector->hooks = iop_intern_text(collector->site.names, hooks);
    free(hooks);
    uv_loop_init(loop);
    collector->has_started = true;
    IOP_EXTEND(collector->pollers, collector->sources.count);
    for (size_t i = 0; i < collector->sources.count; i++) {
        struct iop_source *source = &collector->sources.item[i];
        collector->pollers.item[i] =
            (struct iop_poller){ source, after_readings, .context = collector };
        iop_poller_start(&collector->pollers.item[i], loop);
        if (source->last_read >= now) /* the clock was set back while no agent ran */
            iop_source_shift(source, now - collector->settings.interval - source->last_read);
    }
    if (!collector->stands_aside)
        collector->doorbell = iop_doorbell_open(
            loop, iop_agent_address(collector->site.config, &collector->settings),
            collector->site.names, (struct iop_output){ take_event, collector }, &err);
    if (!collector->doorbell && !collector->stands_aside)
        iop_say("%s; job hooks will not be heard", err.text);
    collector->boot_moment = now - iop_uptime();
    collector->next_tick = now;
    uv_timer_init(loop, &collector->ticker);
    uv_poll_init(loop, &collector->signals, iop_signals_fd());
    collector->ticker.data = collector->signals.data = collector;
    uv_poll_start(&collector->signals, UV_READABLE, take_signal);
    uv_timer_start(&collector->ticker, tick, 0, 0);
    /* A timer of its own, because a tick may be an hour away. */
    uv_timer_init(loop, &collector->feeder);
    uv_timer_start(&collector->feeder, feed_watchdog, 0,
                   iop_whole_milliseconds(iop_watchdog_start()));
}

bool iop_collector_run(struct iop_collector *collector) {
    if (!collector->has_started)
        start(collector);
    uv_run(&collector->loop, UV_RUN_DEFAULT);
    if (!collector->stopping)
        return true;
    IOP_EACH (source, collector->sources)
        iop_source_leave(source);
    tell_feed_progress(collector, IOP_REPORTER_UP);
    tell_feed_progress(collector, IOP_REPORTER_LEAVING);
    return false;
}

static void close_loop(struct iop_collector *collector) {
    IOP_EACH (poller, collector->pollers)
        iop_poller_close(poller);
    iop_doorbell_close(collector->doorbell);
    uv_close((uv_handle_t *)&collector->ticker, NULL);
    uv_close((uv_handle_t *)&collector->feeder, NULL);
    uv_close((uv_handle_t *)&collector->signals, NULL);
    uv_run(&collector->loop, UV_RUN_DEFAULT);
    uv_loop_close(&collector->loop);
}

void iop_collector_destroy(struct iop_collector *collector) {
    if (!collector)
        return;
    if (collector->has_started)
        close_loop(collector);
    iop_sources_free(&collector->sources);
    iop_node_names_destroy(collector->site.nodes);
    free(collector->pollers.item);
    free(collector);
}

struct iop_sources *iop_collector_sources(struct iop_collector *collector) {
    return &collector->sources;
}
