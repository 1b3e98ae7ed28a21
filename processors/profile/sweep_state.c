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

static struct iop_segment *persist_segment(struct iop_sweep *sweep, struct iop_segment *segment,
                                           struct iop_state *state) {
    segment = iop_segment_persist(segment, &sweep->pool, state);
    persist_owner(sweep, segment, state);
    return segment;
}

/* Exactly as it is, because the order of what happens at one instant follows from it. Version 1 had
 * one segment in each entry. */
static void persist_chain(struct iop_sweep *sweep, struct iop_heap_entry *entry,
                          struct iop_state *state) {
    struct iop_segment *last = entry->pointer = persist_segment(sweep, entry->pointer, state);
    if (state->version < 2)
        return;
    while (iop_state_has(state, last->next != NULL))
        last = last->next = persist_segment(sweep, last->next, state);
    struct iop_chain_end *latest = &sweep->events.latest[iop_event_kind(entry->key)];
    if (iop_state_has(state, latest->segment == last))
        *latest = (struct iop_chain_end){ entry->key, last };
}

static void persist_events(struct iop_sweep *sweep, struct iop_state *state) {
    IOP_STATE_LENGTH(state, sweep->events.heap);
    IOP_EACH (entry, sweep->events.heap) {
        iop_state_i64(state, &entry->key);
        if (!iop_state_require(state, iop_event_kind(entry->key) < IOP_EVENT_KINDS))
            entry->key = iop_event_key(0, IOP_WINDOW_OPENS);
        if (iop_event_has_segment(entry->key)) {
            persist_chain(sweep, entry, state);
        } else {
            iop_state_u64(state, &entry->index);
            iop_state_require(state, entry->index < sweep->windows.count);
        }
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
    IOP_EACH (entry, sweep->events.heap) {
        for (struct iop_segment *next = iop_event_chain(entry), *segment; (segment = next);) {
            next = segment->next;
            free(segment);
        }
    }
    IOP_EACH (window, sweep->windows)
        iop_window_destroy(*window);
    iop_segment_pool_free(&sweep->pool);
    free(sweep->events.heap.item);
    free(sweep->windows.item);
    free(sweep->closed.item);
    free(sweep->targets.item);
    iop_roster_free(&sweep->roster);
}
