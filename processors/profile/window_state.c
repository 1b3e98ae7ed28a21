#include "processors/profile/window_state.h"

/* Most of a packed window is its nodes, so what they have in common is saved as the difference from
 * the node before, which takes one byte. */
static void persist_node(struct iop_window_node *node, const struct iop_window_node *before,
                         struct iop_state *state) {
    uint64_t present = node->present ^ before->present;
    iop_time covered = node->covered - before->covered;
    iop_state_reals(state, (double *)node->rate, IOP_TRANSFER_FLOWS);
    iop_state_u32(state, &node->rates);
    iop_state_u32(state, &node->observers);
    iop_state_u32(state, &node->tracks);
    iop_state_require(state, node->tracks >> IOP_TRACKS == 0);
    iop_state_u64(state, &present);
    node->present = present ^ before->present;
    for (size_t total = 0; total <= IOP_NODE_META; total++)
        iop_state_u64(state, &node->total[total]);
    if (state->version < 4)
        return;
    iop_state_u64(state, &node->total[IOP_NODE_GETXATTR]);
    iop_state_u32(state, &node->number);
    iop_state_i64(state, &covered);
    node->covered = (iop_time)((uint64_t)covered + (uint64_t)before->covered);
}

static void persist_nodes(struct iop_window *window, struct iop_state *state) {
    static const struct iop_window_node none;
    IOP_STATE_LENGTH(state, window->nodes);
    for (uint32_t i = 0; i < window->nodes.count; i++) {
        struct iop_window_node *node = &window->nodes.item[i];
        if (state->loading) /* version 3 had all nodes, in order */
            node->number = i;
        persist_node(node, i > 0 && state->version >= 4 ? node - 1 : &none, state);
    }
}

void iop_rate_sum_persist(struct iop_rate_sums *sums, size_t which, struct iop_state *state) {
    struct iop_sum sum = { sums->high[which], sums->low[which] };
    uint32_t terms = (uint32_t)sums->terms[which];
    iop_state_sum(state, &sum);
    iop_state_u32(state, &terms);
    sums->high[which] = sum.high;
    sums->low[which] = sum.low;
    sums->terms[which] = terms;
}

/* Version 3 had neither of the last two flows. Nothing reads the rate of opens. */
static void persist_rates(struct iop_window *window, struct iop_state *state) {
    for (size_t flow = 0; flow < (state->version < 4 ? IOP_FLOW_METADATA : IOP_FLOWS); flow++)
        iop_rate_sum_persist(&window->sums[flow / 2], flow % 2, state);
    if (state->version < 4)
        window->sums[IOP_FLOW_METADATA / 2] = window->sums[IOP_FLOW_META / 2];
    for (size_t i = 0; i < IOP_TRAFFICS; i++) {
        iop_state_sum(state, &window->traffic_at_start.sum[i]);
        iop_state_sum(state, &window->traffic.sum[i]);
    }
    if (state->version < 4)
        iop_state_sum(state, &window->target_seconds); /* those at the start */
    iop_state_sum(state, &window->target_seconds);
    iop_state_i64(state, &window->interval);
    iop_rates_persist(&window->rates, &window->now.active, state);
}

static void persist_totals(struct iop_window *window, struct iop_state *state) {
    iop_state_counters(state, &window->totals);
    iop_flows_persist(window->unrounded, IOP_FLOWS, state);
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        struct iop_window_transfer *transfer = &window->transfer[d];
        iop_state_u64(state, &transfer->bytes_low);
        iop_state_u64(state, &transfer->bytes_high);
        iop_state_reals(state, &transfer->small_ops, 1);
        IOP_STATE_LENGTH(state, transfer->ops_by_size);
        IOP_EACH (ops, transfer->ops_by_size)
            iop_state_u64(state, ops);
    }
}

void iop_window_persist(struct iop_window *window, struct iop_state *state) {
    window->terms.has_timeline |= state->loading;
    iop_state_u64(state, &window->terms.threshold);
    iop_state_u64(state, &window->small);
    iop_state_i64(state, &window->start);
    iop_state_i64(state, &window->end);
    iop_state_i64(state, &window->clock);
    iop_state_bool(state, &window->opened);
    iop_state_bool(state, &window->final);
    iop_state_bool(state, &window->revised);
    iop_state_u64(state, &window->revision);
    iop_state_i64(state, &window->next_report);
    iop_state_u64(state, &window->terms.width);
    persist_nodes(window, state);
    iop_state_u64(state, &window->observed_nodes);
    persist_rates(window, state);
    persist_totals(window, state);
    if (state->loading && !state->failed)
        iop_state_require(state, iop_window_resume(window));
    if (state->version >= 4) {
        iop_state_bool(state, &window->published);
        iop_state_i64(state, &window->next_whole);
        iop_state_bool(state, &window->lacks_traffic);
        iop_state_u32(state, &window->doubts);
        iop_state_bool(state, &window->has_mean_sizes);
        iop_state_bool(state, &window->has_own_samples);
        iop_state_bool(state, &window->has_shares);
        iop_state_reals(state, &window->unrated_time, 1);
        return;
    }
    window->has_mean_sizes = true;
    for (size_t d = 0; d < IOP_DIRECTIONS; d++)
        if (window->transfer[d].bytes_low < window->transfer[d].bytes_high)
            window->doubts = IOP_DOUBT_EDGE_SAMPLES;
}

struct segments_owner {
    struct iop_window *window;
    struct iop_segment_pool *pool;
};

static void *persist_followers(void *context, void *item, struct iop_state *state) {
    const struct segments_owner *owner = context;
    struct iop_segment *first = item, **link = &first;
    do {
        struct iop_segment *segment = *link = iop_segment_persist(*link, owner->pool, state);
        link = &segment->follower;
        if (!iop_state_require(state, segment->node < owner->window->nodes.count))
            break;
        struct iop_window_node *node = &owner->window->nodes.item[segment->node];
        if (iop_state_has(state, node->last == segment))
            node->last = segment;
    } while (iop_state_has(state, *link != NULL));
    return first;
}

void iop_window_persist_segments(struct iop_window *window, struct iop_segment_pool *pool,
                                 struct iop_state *state) {
    iop_state_queue(state, &window->segments, persist_followers,
                    &(struct segments_owner){ window, pool });
}
