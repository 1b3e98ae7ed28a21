/* Saves, loads and frees a sweep. */
#include "processors/profile/sweep.h"

static void persist_windows(struct iop_sweep *sweep, struct iop_state *state) {
    IOP_STATE_LENGTH(state, sweep->windows);
    for (uint32_t slot = 0; slot < sweep->windows.count; slot++) {
        struct iop_window **window = &sweep->windows.item[slot];
        if (!iop_state_has(state, *window != NULL))
            continue;
        if (!*window)
            *window = iop_alloc(sizeof **window);
        (*window)->slot = slot;
        (*window)->is_server = sweep->key.side == IOP_SERVER;
        iop_window_persist(*window, state);
    }
    IOP_STATE_LENGTH(state, sweep->closed);
    IOP_EACH (slot, sweep->closed) {
        iop_state_u32(state, slot);
        iop_state_require(state, *slot < sweep->windows.count);
    }
}

static void persist_owner(struct iop_sweep *sweep, struct iop_segment *segment,
                          struct iop_state *state) {
    if (!iop_state_has(state, segment->window != NULL))
        return;
    uint32_t slot = segment->window ? segment->window->slot : 0;
    iop_state_u32(state, &slot);
    struct iop_window *window = slot < sweep->windows.count ? sweep->windows.item[slot] : NULL;
    if (!iop_state_require(state, window && segment->node < window->nodes.count))
        return;
    struct iop_window_node *node = &window->nodes.item[segment->node];
    if (iop_state_has(state, node->idle == segment))
        node->idle = segment;
    segment->window = window;
    window->queued += state->loading;
}

static void *persist_segment(void *context, void *item, struct iop_state *state) {
    struct iop_sweep *sweep = context;
    struct iop_segment *segment = iop_segment_persist(item, &sweep->pool, state);
    persist_owner(sweep, segment, state);
    return segment;
}

static void persist_events(struct iop_sweep *sweep, struct iop_state *state) {
    iop_state_queue(state, &sweep->segments, persist_segment, sweep);
    IOP_STATE_LENGTH(state, sweep->borders);
    IOP_EACH (entry, sweep->borders) {
        iop_state_i64(state, &entry->key);
        iop_state_u64(state, &entry->index);
        iop_state_require(state, entry->index < sweep->windows.count);
    }
}

static void persist_targets(struct iop_sweep *sweep, struct iop_state *state) {
    IOP_STATE_ROSTER(state, sweep->roster, sweep->targets);
    IOP_EACH (target, sweep->targets) {
        iop_state_u32(state, &target->observers);
        iop_state_bool(state, &target->counted);
    }
    iop_state_u64(state, &sweep->data_targets);
    iop_state_i64(state, &sweep->interval);
}

void iop_sweep_persist(void *lane, struct iop_state *state) {
    struct iop_sweep *sweep = lane;
    persist_windows(sweep, state);
    persist_events(sweep, state);
    persist_targets(sweep, state);
    iop_state_i64(state, &sweep->swept);
    iop_state_i64(state, &sweep->latest);
    iop_state_i64(state, &sweep->last_mark);
    iop_state_i64(state, &sweep->clock);
    for (size_t i = 0; i < IOP_TRAFFICS; i++) {
        iop_state_sum(state, &sweep->traffic.sum[i]);
        iop_state_rate_sum(state, &sweep->traffic_rate[i]);
    }
}

void iop_sweep_free(void *lane) {
    struct iop_sweep *sweep = lane;
    IOP_EACH_QUEUED (segment, sweep->segments)
        free(segment);
    IOP_EACH (window, sweep->windows)
        iop_window_destroy(*window);
    iop_segment_pool_free(&sweep->pool);
    free(sweep->segments.runs.item);
    free(sweep->borders.item);
    free(sweep->windows.item);
    free(sweep->closed.item);
    free(sweep->targets.item);
    iop_roster_free(&sweep->roster);
}
