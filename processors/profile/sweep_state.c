#include "processors/profile/sweep_state.h"

/* A copy is a draft, which has no use for the windows that are finished. */
static void persist_windows(struct iop_sweep *sweep, struct iop_state *state) {
    size_t count = iop_state_count(state, sweep->windows.count);
    for (uint32_t i = 0; i < count; i++) {
        struct iop_window *window = state->loading ? NULL : sweep->windows.item[i];
        uint32_t slot = window ? window->slot : i;
        if (!iop_state_has(state, window && !(state->is_copy && window->final &&
                                              !iop_window_has_segments(window))))
            continue;
        if (state->version >= 4)
            iop_state_u32(state, &slot);
        if (!window && !iop_state_require(state, !iop_sweep_window(sweep, slot)))
            return;
        window = window ? window : iop_sweep_add_window(sweep, slot);
        iop_window_persist(window, state);
        if (state->version >= 4)
            iop_window_persist_segments(window, &sweep->context.pool, state);
    }
    IOP_STATE_LENGTH(state, sweep->closed);
    IOP_EACH (slot, sweep->closed)
        iop_state_u32(state, slot);
}

struct old_segment {
    struct iop_link link;
    struct iop_segment *segment;
    struct iop_window *window; /* NULL if it is no job's */
    bool is_traffic;
};

static void load_old_amounts(struct iop_flows *flows, struct iop_state *state) {
    for (size_t i = 0; i < IOP_FLOWS; i++) {
        uint64_t amount = 0;
        if (i == IOP_FLOW_METADATA) {
            flows->amount[i] = flows->amount[IOP_FLOW_META];
            continue;
        }
        iop_state_u64(state, &amount);
        flows->amount[i] = (double)amount;
        if (i < IOP_TRANSFER_FLOWS)
            flows->exact[i] = amount;
    }
}

static void *load_old_segment(void *context, void *item, struct iop_state *state) {
    struct iop_sweep *sweep = context;
    struct old_segment *old = iop_alloc(sizeof *old);
    struct iop_segment *segment = old->segment =
        iop_segment_persist(item, &sweep->context.pool, state);
    uint32_t slot = 0;
    segment->doubts = iop_state_has(state, false) ? 0 : IOP_DOUBT_EDGE_SAMPLES;
    iop_state_bool(state, &old->is_traffic);
    iop_state_bool(state, &segment->in_effect);
    load_old_amounts(&segment->flows, state);
    iop_state_u64(state, &segment->present);
    for (size_t i = 0; i < segment->values; i++)
        iop_state_u64(state, &segment->value[i]);
    if (!iop_state_has(state, false))
        return old;
    iop_state_u32(state, &slot);
    old->window = iop_sweep_window(sweep, slot);
    iop_state_require(state, old->window && segment->node < old->window->nodes.count);
    iop_state_bool(state, &segment->is_idle);
    return old;
}

static void adopt_old_segment(struct iop_sweep *sweep, const struct old_segment *old, int64_t key,
                              struct iop_state *state) {
    struct iop_segment *segment = old->segment;
    struct iop_targets *targets = &sweep->context.targets;
    if (old->is_traffic && segment->has_rate) {
        struct iop_traffic_span span =
            iop_traffic_span_of(segment->flows.amount, 0, (iop_time)segment->divisor);
        span.begin = segment->begin;
        span.end = segment->end;
        iop_traffic_note(&sweep->traffic, span);
    }
    if (old->is_traffic && segment->observed && sweep->key.side == IOP_SERVER &&
        iop_state_require(state, segment->node < targets->all.count))
        iop_targets_queue(targets,
                          (struct iop_target_span){ segment->begin, segment->end, segment->interval,
                                                    segment->node },
                          iop_event_ends(key));
    if (old->window && !state->failed)
        iop_queue_add(&old->window->segments, 0, &segment->link,
                      iop_event_ends(key) ? key
                                          : iop_event_key(iop_event_time(key), IOP_SEGMENT_BEGINS));
    else
        iop_segment_return(&sweep->context.pool, segment);
}

static void load_old_sweep(struct iop_sweep *sweep, struct iop_state *state) {
    struct iop_target_counts *counts = &sweep->context.targets.counts;
    struct iop_queue segments = { 0 };
    iop_state_queue(state, &segments, load_old_segment, sweep);
    /* The starts and ends of windows, which those know themselves. */
    for (size_t numbers = 2 * iop_state_count(state, 0); numbers > 0; numbers--)
        iop_state_i64(state, &(int64_t){ 0 });
    iop_targets_persist(&sweep->context.targets, state);
    iop_state_i64(state, &sweep->swept);
    iop_state_i64(state, &sweep->latest);
    iop_state_i64(state, &sweep->last_mark);
    iop_state_i64(state, &sweep->traffic.until);
    sweep->traffic.latest = counts->since = sweep->traffic.until;
    for (size_t i = 0; i <= IOP_TRAFFICS; i++) {
        iop_state_sum(state, i < IOP_TRAFFICS ? &sweep->traffic.totals.sum[i] : &counts->seconds);
        iop_rate_sum_persist(&(struct iop_rate_sums){ 0 }, 0, state);
    }
    while (iop_queue_first(&segments)) {
        int64_t key = iop_queue_least(&segments);
        struct old_segment *old = iop_queue_take(&segments, 0);
        adopt_old_segment(sweep, old, key, state);
        free(old);
    }
    free(segments.runs.item);
    iop_traffic_advance(&sweep->traffic, sweep->swept);
}

static void persist_sweep(struct iop_sweep *sweep, struct iop_state *state) {
    persist_windows(sweep, state);
    if (state->version < 4) {
        load_old_sweep(sweep, state);
        return;
    }
    iop_targets_persist(&sweep->context.targets, state);
    iop_traffic_persist(&sweep->traffic, state);
    iop_state_i64(state, &sweep->swept);
    iop_state_i64(state, &sweep->latest);
    iop_state_i64(state, &sweep->last_mark);
    iop_state_i64(state, &sweep->next_result);
    iop_state_bool(state, &sweep->has_every_run);
    iop_state_bool(state, &sweep->is_forgotten);
    iop_state_i64(state, &sweep->context.revisable);
    iop_late_persist(&sweep->late, state);
    if (!state->is_copy)
        iop_finished_persist(&sweep->finished, state);
}

void iop_sweep_persist(void *fs_side, struct iop_state *state) {
    struct iop_sweep *sweep = fs_side;
    persist_sweep(sweep, state);
    if (state->version < 4 || !iop_state_has(state, sweep->draft))
        return;
    if (!sweep->draft)
        sweep->draft = iop_alloc(sizeof *sweep);
    sweep->draft->key = sweep->key;
    persist_sweep(sweep->draft, state);
}
