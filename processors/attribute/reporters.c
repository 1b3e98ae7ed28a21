#include "processors/attribute/reporters.h"

#include "runtime/plugin/node_clocks.h"

/* A job feed is waited for three of its intervals, but no longer than this beyond `max_wait`. */
#define LONGEST_FOR_A_FEED (150 * IOP_SECOND)

/* After an outage, the first to be heard may be the one with the longest interval. */
static void wind_clock(struct iop_wait_limits *wait_limits, iop_time arrival, iop_time interval) {
    if (arrival <= wait_limits->last_arrival)
        return;
    if (wait_limits->pace.interval > 0)
        interval =
            IOP_MIN(interval, IOP_MAX(wait_limits->pace.interval, wait_limits->max_wait / 3));
    wait_limits->clock += IOP_MIN(arrival - wait_limits->last_arrival, interval);
    wait_limits->last_arrival = arrival;
}

static bool is_heard(const struct iop_reporter *reporter,
                     const struct iop_wait_limits *wait_limits) {
    return !reporter->gone && wait_limits->clock - reporter->heard <=
                                  IOP_MAX(wait_limits->max_wait, 3 * reporter->interval);
}

static bool has_own_pace(const struct iop_reporters *reporters) {
    return reporters->pace.interval > 0;
}

/* How far behind its peers a reporter may be, and for how long. */
static iop_time slack_of(const struct iop_reporters *reporters, const struct iop_reporter *reporter,
                         const struct iop_wait_limits *wait_limits) {
    return IOP_MAX(wait_limits->max_wait,
                   has_own_pace(reporters) ? 3 * reporters->pace.interval
                                           : IOP_MIN(3 * reporter->interval, LONGEST_FOR_A_FEED));
}

static bool is_near_peers(const struct iop_reporters *reporters,
                          const struct iop_reporter *reporter,
                          const struct iop_wait_limits *wait_limits) {
    const struct iop_pace *pace = has_own_pace(reporters) ? &reporters->pace : &wait_limits->pace;
    return pace->progress - reporter->progress <= slack_of(reporters, reporter, wait_limits);
}

/* A backlog shrinks, and the lag of a slow clock or a slow link does not. */
static void follow_lag(const struct iop_reporters *reporters, struct iop_reporter *reporter,
                       const struct iop_wait_limits *wait_limits, iop_time arrival) {
    iop_time lag = arrival - reporter->progress;
    bool has_gained = lag <= reporter->lag - wait_limits->max_wait / 2;
    if (has_gained || is_near_peers(reporters, reporter, wait_limits))
        reporter->kept_up = wait_limits->clock;
    if (has_gained || lag > reporter->lag)
        reporter->lag = lag;
}

struct iop_reporter *iop_reporters_hear(struct iop_reporters *reporters,
                                        struct iop_wait_limits *wait_limits,
                                        const struct iop_processor_host *host,
                                        const struct iop_progress *progress) {
    uint32_t number = iop_name_index_number(&reporters->name_index, progress->reporter);
    bool is_new = number == reporters->all.count;
    struct iop_reporter *reporter = &IOP_AT(reporters->all, number);
    bool is_wrong = !host->is_replay && (iop_is_ahead(progress->time, host->arrival) ||
                                         iop_has_gone_back(progress->time, reporter->progress));
    iop_time time = is_wrong ? host->arrival - progress->interval : progress->time;
    reporter->progress = IOP_MAX(reporter->progress, time);
    reporter->interval = progress->interval;
    reporter->gone = progress->state == IOP_REPORTER_LEAVING;
    if (!host->is_replay) {
        wind_clock(wait_limits, host->arrival, progress->interval);
        follow_lag(reporters, reporter, wait_limits, host->arrival);
    }
    if (is_new)
        reporter->kept_up = wait_limits->clock;
    /* A source that is down is waited for as long as one that says nothing. */
    if (progress->state != IOP_REPORTER_UP)
        return reporter;
    reporter->heard = wait_limits->clock;
    if (!reporter->queued) {
        reporter->queued = true;
        iop_heap_push(&reporters->waited_for,
                      (struct iop_heap_entry){ reporter->progress, .index = number });
    }
    return reporter;
}

/* The one that would be at `place` if they were sorted. It changes their order. */
static iop_time select_time(iop_time *times, size_t count, size_t place) {
    for (;;) {
        iop_time pivot = times[iop_hash(&count, sizeof count) % count];
        size_t below = 0, above = count;
        for (size_t i = 0; i < above;) {
            iop_time time = times[i];
            size_t other = time < pivot ? below++ : time > pivot ? --above : i;
            times[i] = times[other];
            times[other] = time;
            i += time <= pivot;
        }
        if (place >= below && place < above)
            return pivot;
        if (place < below) {
            count = below;
        } else {
            times += above;
            count -= above;
            place -= above;
        }
    }
}

/* Once in as many records as there are reporters, which keeps the cost per record low. Of two
 * reporters, the quicker one sets the pace. */
void iop_pace_measure(struct iop_pace *pace, const struct iop_reporters *const *sets, size_t count,
                      const struct iop_wait_limits *wait_limits) {
    IOP_VECTOR(iop_time) times = { 0 }, intervals = { 0 };
    for (size_t i = 0; i < count; i++) {
        IOP_EACH (reporter, sets[i]->all) {
            if (!is_heard(reporter, wait_limits))
                continue;
            *IOP_APPEND(times) = reporter->progress;
            *IOP_APPEND(intervals) = reporter->interval;
        }
    }
    pace->progress = times.count ? select_time(times.item, times.count, times.count / 2) : 0;
    if (intervals.count > 0)
        pace->interval = select_time(intervals.item, intervals.count, (intervals.count - 1) / 2);
    pace->until_count = times.count;
    free(times.item);
    free(intervals.item);
}

bool iop_reporters_outpace(const struct iop_reporters *reporters,
                           const struct iop_wait_limits *wait_limits, iop_time interval) {
    return has_own_pace(reporters) &&
           interval > IOP_MAX(wait_limits->max_wait, 3 * reporters->pace.interval);
}

/* Waiting for one that the windows have passed would only stall them. */
static bool is_waited_for(const struct iop_reporters *reporters,
                          const struct iop_reporter *reporter,
                          const struct iop_wait_limits *wait_limits, iop_time watermark) {
    iop_time slack = slack_of(reporters, reporter, wait_limits);
    if (!is_heard(reporter, wait_limits) ||
        wait_limits->pace.progress - reporter->progress >
            IOP_MAX(wait_limits->max_lag, 2 * reporter->interval) ||
        iop_reporters_outpace(reporters, wait_limits, reporter->interval))
        return false;
    return is_near_peers(reporters, reporter, wait_limits) ||
           (wait_limits->clock - reporter->kept_up <= slack &&
            reporter->progress >= watermark - slack);
}

iop_time iop_reporters_least(struct iop_reporters *reporters,
                             const struct iop_wait_limits *wait_limits, iop_time watermark) {
    struct iop_heap *queue = &reporters->waited_for;
    while (queue->count > 0) {
        struct iop_reporter *reporter = &reporters->all.item[queue->item[0].index];
        if (!is_waited_for(reporters, reporter, wait_limits, watermark)) {
            reporter->queued = false;
            iop_heap_pop(queue);
        } else if (queue->item[0].key < reporter->progress) {
            iop_heap_postpone(queue, reporter->progress);
        } else {
            return reporter->progress;
        }
    }
    return IOP_FOREVER;
}

void iop_reporters_persist(struct iop_reporters *reporters, struct iop_state *state) {
    IOP_STATE_NAME_INDEX(state, reporters->name_index, reporters->all);
    IOP_EACH (reporter, reporters->all) {
        iop_state_i64(state, &reporter->progress);
        iop_state_i64(state, &reporter->interval);
        iop_state_i64(state, &reporter->heard);
        iop_state_bool(state, &reporter->queued);
        iop_state_bool(state, &reporter->gone);
        if (state->version >= 2) {
            iop_state_i64(state, &reporter->kept_up);
            iop_state_i64(state, &reporter->lag);
            iop_state_i64(state, &reporter->first);
            iop_state_u64(state, &reporter->cluster);
        } else {
            reporter->kept_up = reporter->heard;
        }
    }
    if (state->version >= 2) {
        iop_state_i64(state, &reporters->pace.progress);
        iop_state_i64(state, &reporters->pace.interval);
        iop_state_u64(state, &reporters->pace.until_count);
    }
    IOP_STATE_LENGTH(state, reporters->waited_for);
    IOP_EACH (entry, reporters->waited_for) {
        iop_state_i64(state, &entry->key);
        iop_state_u64(state, &entry->index);
        iop_state_require(state, entry->index < reporters->all.count);
    }
}

void iop_reporters_free(struct iop_reporters *reporters) {
    free(reporters->all.item);
    iop_name_index_free(&reporters->name_index);
    free(reporters->waited_for.item);
}
