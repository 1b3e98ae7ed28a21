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

static void note_interval(struct iop_window *window, iop_time interval) {
    if (interval > window->interval) {
        window->interval = interval;
        iop_bins_widen(&window->rates.bins, interval);
    }
}

static void follow_targets(struct iop_window *window, const struct iop_target_counts *counts) {
    iop_window_set_width(window, counts->known);
    note_interval(window, counts->interval);
}

static double observed_targets(struct iop_window *window, const struct iop_target_counts *counts,
                               iop_time time) {
    struct iop_sum before = window->target_seconds;
    window->target_seconds = iop_target_seconds(counts, time);
    return iop_sum_since(window->target_seconds, before) * 1e6 / (double)(time - window->clock);
}

static inline void advance(struct iop_window *window, const struct iop_window_context *context,
                           iop_time time) {
    struct iop_rate_step *step = &window->now;
    if (time <= window->clock)
        return;
    step->begin = window->clock - window->start;
    step->end = time - window->start;
    step->observed = window->terms.is_server
                         ? observed_targets(window, &context->targets.counts, time)
                         : (double)(int64_t)window->observed_nodes;
    window->clock = time;
    iop_rates_add(&window->rates, &window->terms, step, context->revisable - window->start);
}

void iop_window_advance(struct iop_window *window, const struct iop_window_context *context,
                        iop_time time) {
    if (window->terms.is_server)
        follow_targets(window, &context->targets.counts);
    advance(window, context, time);
}

static inline uint32_t tracks_of_node(const struct iop_window *window, const iop_pair *rate) {
    double threshold = (double)(int64_t)window->terms.threshold;
    return window->terms.is_server ? iop_tracks_above(rate[0], rate[1], threshold,
                                                      (double)IOP_MAX(window->terms.width, 1))
                                   : iop_tracks_above(rate[0], rate[1], threshold, 1);
}

/* A node that has another segment there is not one more node, and their sum is not kept. */
static bool revise(struct iop_window *window, const struct iop_segment *segment, iop_time from,
                   iop_time to, bool is_first) {
    struct iop_rate_step late = { .begin = from - window->start,
                                  .end = to - window->start,
                                  .observed = is_first && !window->terms.is_server };
    iop_pair *pairs = (iop_pair *)late.rate;
    for (size_t pair = 0; pair < IOP_FLOWS / 2; pair++)
        pairs[pair] = iop_segment_rates(segment, pair);
    for (size_t d = 0; d < IOP_DIRECTIONS && is_first; d++) {
        late.least[d] = late.highest[d] = late.rate[d];
        late.moving[d] = late.rate[d] > 0;
    }
    uint32_t tracks = tracks_of_node(window, pairs);
    late.active.any = is_first ? tracks : 0;
    return from >= to || (iop_rates_revise(&window->rates, &window->terms, &late) && is_first) ||
           !tracks;
}

void iop_window_add_late(struct iop_window *window, const struct iop_segment *segment,
                         iop_time until) {
    iop_time from = IOP_MAX(segment->begin, window->start), to = IOP_MIN(until, window->clock);
    iop_time covered = IOP_MIN(to, IOP_MAX(from, window->nodes.item[segment->node].covered));
    note_interval(window, segment->interval);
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
                         &(struct iop_rate_step){ .begin = from - window->start,
                                                  .end = clock - window->start,
                                                  .observed = targets });
    iop_sum_add(&window->target_seconds, -targets * iop_seconds(to - clock));
}

void iop_window_cut(struct iop_window *window) {
    window->clock = window->start + iop_rates_cut(&window->rates, window->end - window->start);
    window->lacks_traffic = true;
    window->doubts |= window->clock > window->end ? IOP_DOUBT_LATE_DATA : 0;
}

static void note_extremes(struct iop_window *window, size_t node, size_t direction, double rate) {
    struct iop_extremes *extremes = &window->transfer[direction].extremes;
    extremes_set(extremes, node, rate);
    window->now.least[direction] = extremes_least(extremes);
    window->now.highest[direction] = extremes_highest(extremes);
    window->now.moving[direction] = (uint32_t)extremes->nonzero;
}

static inline void replace_pair(struct iop_window *window, size_t pair, iop_pair less,
                                iop_pair more) {
    ((iop_pair *)window->now.rate)[pair] = iop_rate_sums_replace(&window->sums[pair], less, more);
}

/* What only a timeline shows. `before` is the node's rate of bytes. */
static void replace_details(struct iop_window *window, const struct iop_window_node *node,
                            const struct iop_segment *ended, const struct iop_segment *begun,
                            iop_pair before) {
    for (size_t pair = IOP_TRANSFER_FLOWS / 2; pair < IOP_FLOWS / 2; pair++)
        replace_pair(window, pair, iop_segment_rates(ended, pair), iop_segment_rates(begun, pair));
    for (size_t d = 0; d < IOP_DIRECTIONS; d++)
        if (node->rate[0][d] != before[d])
            note_extremes(window, (size_t)(node - window->nodes.item), d, node->rate[0][d]);
}

static inline void replace_rates(struct iop_window *window, struct iop_window_node *node,
                                 const struct iop_segment *ended, const struct iop_segment *begun) {
    iop_pair before = node->rate[0];
    uint32_t others = node->rates - ended->has_rate;
    for (size_t pair = 0; pair < IOP_TRANSFER_FLOWS / 2; pair++) {
        iop_pair less = iop_segment_rates(ended, pair), more = iop_segment_rates(begun, pair);
        replace_pair(window, pair, less, more);
        if (others)
            more += node->rate[pair] - less;
        node->rate[pair] = more;
    }
    node->rates = others + begun->has_rate;
    uint32_t tracks = tracks_of_node(window, node->rate);
    if (tracks != node->tracks)
        iop_active_nodes_change(&window->now.active, node->tracks, tracks);
    node->tracks = tracks;
    if (window->terms.has_timeline)
        replace_details(window, node, ended, begun, before);
}

/* Stands in where only one segment ends or begins. */
static const struct iop_segment no_segment = { .divisor = INFINITY };

/* One breakpoint of one node. */
static inline void replace(struct iop_window *window, struct iop_window_node *node,
                           const struct iop_segment *ended, const struct iop_segment *begun) {
    node->present |= begun->present;
    if (begun->observed)
        note_interval(window, begun->interval);
    if (begun->observed != ended->observed) {
        window->observed_nodes -= node->observers > 0;
        node->observers += (uint32_t)(begun->observed - ended->observed);
        window->observed_nodes += node->observers > 0;
    }
    if (ended->has_rate | begun->has_rate)
        replace_rates(window, node, ended, begun);
}

/* Returns whether the source has a histogram for this direction. */
static bool settle_sizes(struct iop_window *window, const struct iop_segment *segment,
                         size_t direction) {
    struct iop_window_transfer *transfer = &window->transfer[direction];
    const uint64_t *ops = segment->value + segment->flows.nonzero_count;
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

static inline void settle_transfer(struct iop_window *window, const struct iop_segment *segment,
                                   size_t direction, uint64_t own_ops) {
    struct iop_window_transfer *transfer = &window->transfer[direction];
    uint64_t bytes = segment->flows.exact[IOP_FLOW_BYTES + direction];
    uint64_t ops = segment->flows.exact[IOP_FLOW_OPS + direction];
    if (!(bytes | ops | segment->sizes))
        return;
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

#define NODE_TOTAL(id, name) [IOP_##id] = IOP_##id,
#define NODE_TIME(id, name) [IOP_##id] = IOP_NODE_TIMES,
#define NODE_TIME_OF(id, name) [IOP_TIME_OF(IOP_##id)] = IOP_NODE_TIMES,
#define NODE_META(id, name) \
    [IOP_##id] = IOP_##id == IOP_GETXATTR ? IOP_NODE_GETXATTR : IOP_NODE_META,

static inline void settle(struct iop_window *window, struct iop_window_node *node,
                          const struct iop_segment *segment) {
    static const uint8_t total_of[IOP_COUNTER_LIMIT] = { IOP_COUNTER_LIST(
        NODE_TOTAL, NODE_TIME, NODE_META) IOP_OPERATION_LIST(NODE_TIME_OF) };
    const uint64_t *value = segment->value, *ops = &node->total[IOP_READ_OPS];
    const uint64_t ops_before[IOP_DIRECTIONS] = { ops[IOP_READ], ops[IOP_WRITE] };
    node->present |= segment->present;
    window->totals.present |= segment->present;
    IOP_EACH_BIT (i, segment->flows.nonzero) {
        uint64_t amount = *value++;
        window->totals.value[i] += amount;
        node->total[total_of[i]] += amount;
    }
    for (size_t pair = 0; pair < IOP_FLOWS / 2; pair++)
        ((iop_pair *)window->unrounded)[pair] +=
            ((const iop_pair *)segment->flows.amount)[pair] * segment->fraction;
    settle_transfer(window, segment, IOP_READ, ops[IOP_READ] - ops_before[IOP_READ]);
    settle_transfer(window, segment, IOP_WRITE, ops[IOP_WRITE] - ops_before[IOP_WRITE]);
}

void iop_window_settle(struct iop_window *window, const struct iop_segment *segment) {
    settle(window, &window->nodes.item[segment->node], segment);
}

/* The ways in which a segment enters the queue. An idle segment is lengthened after its end has
 * been queued. */
enum { NEW, BEGUN, LENGTHENED };

static void queue_end(struct iop_window *window, struct iop_segment *segment, size_t door) {
    iop_queue_add(&window->segments, door, &segment->link,
                  iop_event_key(segment->end, IOP_SEGMENT_ENDS));
}

/* On servers, the thresholds may change between an end and a beginning at one instant. */
void iop_window_queue(struct iop_window *window, struct iop_segment *segment) {
    struct iop_window_node *node = &window->nodes.item[segment->node];
    struct iop_segment *last = node->last;
    node->last = segment;
    if (last && !window->terms.is_server && last->end == segment->begin &&
        last->begin < last->end && segment->begin < segment->end)
        last->follower = segment;
    else
        iop_queue_add(&window->segments, NEW, &segment->link,
                      iop_event_key(segment->begin, IOP_SEGMENT_BEGINS));
}

static void prefetch_next(const struct iop_window *window) {
    const struct iop_segment *next = iop_queue_first(&window->segments);
    if (!next)
        return;
    iop_prefetch(&window->nodes.item[next->node], sizeof *window->nodes.item);
    iop_prefetch(next->follower, iop_segment_size(0));
    for (size_t d = 0; d < IOP_DIRECTIONS && window->nodes.count > 256; d++) {
        const struct iop_extremes *extremes = &window->transfer[d].extremes;
        for (size_t level = 0; level < 3 && next->node < extremes->leaves; level++)
            __builtin_prefetch(&extremes->tree[(extremes->leaves + next->node) >> level]);
    }
}

bool iop_window_sweep(struct iop_window *window, struct iop_window_context *context,
                      iop_time time) {
    const int64_t last_key = iop_event_key(time, IOP_SEGMENT_ENDS);
    bool is_revised = false;
    if (window->terms.is_server && !window->final && iop_queue_least(&window->segments) <= last_key)
        follow_targets(window, &context->targets.counts);
    for (int64_t key = 0; (key = iop_queue_least(&window->segments)) <= last_key;) {
        struct iop_segment *segment = iop_queue_take(&window->segments, iop_segment_size(4));
        prefetch_next(window);
        struct iop_segment *ended = iop_event_ends(key) ? segment : NULL;
        if (ended && ended->end > iop_event_time(key)) {
            queue_end(window, ended, LENGTHENED);
            continue;
        }
        struct iop_window_node *node = &window->nodes.item[segment->node];
        struct iop_segment *begun = ended ? ended->follower : segment;
        if (begun) {
            queue_end(window, begun, BEGUN);
            begun->in_effect = !window->final;
        }
        if (!window->final)
            advance(window, context, iop_event_time(key));
        replace(window, node, ended && ended->in_effect ? ended : &no_segment,
                begun && begun->in_effect ? begun : &no_segment);
        if (!ended)
            continue;
        settle(window, node, ended);
        is_revised |= ended->flows.nonzero != 0;
        node->last = node->last == ended ? NULL : node->last;
        iop_segment_return(&context->pool, ended);
    }
    return is_revised && window->final;
}

bool iop_window_resume(struct iop_window *window) {
    for (size_t pair = 0; pair < IOP_FLOWS / 2; pair++)
        ((iop_pair *)window->now.rate)[pair] = window->sums[pair].high + window->sums[pair].low;
    for (size_t i = 0; i < window->nodes.count; i++) {
        const struct iop_window_node *node = &window->nodes.item[i];
        if (iop_window_node(window, node->number))
            return false;
        index_node(window, i);
        for (size_t d = 0; d < IOP_DIRECTIONS; d++)
            if (node->rate[0][d] > 0)
                note_extremes(window, i, d, node->rate[0][d]);
    }
    return true;
}

void iop_window_destroy(struct iop_window *window) {
    if (!window)
        return;
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        free(window->transfer[d].ops_by_size.item);
        extremes_free(&window->transfer[d].extremes);
    }
    IOP_EACH_QUEUED (link, window->segments) {
        for (struct iop_segment *segment = (struct iop_segment *)link, *next = NULL; segment;
             segment = next) {
            next = segment->follower;
            free(segment);
        }
    }
    free(window->segments.runs.item);
    iop_rates_free(&window->rates);
    free(window->nodes.item);
    iop_sparse_free(&window->places);
    free(window);
}
