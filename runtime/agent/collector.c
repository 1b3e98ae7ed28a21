#include "runtime/agent/collector.h"

#include "runtime/agent/poller.h"

#include "runtime/base/calendar.h"
#include "runtime/system/signals.h"
#include "runtime/system/watchdog.h"

#include <sys/eventfd.h>
#include <unistd.h>

/* A tick that is at most this late keeps its round time, so that all nodes' samples line up. */
#define PUNCTUAL (IOP_SECOND / 10)
/* The wall clock was set if it moved by this much more, or less, than the time that passed. */
#define CLOCK_JUMP IOP_SECOND
#define LAST_READING_WITHIN IOP_SECOND

/* While the spool has no room, events past so many are kept only in the hook backlog. */
enum { MOST_EVENTS_IN_MEMORY = 1000 };
enum { STORE_CHECK_MILLISECONDS = 1 };

struct iop_collector {
    struct iop_agent_settings settings;
    struct iop_agent_context agent;
    struct iop_sources sources;
    IOP_VECTOR(struct iop_poller) pollers;
    bool has_started;
    uv_loop_t loop;
    uv_timer_t ticker, feeder, answerer;
    uv_poll_t signals;
    const char *folder; /* NULL if it takes no events */
    struct iop_hook_socket *hook_socket, *abstract_hook_socket;
    bool owes_answer, has_event_waiting;
    uint64_t last_event, last_reading; /* as counts of commits */
    const struct iop_name *hooks;      /* the reporter of job events */
    iop_time next_tick;
    uint64_t ticks;
    iop_time latest;      /* no two readings have the same time */
    iop_time boot_moment; /* the wall clock less the uptime, which only setting the clock moves */
    bool stopping;
};

static struct iop_commits count_commits(const struct iop_collector *collector) {
    const struct iop_collector_output *output = &collector->agent.output;
    return output->count_commits ? output->count_commits(output->out.context)
                                 : (struct iop_commits){ 0 };
}

static void answer_once_stored(uv_timer_t *timer) {
    struct iop_collector *collector = timer->data;
    struct iop_commits commits = count_commits(collector);
    if (commits.stored < collector->last_reading &&
        iop_collector_output_has_room(&collector->agent.output)) {
        uv_timer_start(timer, answer_once_stored, STORE_CHECK_MILLISECONDS, 0);
        return;
    }
    iop_hook_socket_receive(collector->hook_socket, commits.stored >= collector->last_event);
    iop_hook_socket_receive(collector->abstract_hook_socket,
                            commits.stored >= collector->last_event);
}

static void after_readings(void *context) {
    struct iop_collector *collector = context;
    IOP_EACH (poller, collector->pollers)
        if (poller->awaited)
            return;
    if (collector->owes_answer) {
        collector->owes_answer = false;
        collector->last_reading = count_commits(collector).made;
        uv_timer_start(&collector->answerer, answer_once_stored, 0, 0);
    }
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
    iop_log("the clock was set %s by %s", jump > 0 ? "forward" : "back",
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
    const struct iop_collector_output *output = &collector->agent.output;
    iop_collector_output_tell(output, collector->hooks, &(struct iop_fs_side){ 0 }, type, body);
    output->commit(output->out.context);
}

static void tell_feed_progress(struct iop_collector *collector, enum iop_reporter_state state) {
    if (collector->sources.is_feed && iop_collector_output_has_room(&collector->agent.output))
        tell(collector, IOP_PROGRESS,
             &(struct iop_progress){ .reporter = collector->hooks,
                                     .state = state,
                                     .time = collector->latest,
                                     .interval = collector->settings.interval });
}

/* The event and the extra reading get the same time, so the samples end exactly at it. */
static bool take_event(void *context, struct iop_hook_event event) {
    struct iop_collector *collector = context;
    struct iop_taken_events *taken = &collector->sources.events;
    if (taken->count >= MOST_EVENTS_IN_MEMORY &&
        !iop_collector_output_has_room(&collector->agent.output))
        return false;
    iop_taken_events_add(taken, event.id);
    struct iop_job job = *event.job;
    iop_time now = stamp(collector, read_clock(collector));
    job.start = job.start == IOP_RIGHT_NOW ? now : job.start;
    job.end = job.end == IOP_RIGHT_NOW ? now : job.end;
    if (job.partial)
        job.nodes = (struct iop_list){ &collector->agent.node, 1 };
    job.nodes = iop_serving_nodes(collector->agent.nodes, job.nodes);
    collector->sources.is_feed |= !job.partial;
    tell(collector, IOP_JOB, &job);
    collector->last_event = count_commits(collector).made;
    tell_feed_progress(collector, IOP_REPORTER_UP);
    uv_timer_stop(&collector->answerer);
    collector->owes_answer = true;
    read_for_event(collector, now);
    return true;
}

/* An agent that was frozen may find an event in the hook backlog before it hears the hook's
 * call. */
static bool take_call(void *context, struct iop_hook_event event) {
    struct iop_collector *collector = context;
    if (event.id && iop_taken_events_have(&collector->sources.events, event.id)) {
        collector->owes_answer = true;
        after_readings(collector);
        return true;
    }
    collector->has_event_waiting = collector->has_event_waiting || !take_event(collector, event);
    if (collector->has_event_waiting)
        collector->ticks = 0;
    return !collector->has_event_waiting;
}

/* Twice at the start, for a hook that came just then. Likewise after a hook was told to wait.
 * Otherwise only a hook that was heard leaves anything. */
static void read_hook_backlog(struct iop_collector *collector) {
    struct iop_taken_events *taken = &collector->sources.events;
    if (collector->folder && (collector->ticks++ < 2 || taken->count > 0))
        collector->has_event_waiting =
            !iop_hook_backlog_read(collector->folder, collector->agent.names, taken,
                                   count_commits(collector).stored >= collector->last_event,
                                   (struct iop_event_taker){ take_event, collector });
}

static void tick(uv_timer_t *timer) {
    struct iop_collector *collector = timer->data;
    read_hook_backlog(collector);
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
                                           struct iop_names *names,
                                           struct iop_collector_output output,
                                           struct iop_error *err) {
    struct iop_collector *collector = iop_alloc(sizeof *collector);
    struct iop_agent_settings *settings = &collector->settings;
    if (iop_agent_settings_read(config, settings, err) == 0 &&
        iop_agent_context_init(&collector->agent, config, settings, names, output, err) == 0 &&
        iop_sources_choose(&collector->sources, &collector->agent, producers, err) == 0)
        return collector;
    iop_collector_destroy(collector);
    return NULL;
}

void iop_collector_use_folder(struct iop_collector *collector, const char *folder) {
    collector->folder = folder;
}

/* A hook that runs as another user cannot work out a default folder, so such an agent has a socket
 * with an abstract name too, unless another has taken that. */
static void listen_for_hooks(struct iop_collector *collector) {
    struct iop_hook_socket_address named =
        iop_agent_address(collector->agent.config, &collector->settings);
    struct iop_hook_socket_address address = { .folder = collector->folder };
    struct iop_event_taker taker = { take_call, collector };
    struct iop_error err;
    struct ucred other;
    /* After a reload, a program that is just being started may still hold our own old socket. */
    if (iop_hook_socket_listener(address, &other) == 0 && other.pid != getpid()) {
        iop_log("another program listens for job hooks in %s, so this one will not receive them",
                collector->folder);
        collector->folder = NULL;
        return;
    }
    collector->hook_socket =
        iop_hook_socket_open(&collector->loop, address, collector->agent.names, taker, &err);
    if (!collector->hook_socket)
        iop_log("%s; this agent will not receive job hooks", err.text);
    if (!named.folder)
        collector->abstract_hook_socket =
            iop_hook_socket_open(&collector->loop, named, collector->agent.names, taker, &err);
}

static void start(struct iop_collector *collector) {
    uv_loop_t *loop = &collector->loop;
    char *hooks = iop_format("%.200s/notify", collector->settings.node);
    iop_time now = iop_wall_clock();
    collector->hooks = iop_intern_text(collector->agent.names, hooks);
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
    if (collector->folder)
        listen_for_hooks(collector);
    collector->last_event = count_commits(collector).made;
    uv_timer_init(loop, &collector->answerer);
    collector->boot_moment = now - iop_uptime();
    collector->next_tick = now;
    uv_timer_init(loop, &collector->ticker);
    uv_poll_init(loop, &collector->signals, iop_signals_fd());
    collector->ticker.data = collector->answerer.data = collector->signals.data = collector;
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
    iop_hook_socket_close(collector->hook_socket);
    iop_hook_socket_close(collector->abstract_hook_socket);
    uv_close((uv_handle_t *)&collector->answerer, NULL);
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
    iop_node_names_destroy(collector->agent.nodes);
    free(collector->pollers.item);
    free(collector);
}

struct iop_sources *iop_collector_sources(struct iop_collector *collector) {
    return &collector->sources;
}
