#include "processors/attribute/reporters.h"

#include "processors/attribute/clocks.h"

static void wind_clock(struct iop_patience *patience, iop_time arrival, iop_time interval) {
    if (arrival <= patience->last_arrival)
        return;
    patience->clock += IOP_MIN(arrival - patience->last_arrival, interval);
    patience->last_arrival = arrival;
}

void iop_reporters_hear(struct iop_reporters *reporters, struct iop_patience *patience,
                        const struct iop_processor_host *host,
                        const struct iop_progress *progress) {
    uint32_t number = iop_roster_number(&reporters->roster, progress->reporter);
    struct iop_reporter *reporter = &IOP_AT(reporters->all, number);
    bool is_wrong = iop_is_ahead(host, progress->time) ||
                    iop_has_gone_back(host, progress->time, reporter->progress);
    iop_time time = is_wrong ? host->arrival - progress->interval : progress->time;
    if (!host->is_replay)
        wind_clock(patience, host->arrival, progress->interval);
    reporter->progress = IOP_MAX(reporter->progress, time);
    reporter->interval = progress->interval;
    reporter->gone = progress->state == IOP_REPORTER_LEAVING;
    /* A source that is down is waited for as long as one that says nothing. */
    if (progress->state != IOP_REPORTER_UP)
        return;
    reporter->heard = patience->clock;
    if (!reporter->queued) {
        reporter->queued = true;
        iop_heap_push(&reporters->waited_for,
                      (struct iop_heap_entry){ reporter->progress, .index = number });
    }
}

bool iop_reporter_is_heard(const struct iop_reporter *reporter,
                           const struct iop_patience *patience) {
    return !reporter->gone &&
           patience->clock - reporter->heard <= IOP_MAX(patience->max_wait, 3 * reporter->interval);
}

iop_time iop_reporters_least(struct iop_reporters *reporters, const struct iop_patience *patience) {
    struct iop_heap *queue = &reporters->waited_for;
    while (queue->count > 0) {
        struct iop_reporter *reporter = &reporters->all.item[queue->item[0].index];
        if (!iop_reporter_is_heard(reporter, patience) ||
            patience->median - reporter->progress > patience->max_lag) {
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
