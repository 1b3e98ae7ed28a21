#include "processors/profile/window.h"

#include "runtime/base/memory.h"
#include "runtime/base/units.h"
#include "schemas/records/metadata.h"

#include <math.h>

/* A binary tree in an array, with its root at 1. It holds only the rates above zero, so it need
 * not know how many nodes there are. */
struct iop_rate_range {
    double least, highest;
};

static const struct iop_rate_range empty = { INFINITY, 0 };

static struct iop_rate_range join(struct iop_rate_range a, struct iop_rate_range b) {
    return (struct iop_rate_range){ IOP_MIN(a.least, b.least), IOP_MAX(a.highest, b.highest) };
}

static void grow(struct iop_extremes *extremes, size_t node) {
    size_t leaves = 1;
    while (leaves <= node)
        leaves *= 2;
    struct iop_rate_range *tree = iop_alloc(2 * leaves * sizeof *tree);
    for (size_t i = 0; i < leaves; i++)
        tree[leaves + i] = i < extremes->leaves ? extremes->tree[extremes->leaves + i] : empty;
    for (size_t i = leaves - 1; i > 0; i--)
        tree[i] = join(tree[2 * i], tree[2 * i + 1]);
    free(extremes->tree);
    extremes->tree = tree;
    extremes->leaves = leaves;
}

static void extremes_set(struct iop_extremes *extremes, size_t node, double rate) {
    if (node >= extremes->leaves)
        grow(extremes, node);
    struct iop_rate_range *tree = extremes->tree;
    size_t at = extremes->leaves + node;
    extremes->nonzero += (size_t)(rate > 0) - (size_t)(tree[at].highest > 0);
    tree[at] = rate > 0 ? (struct iop_rate_range){ rate, rate } : empty;
    for (; at > 1; at /= 2) {
        struct iop_rate_range joined = join(tree[at], tree[at ^ 1]), *parent = &tree[at / 2];
        if (joined.least == parent->least && joined.highest == parent->highest)
            break;
        *parent = joined;
    }
}

/* Of the rates above zero, or 0. */
static double extremes_least(const struct iop_extremes *extremes) {
    return extremes->nonzero > 0 ? extremes->tree[1].least : 0;
}

static double extremes_highest(const struct iop_extremes *extremes) {
    return extremes->nonzero > 0 ? extremes->tree[1].highest : 0;
}

static void extremes_free(struct iop_extremes *extremes) {
    free(extremes->tree);
}

static void index_node(struct iop_window *window, size_t index) {
    iop_sparse_add(&window->places, window->nodes.item[index].number,
                   (void *)(index + 1)); /* NOLINT(*-no-int-to-ptr) */
}

struct iop_window_node *iop_window_add_node(struct iop_window *window, uint32_t number) {
    struct iop_window_node *node = IOP_PUSH(window->nodes);
    node->number = number;
    index_node(window, window->nodes.count - 1);
    return node;
}

void iop_window_set_width(struct iop_window *window, uint64_t width) {
    if (width > window->terms.width)
        iop_bins_add_idle_node(&window->rates.bins);
    window->terms.width = width;
}

void iop_window_note_interval(struct iop_window *window, iop_time interval) {
    if (interval > window->interval) {
        window->interval = interval;
        iop_bins_widen(&window->rates.bins, interval);
    }
}

/* Servers report idle jobs by saying nothing, so there a target counts whenever it is heard. */
static double observed_nodes(const struct iop_window *window, iop_time duration,
                             const struct iop_traffic *traffic) {
    if (!window->terms.is_server)
        return (double)window->observed_nodes;
    return iop_sum_since(traffic->sum[IOP_TRAFFIC_TARGETS],
                         window->traffic.sum[IOP_TRAFFIC_TARGETS]) *
           1e6 / (double)duration;
}

void iop_window_advance(struct iop_window *window, iop_time time, const struct iop_traffic *traffic,
                        iop_time revisable) {
    if (time <= window->clock)
        return;
    struct iop_rate_step step; /* not cleared, since this is done at every breakpoint */
    step.begin = window->clock - window->start;
    step.end = time - window->start;
    step.observed = observed_nodes(window, time - window->clock, traffic);
    for (size_t flow = 0; flow < IOP_COUNT_OF(step.rate); flow++)
        step.rate[flow] = iop_sum_value(window->rate[flow].sum);
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        const struct iop_extremes *extremes = &window->transfer[d].extremes;
        step.least[d] = extremes_least(extremes);
        step.highest[d] = extremes_highest(extremes);
        step.moving[d] = (uint32_t)extremes->nonzero;
    }
    memcpy(step.active, window->rates.tracks.active, sizeof step.active);
    step.any_active = window->rates.tracks.any_active;
    iop_rates_add(&window->rates, &window->terms, &step, revisable - window->start);
    window->traffic = *traffic;
    window->clock = time;
}

static uint32_t tracks_of_node(const struct iop_window *window, const double *rate) {
    double spread = window->terms.is_server ? (double)IOP_MAX(window->terms.width, 1) : 1;
    return iop_tracks_above(rate, (double)window->terms.threshold, spread);
}

/* A node that has another segment there is not one more node, and their sum is not kept. */
static bool revise(struct iop_window *window, const struct iop_segment *segment, iop_time from,
                   iop_time to, bool is_first) {
    struct iop_rate_step late = { from - window->start, to - window->start,
                                  .observed = is_first && !window->terms.is_server };
    for (size_t flow = 0; flow < IOP_COUNT_OF(late.rate) && segment->divisor > 0; flow++)
        late.rate[flow] = iop_segment_rate(segment, flow);
    for (size_t d = 0; d < IOP_DIRECTIONS && is_first; d++) {
        late.least[d] = late.highest[d] = late.rate[d];
        late.moving[d] = late.rate[d] > 0;
    }
    uint32_t tracks = tracks_of_node(window, late.rate);
    late.any_active = is_first ? tracks : 0;
    return from >= to || (iop_rates_revise(&window->rates, &window->terms, &late) && is_first) ||
           !tracks;
}

void iop_window_add_late(struct iop_window *window, const struct iop_segment *segment,
                         iop_time until) {
    iop_time from = IOP_MAX(segment->begin, window->start), to = IOP_MIN(until, window->clock);
    iop_time covered = IOP_MIN(to, IOP_MAX(from, iop_window_node(window, segment->node)->covered));
    iop_window_note_interval(window, segment->interval);
    if (!revise(window, segment, from, covered, false))
        window->doubts |= IOP_DOUBT_LATE_DATA;
    if (!revise(window, segment, covered, to, true))
        window->doubts |= IOP_DOUBT_LATE_DATA;
}

void iop_window_observe_late(struct iop_window *window, iop_time from, iop_time to,
                             double targets) {
    iop_time clock = IOP_MIN(to, IOP_MAX(from, window->clock));
    if (from < clock)
        iop_rates_revise(&window->rates, &window->terms,
                         &(struct iop_rate_step){ from - window->start, clock - window->start,
                                                  .observed = targets });
    iop_sum_add(&window->traffic.sum[IOP_TRAFFIC_TARGETS], -targets * iop_seconds(to - clock));
}

void iop_window_cut(struct iop_window *window) {
    window->clock = window->start + iop_rates_cut(&window->rates, window->end - window->start);
    window->lacks_traffic = true;
    window->doubts |= window->clock > window->end ? IOP_DOUBT_LATE_DATA : 0;
}

static void apply_rates(struct iop_window *window, const struct iop_segment *segment, int sign) {
    struct iop_window_node *node = iop_window_node(window, segment->node);
    node->rates += (uint32_t)sign;
    size_t flows = window->terms.has_timeline ? IOP_COUNT_OF(window->rate) : IOP_TRANSFER_FLOWS;
    for (size_t flow = 0; flow < flows; flow++) {
        if (segment->amount[flow] == 0 && (flow >= IOP_TRANSFER_FLOWS || node->rate[flow] == 0))
            continue;
        double rate = iop_segment_rate(segment, flow);
        iop_rate_sum_change(&window->rate[flow], rate, sign);
        if (flow < IOP_TRANSFER_FLOWS)
            node->rate[flow] = node->rates ? node->rate[flow] + sign * rate : 0;
        if (flow < IOP_FLOW_OPS && window->terms.has_timeline)
            extremes_set(&window->transfer[flow].extremes, (size_t)(node - window->nodes.item),
                         node->rate[flow]);
    }
    uint32_t tracks = node->rates ? tracks_of_node(window, node->rate) : 0;
    iop_tracks_change(&window->rates.tracks, node->tracks, tracks);
    node->tracks = tracks;
}

void iop_window_apply(struct iop_window *window, const struct iop_segment *segment, int sign) {
    struct iop_window_node *node = iop_window_node(window, segment->node);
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
    window->has_mean_sizes |= ops > 1;
    uint64_t size = bytes / ops + (bytes % ops != 0);
    size_t bucket = size <= 1 ? 0 : (size_t)(64 - __builtin_clzll(size - 1));
    IOP_AT(transfer->ops_by_size, bucket) += own_ops;
    if (size <= window->small)
        transfer->small_ops += (double)ops * segment->fraction;
}

void iop_window_settle(struct iop_window *window, const struct iop_segment *segment) {
    struct iop_window_node *node = iop_window_node(window, segment->node);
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
        if (IOP_BIT(i) & iop_metadata_counters(window->terms.is_server ? IOP_SERVER : IOP_CLIENT))
            node->metadata += *value;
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
        if (state->version >= 4) {
            iop_state_u32(state, &node->number);
            iop_state_i64(state, &node->covered);
            iop_state_u64(state, &node->metadata);
        } else {
            node->number = (uint32_t)i;
            node->metadata = node->total[IOP_OPENS] + node->total[IOP_CLOSES] + node->meta_ops;
        }
        if (state->loading && iop_state_require(state, !iop_window_node(window, node->number)))
            index_node(window, i);
        for (size_t d = 0; d < IOP_DIRECTIONS && state->loading; d++)
            if (node->rate[d] > 0)
                extremes_set(&window->transfer[d].extremes, i, node->rate[d]);
    }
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
    for (size_t flow = 0; flow < IOP_COUNT_OF(window->rate); flow++) {
        if (iop_flow_is_saved(state, flow))
            iop_state_rate_sum(state, &window->rate[flow]);
        else
            window->rate[flow] = window->rate[IOP_FLOW_META];
    }
    for (size_t i = 0; i < IOP_TRAFFICS; i++) {
        iop_state_sum(state, &window->traffic_at_start.sum[i]);
        iop_state_sum(state, &window->traffic.sum[i]);
    }
    iop_state_i64(state, &window->interval);
    iop_rates_persist(&window->rates, state);
    persist_totals(window, state);
    if (state->version >= 4) {
        iop_state_bool(state, &window->published);
        iop_state_i64(state, &window->next_whole);
        iop_state_bool(state, &window->lacks_traffic);
        iop_state_u32(state, &window->doubts);
        iop_state_bool(state, &window->has_mean_sizes);
        iop_state_reals(state, &window->unrated_time, 1);
        return;
    }
    window->has_mean_sizes = true;
    for (size_t d = 0; d < IOP_DIRECTIONS; d++)
        if (window->transfer[d].bytes_low < window->transfer[d].bytes_high)
            window->doubts = IOP_DOUBT_EDGE_SAMPLES;
}

void iop_window_destroy(struct iop_window *window) {
    if (!window)
        return;
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        free(window->transfer[d].ops_by_size.item);
        extremes_free(&window->transfer[d].extremes);
    }
    iop_rates_free(&window->rates);
    free(window->nodes.item);
    iop_sparse_free(&window->places);
    free(window);
}
