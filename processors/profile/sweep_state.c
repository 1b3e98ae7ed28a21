/* Saves, loads and frees a sweep. */
#include "processors/profile/sweep.h"

/* A copy is a draft, which has no use for the windows that are finished. */
static void persist_windows(struct iop_sweep *sweep, struct iop_state *state) {
    size_t count = iop_state_count(state, sweep->windows.count);
    for (uint32_t i = 0; i < count; i++) {
        struct iop_window *window = state->loading ? NULL : sweep->windows.item[i];
        uint32_t slot = window ? window->slot : i;
        if (!iop_state_has(state, window && !(state->is_copy && window->final && !window->queued)))
            continue;
        if (state->version >= 4)
            iop_state_u32(state, &slot);
        if (!window && !iop_state_require(state, !iop_sweep_window(sweep, slot)))
            return;
        iop_window_persist(window ? window : iop_sweep_add_window(sweep, slot), state);
    }
    IOP_STATE_LENGTH(state, sweep->closed);
    IOP_EACH (slot, sweep->closed)
        iop_state_u32(state, slot);
}

static void persist_owner(struct iop_sweep *sweep, struct iop_segment *segment,
                          struct iop_state *state) {
    if (!iop_state_has(state, segment->window != NULL))
        return;
    uint32_t slot = segment->window ? segment->window->slot : 0;
    iop_state_u32(state, &slot);
    struct iop_window *window = iop_sweep_window(sweep, slot);
    if (!iop_state_require(state, window && iop_window_node(window, segment->node)))
        return;
    struct iop_window_node *node = iop_window_node(window, segment->node);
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
    }
}

static void persist_targets(struct iop_sweep *sweep, struct iop_state *state) {
    IOP_STATE_NAME_INDEX(state, sweep->name_index, sweep->targets);
    IOP_EACH (target, sweep->targets) {
        iop_state_u32(state, &target->observers);
        iop_state_bool(state, &target->counted);
        if (state->version >= 4)
            iop_state_i64(state, &target->covered);
    }
    iop_state_u64(state, &sweep->data_targets);
    iop_state_i64(state, &sweep->interval);
}

static void persist_sweep(struct iop_sweep *sweep, struct iop_state *state) {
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
    if (state->version < 4)
        return;
    iop_state_bool(state, &sweep->has_every_run);
    iop_state_bool(state, &sweep->is_forgotten);
    iop_state_i64(state, &sweep->revisable);
    iop_late_persist(&sweep->late, state);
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

static void free_sweep(struct iop_sweep *sweep) {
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
    free(sweep->late.spans.item);
    iop_sparse_free(&sweep->window_by_slot);
    iop_name_index_free(&sweep->name_index);
}

void iop_sweep_drop_draft(struct iop_sweep *sweep) {
    if (sweep->draft)
        free_sweep(sweep->draft);
    free(sweep->draft);
    sweep->draft = NULL;
}

void iop_sweep_free(void *fs_side) {
    iop_sweep_drop_draft(fs_side);
    free_sweep(fs_side);
}
