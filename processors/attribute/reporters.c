#include "processors/attribute/reporters.h"

#include "runtime/plugin/clocks.h"

/* A job feed is waited for three of its intervals, but no longer than this beyond `max_wait`. */
#define LONGEST_FOR_A_FEED (150 * IOP_SECOND)

/* After an outage, the first to be heard may be the one with the longest interval. */
static void wind_clock(struct iop_patience *patience, iop_time arrival, iop_time interval) {
    if (arrival <= patience->last_arrival)
        return;
    if (patience->pace.interval > 0)
        interval = IOP_MIN(interval, IOP_MAX(patience->pace.interval, patience->max_wait / 3));
    patience->clock += IOP_MIN(arrival - patience->last_arrival, interval);
    patience->last_arrival = arrival;
}

static bool is_heard(const struct iop_reporter *reporter, const struct iop_patience *patience) {
    return !reporter->gone &&
           patience->clock - reporter->heard <= IOP_MAX(patience->max_wait, 3 * reporter->interval);
}

static bool has_own_pace(const struct iop_reporters *reporters) {
    return reporters->pace.interval > 0;
}

/* How far behind its peers a reporter may be, and for how long. */
static iop_time slack_of(const struct iop_reporters *reporters, const struct iop_reporter *reporter,
                         const struct iop_patience *patience) {
    return IOP_MAX(patience->max_wait, has_own_pace(reporters)
                                           ? 3 * reporters->pace.interval
                                           : IOP_MIN(3 * reporter->interval, LONGEST_FOR_A_FEED));
}

static bool is_near_peers(const struct iop_reporters *reporters,
                          const struct iop_reporter *reporter,
                          const struct iop_patience *patience) {
    const struct iop_pace *pace = has_own_pace(reporters) ? &reporters->pace : &patience->pace;
    return pace->progress - reporter->progress <= slack_of(reporters, reporter, patience);
}

/* A backlog shrinks, and the lag of a slow clock or a slow link does not. */
static void follow_lag(const struct iop_reporters *reporters, struct iop_reporter *reporter,
                       const struct iop_patience *patience, iop_time arrival) {
    iop_time lag = arrival - reporter->progress;
    bool has_gained = lag <= reporter->lag - patience->max_wait / 2;
    if (has_gained || is_near_peers(reporters, reporter, patience))
        reporter->kept_up = patience->clock;
    if (has_gained || lag > reporter->lag)
        reporter->lag = lag;
}

struct iop_reporter *iop_reporters_hear(struct iop_reporters *reporters,
                                        struct iop_patience *patience,
                                        const struct iop_processor_host *host,
                                        const struct iop_progress *progress) {
    uint32_t number = iop_roster_number(&reporters->roster, progress->reporter);
    bool is_new = number == reporters->all.count;
    struct iop_reporter *reporter = &IOP_AT(reporters->all, number);
    bool is_wrong = !host->is_replay && (iop_is_ahead(progress->time, host->arrival) ||
                                         iop_has_gone_back(progress->time, reporter->progress));
    iop_time time = is_wrong ? host->arrival - progress->interval : progress->time;
    reporter->progress = IOP_MAX(reporter->progress, time);
    reporter->interval = progress->interval;
    reporter->gone = progress->state == IOP_REPORTER_LEAVING;
    if (!host->is_replay) {
        wind_clock(patience, host->arrival, progress->interval);
        follow_lag(reporters, reporter, patience, host->arrival);
    }
    if (is_new)
        reporter->kept_up = patience->clock;
    /* A source that is down is waited for as long as one that says nothing. */
    if (progress->state != IOP_REPORTER_UP)
        return reporter;
    reporter->heard = patience->clock;
    if (!reporter->queued) {
        reporter->queued = true;
        iop_heap_push(&reporters->waited_for,
                      (struct iop_heap_entry){ reporter->progress, .index = number });
    }
    return reporter;
}

static int compare_times(const void *a, const void *b) {
    return IOP_COMPARE(*(const iop_time *)a, *(const iop_time *)b);
}

/* Once in as many records as there are reporters, which keeps the cost per record low. Of two
 * reporters, the quicker one sets the pace. */
void iop_pace_measure(struct iop_pace *pace, const struct iop_reporters *const *sets, size_t count,
                      const struct iop_patience *patience) {
    IOP_VECTOR(iop_time) times = { 0 }, intervals = { 0 };
    bool are_alike = true;
    for (size_t i = 0; i < count; i++) {
        IOP_EACH (reporter, sets[i]->all) {
            if (!is_heard(reporter, patience))
                continue;
            *IOP_PUSH(times) = reporter->progress;
            *IOP_PUSH(intervals) = reporter->interval;
            are_alike &= reporter->interval == intervals.item[0];
        }
    }
    IOP_SORT(times, compare_times);
    if (!are_alike)
        IOP_SORT(intervals, compare_times);
    pace->progress = times.count ? times.item[times.count / 2] : 0;
    pace->interval = intervals.count ? intervals.item[(intervals.count - 1) / 2] : pace->interval;
    pace->until_count = times.count;
    free(times.item);
    free(intervals.item);
}

bool iop_reporters_outpace(const struct iop_reporters *reporters,
                           const struct iop_patience *patience, iop_time interval) {
    return has_own_pace(reporters) &&
           interval > IOP_MAX(patience->max_wait, 3 * reporters->pace.interval);
}

/* Waiting for one that the windows have passed would only stall them. */
static bool is_waited_for(const struct iop_reporters *reporters,
                          const struct iop_reporter *reporter, const struct iop_patience *patience,
                          iop_time watermark) {
    iop_time slack = slack_of(reporters, reporter, patience);
    if (!is_heard(reporter, patience) ||
        patience->pace.progress - reporter->progress >
            IOP_MAX(patience->max_lag, 2 * reporter->interval) ||
        iop_reporters_outpace(reporters, patience, reporter->interval))
        return false;
    return is_near_peers(reporters, reporter, patience) ||
           (patience->clock - reporter->kept_up <= slack &&
            reporter->progress >= watermark - slack);
}

iop_time iop_reporters_least(struct iop_reporters *reporters, const struct iop_patience *patience,
                             iop_time watermark) {
    struct iop_heap *queue = &reporters->waited_for;
    while (queue->count > 0) {
        struct iop_reporter *reporter = &reporters->all.item[queue->item[0].index];
        if (!is_waited_for(reporters, reporter, patience, watermark)) {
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
    IOP_STATE_ROSTER(state, reporters->roster, reporters->all);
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
    iop_roster_free(&reporters->roster);
    free(reporters->waited_for.item);
}
