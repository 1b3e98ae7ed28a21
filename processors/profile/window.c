#include "processors/profile/window.h"

void iop_window_set_width(struct iop_window *window, uint64_t width) {
    if (width > window->width)
        iop_bins_add_idle_node(&window->bins);
    window->width = width;
}

void iop_window_note_interval(struct iop_window *window, iop_time interval) {
    if (interval > window->interval) {
        window->interval = interval;
        iop_bins_widen(&window->bins, interval);
    }
}

/* Servers report idle jobs by saying nothing, so there a target counts whenever it is heard. */
static double observed_nodes(const struct iop_window *window, iop_time duration,
                             const struct iop_traffic *traffic) {
    if (!window->is_server)
        return (double)window->observed_nodes;
    return iop_sum_since(traffic->sum[IOP_TRAFFIC_TARGETS],
                         window->traffic.sum[IOP_TRAFFIC_TARGETS]) *
           1e6 / (double)duration;
}

static void extend_timeline(struct iop_window *window, iop_time time, uint32_t busy,
                            double observed) {
    size_t track = IOP_TRACK(IOP_LEVEL_CHOSEN, IOP_EITHER);
    struct iop_bin level;
    for (size_t flow = 0; flow < IOP_COUNT_OF(window->rate); flow++)
        level.value[flow] = iop_sum_value(window->rate[flow].sum);
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        const struct iop_extremes *extremes = &window->transfer[d].extremes;
        level.value[IOP_BIN_LEAST + d] = iop_extremes_least(extremes, window->width);
        level.value[IOP_BIN_HIGHEST + d] = iop_extremes_highest(extremes);
    }
    level.value[IOP_BIN_ACTIVE] = busy & IOP_BIT(track) ? window->tracks.active[track] : 0;
    level.value[IOP_BIN_OBSERVED] = observed;
    iop_bins_add(&window->bins, window->clock - window->start, time - window->start, &level);
}

void iop_window_advance(struct iop_window *window, iop_time time,
                        const struct iop_traffic *traffic) {
    iop_time duration = time - window->clock;
    if (duration <= 0)
        return;
    double rate[IOP_TRANSFER_FLOWS], observed = observed_nodes(window, duration, traffic);
    for (size_t flow = 0; flow < IOP_TRANSFER_FLOWS; flow++) {
        rate[flow] = iop_sum_value(window->rate[flow].sum);
        window->peak[flow] = IOP_MAX(window->peak[flow], rate[flow]);
    }
    /* Striping thins a job's rate out over the targets, so on servers their sum decides. */
    uint32_t busy = window->is_server ? iop_tracks_above(rate, (double)window->threshold, 1)
                                      : window->tracks.any_active;
    iop_tracks_advance(&window->tracks, busy, duration, rate);
    window->observed_time += observed * (double)duration;
    if (window->has_timeline)
        extend_timeline(window, time, busy, observed);
    window->traffic = *traffic;
    window->clock = time;
}

static void apply_rates(struct iop_window *window, const struct iop_segment *segment, int sign) {
    struct iop_window_node *node = &window->nodes.item[segment->node];
    node->rates += (uint32_t)sign;
    size_t flows = window->has_timeline ? IOP_COUNT_OF(window->rate) : IOP_TRANSFER_FLOWS;
    for (size_t flow = 0; flow < flows; flow++) {
        if (segment->amount[flow] == 0 && (flow >= IOP_TRANSFER_FLOWS || node->rate[flow] == 0))
            continue;
        double rate = iop_segment_rate(segment, flow);
        iop_rate_sum_change(&window->rate[flow], rate, sign);
        if (flow < IOP_TRANSFER_FLOWS)
            node->rate[flow] = node->rates ? node->rate[flow] + sign * rate : 0;
        if (flow < IOP_FLOW_OPS && window->has_timeline)
            iop_extremes_set(&window->transfer[flow].extremes, segment->node, node->rate[flow]);
    }
    double spread = window->is_server ? (double)IOP_MAX(window->width, 1) : 1;
    uint32_t tracks =
        node->rates ? iop_tracks_above(node->rate, (double)window->threshold, spread) : 0;
    iop_tracks_change(&window->tracks, node->tracks, tracks);
    node->tracks = tracks;
}

void iop_window_apply(struct iop_window *window, const struct iop_segment *segment, int sign) {
    struct iop_window_node *node = &window->nodes.item[segment->node];
    node->present |= segment->present;
    if (segment->observed) {
        iop_window_note_interval(window, segment->interval);
        window->observed_nodes -= node->observers > 0;
        node->observers += (uint32_t)sign;
        window->observed_nodes += node->observers > 0;
    }
    if (segment->divisor > 0)
        apply_rates(window, segment, sign);
}

/* Returns whether the source has a histogram for this direction. */
static bool settle_sizes(struct iop_window *window, const struct iop_segment *segment,
                         size_t direction) {
    struct iop_window_transfer *transfer = &window->transfer[direction];
    const uint64_t *ops = segment->value + iop_bit_count(segment->nonzero);
    bool has_own = false;
    IOP_EACH_BIT (i, segment->sizes) {
        size_t bucket = i % IOP_SIZE_BUCKETS;
        if (i / IOP_SIZE_BUCKETS == direction) {
            IOP_AT(transfer->ops_by_size, bucket) += *ops;
            transfer->small_ops += IOP_BIT(bucket) <= window->small ? (double)*ops : 0;
            has_own = true;
        }
        ops++;
    }
    return has_own;
}

static void settle_transfer(struct iop_window *window, const struct iop_segment *segment,
                            size_t direction, uint64_t own_ops) {
    struct iop_window_transfer *transfer = &window->transfer[direction];
    uint64_t bytes = segment->amount[IOP_FLOW_BYTES + direction];
    uint64_t ops = segment->amount[IOP_FLOW_OPS + direction];
    transfer->bytes_high += bytes;
    transfer->bytes_low += segment->doubts & IOP_DOUBTS_OF_OWNER ? 0 : bytes;
    window->doubts |= bytes ? segment->doubts : 0;
    if ((segment->sizes && settle_sizes(window, segment, direction)) || ops == 0)
        return;
    uint64_t size = bytes / ops + (bytes % ops != 0);
    size_t bucket = size <= 1 ? 0 : (size_t)(64 - __builtin_clzll(size - 1));
    IOP_AT(transfer->ops_by_size, bucket) += own_ops;
    if (size <= window->small)
        transfer->small_ops += (double)ops * segment->fraction;
}

void iop_window_settle(struct iop_window *window, const struct iop_segment *segment) {
    struct iop_window_node *node = &window->nodes.item[segment->node];
    uint64_t own_ops[IOP_DIRECTIONS] = { 0, 0 };
    const uint64_t *value = segment->value;
    node->present |= segment->present;
    window->totals.present |= segment->present;
    IOP_EACH_BIT (i, segment->nonzero) {
        window->totals.value[i] += *value;
        if (i < IOP_COUNT_OF(node->total))
            node->total[i] += *value;
        else if (IOP_BIT(i) & IOP_META_COUNTERS)
            node->meta_ops += *value;
        if (i == IOP_READ_OPS || i == IOP_WRITE_OPS)
            own_ops[i - IOP_READ_OPS] = *value;
        value++;
    }
    for (size_t flow = 0; flow < IOP_FLOWS; flow++)
        window->unrounded[flow] += (double)(int64_t)segment->amount[flow] * segment->fraction;
    for (size_t d = 0; d < IOP_DIRECTIONS; d++)
        settle_transfer(window, segment, d, own_ops[d]);
}

static void persist_nodes(struct iop_window *window, struct iop_state *state) {
    IOP_STATE_LENGTH(state, window->nodes);
    for (size_t i = 0; i < window->nodes.count; i++) {
        struct iop_window_node *node = &window->nodes.item[i];
        iop_state_reals(state, node->rate, IOP_TRANSFER_FLOWS);
        iop_state_u32(state, &node->rates);
        iop_state_u32(state, &node->observers);
        iop_state_u32(state, &node->tracks);
        iop_state_u64(state, &node->present);
        for (size_t counter = 0; counter < IOP_COUNT_OF(node->total); counter++)
            iop_state_u64(state, &node->total[counter]);
        iop_state_u64(state, &node->meta_ops);
        for (size_t d = 0; d < IOP_DIRECTIONS && state->loading; d++)
            if (node->rate[d] > 0)
                iop_extremes_set(&window->transfer[d].extremes, i, node->rate[d]);
    }
}

static void persist_totals(struct iop_window *window, struct iop_state *state) {
    iop_state_counters(state, &window->totals);
    iop_state_reals(state, window->unrounded, IOP_FLOWS);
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
    window->has_timeline |= state->loading;
    iop_state_u64(state, &window->threshold);
    iop_state_u64(state, &window->small);
    iop_state_i64(state, &window->start);
    iop_state_i64(state, &window->end);
    iop_state_i64(state, &window->clock);
    iop_state_bool(state, &window->opened);
    iop_state_bool(state, &window->final);
    iop_state_bool(state, &window->revised);
    iop_state_u64(state, &window->revision);
    iop_state_i64(state, &window->next_report);
    iop_state_u64(state, &window->width);
    persist_nodes(window, state);
    iop_state_u64(state, &window->observed_nodes);
    for (size_t flow = 0; flow < IOP_COUNT_OF(window->rate); flow++)
        iop_state_rate_sum(state, &window->rate[flow]);
    for (size_t i = 0; i < IOP_TRAFFICS; i++) {
        iop_state_sum(state, &window->traffic_at_start.sum[i]);
        iop_state_sum(state, &window->traffic.sum[i]);
    }
    iop_state_i64(state, &window->interval);
    iop_state_reals(state, &window->observed_time, 1);
    iop_state_reals(state, window->peak, IOP_TRANSFER_FLOWS);
    iop_tracks_persist(&window->tracks, state);
    iop_bins_persist(&window->bins, state);
    persist_totals(window, state);
    if (state->version >= 4) {
        iop_state_u32(state, &window->doubts);
        iop_state_reals(state, &window->unrated_time, 1);
        return;
    }
    for (size_t d = 0; d < IOP_DIRECTIONS; d++)
        if (window->transfer[d].bytes_low < window->transfer[d].bytes_high)
            window->doubts = IOP_DOUBT_EDGE_SAMPLES;
}

void iop_window_destroy(struct iop_window *window) {
    if (!window)
        return;
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        free(window->transfer[d].ops_by_size.item);
        iop_extremes_free(&window->transfer[d].extremes);
    }
    iop_tracks_free(&window->tracks);
    free(window->bins.item);
    free(window->nodes.item);
    free(window);
}
