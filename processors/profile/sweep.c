#include "processors/profile/sweep.h"

struct iop_window *iop_sweep_add_window(struct iop_sweep *sweep, uint32_t slot) {
    struct iop_window *window = iop_alloc(sizeof *window);
    window->slot = slot;
    window->place = (uint32_t)sweep->windows.count;
    window->terms.is_server = sweep->key.side == IOP_SERVER;
    *IOP_PUSH(sweep->windows) = window;
    iop_sparse_add(&sweep->window_by_slot, slot, window);
    if (iop_finished_at(&sweep->finished, slot))
        iop_finished_unpack(&sweep->finished, window);
    return window;
}

void iop_sweep_remove_window(struct iop_sweep *sweep, struct iop_window *window) {
    struct iop_window *last = sweep->windows.item[--sweep->windows.count];
    last->place = window->place;
    sweep->windows.item[last->place] = last;
    iop_sparse_remove(&sweep->window_by_slot, window->slot);
    iop_window_destroy(window);
}

void iop_sweep_pack(struct iop_sweep *sweep, struct iop_window *window) {
    if (!window->final || window->revised || iop_window_has_segments(window) ||
        window->rates.kept.count)
        return;
    iop_finished_pack(&sweep->finished, window);
    iop_sweep_remove_window(sweep, window);
}

void iop_sweep_pack_all(struct iop_sweep *sweep) {
    for (size_t i = sweep->windows.count; i-- > 0;) {
        struct iop_window *window = sweep->windows.item[i];
        if (window->final && window->rates.kept.count > 0)
            iop_rates_settle(&window->rates, &window->terms,
                             sweep->context.revisable - window->start);
        iop_sweep_pack(sweep, window);
    }
}

/* The totals at such a time can no longer be told. */
static bool has_passed(const struct iop_sweep *sweep, iop_time time) {
    return sweep->traffic.latest > time;
}

static void open_window(struct iop_sweep *sweep, struct iop_window *window) {
    if (window->opened)
        return;
    window->opened = true;
    window->clock = window->start;
    window->target_seconds = iop_target_seconds(&sweep->context.targets.counts, window->start);
    iop_traffic_ask(&sweep->traffic, window->start, &window->traffic_at_start);
    iop_traffic_ask(&sweep->traffic, window->start, &window->traffic);
}

void iop_sweep_catch_up(struct iop_sweep *sweep, struct iop_window *window, iop_time time) {
    open_window(sweep, window);
    iop_window_advance(window, &sweep->context, time);
    if (window->clock == time)
        iop_traffic_ask(&sweep->traffic, time, &window->traffic);
}

static void make_due(struct iop_sweep *sweep, struct iop_window *window) {
    if (!window->revised)
        *IOP_PUSH(sweep->closed) = window->slot;
    window->revised = true;
}

static void close_window(struct iop_sweep *sweep, struct iop_window *window) {
    window->lacks_traffic |= has_passed(sweep, window->end);
    if (window->opened && window->clock > window->end)
        iop_window_cut(window);
    iop_sweep_catch_up(sweep, window, window->end);
    window->final = true;
    make_due(sweep, window);
}

void iop_sweep_schedule(struct iop_sweep *sweep, struct iop_window *window, iop_time start,
                        iop_time end) {
    if (!window->opened && start != window->start) {
        window->start = start;
        window->lacks_traffic = has_passed(sweep, start);
    }
    if (end != window->end) {
        window->end = end;
        window->final = false;
        if (end != IOP_NO_TIME && end <= sweep->swept)
            close_window(sweep, window);
        else if (end != IOP_NO_TIME)
            sweep->next_result = IOP_MIN(sweep->next_result, end);
    } else if (window->final) {
        make_due(sweep, window);
    }
}

static void settle(struct iop_sweep *sweep, struct iop_window *window,
                   struct iop_segment *segment) {
    iop_window_settle(window, segment);
    if (window->final && segment->flows.nonzero)
        make_due(sweep, window);
    iop_segment_return(&sweep->context.pool, segment);
}

/* For a segment that begins in swept time, or whose window is final. Returns whether any of it is
 * left to be queued. */
__attribute__((noinline)) static bool take_late(struct iop_sweep *sweep, struct iop_window *window,
                                                struct iop_segment *segment) {
    iop_time until = IOP_MIN(segment->end, sweep->swept);
    if (segment->begin < until && segment->observed) {
        if (window->final)
            make_due(sweep, window);
        else
            iop_sweep_catch_up(sweep, window, until);
        iop_window_add_late(window, segment, until);
    }
    if (segment->end <= sweep->swept) {
        settle(sweep, window, segment);
        return false;
    }
    segment->begin = IOP_MAX(segment->begin, sweep->swept);
    if (window->final)
        sweep->next_result = IOP_MIN(sweep->next_result, segment->end);
    return true;
}

/* A histogram cannot be divided, so a part of a sample goes by its mean size, except in a
 * direction whose requests are all in one bucket. */
static uint64_t buckets_of_part(const struct iop_sample *sample, const struct iop_counters *part) {
    uint64_t buckets = 0;
    for (size_t d = 0; d < IOP_DIRECTIONS && sample->sizes.present; d++) {
        uint64_t own = sample->sizes.present & (uint64_t)UINT32_MAX << IOP_SIZE_BUCKET(d, 0);
        if (iop_bit_count(own) == 1 && iop_counters_get(part, IOP_READ_OPS + d, 0) > 0)
            buckets |= own;
    }
    return buckets;
}

/* Sets only the amounts and the values. */
static inline struct iop_segment *segment_of_whole(struct iop_segment_pool *pool,
                                                   const struct iop_attribution *attribution) {
    const struct iop_sample *sample = attribution->sample;
    const struct iop_flows *flows = &attribution->flows;
    uint64_t sizes = flows->nonzero ? sample->sizes.present : 0;
    struct iop_segment *segment =
        iop_segment_take(pool, flows->nonzero_count + iop_bit_count(sizes));
    uint64_t *value = segment->value;
    segment->flows = *flows;
    segment->sizes = sizes;
    IOP_EACH_BIT (i, flows->nonzero)
        *value++ = sample->counters.value[i];
    IOP_EACH_BIT (i, sizes)
        *value++ = sample->sizes.value[i];
    return segment;
}

/* The same where the job has only a part. */
__attribute__((noinline)) static struct iop_segment *
segment_of_part(struct iop_segment_pool *pool, const struct iop_attribution *attribution,
                const struct iop_counters *part) {
    uint64_t nonzero = iop_counters_nonzero(part);
    uint64_t sizes = nonzero ? buckets_of_part(attribution->sample, part) : 0;
    struct iop_segment *segment =
        iop_segment_take(pool, iop_bit_count(nonzero) + iop_bit_count(sizes));
    uint64_t *value = segment->value;
    segment->flows = attribution->flows;
    segment->flows.nonzero = nonzero;
    segment->flows.nonzero_count = (uint32_t)iop_bit_count(nonzero);
    segment->sizes = sizes;
    IOP_EACH_BIT (i, nonzero)
        *value++ = part->value[i];
    IOP_EACH_BIT (i, sizes)
        *value++ = part->value[IOP_READ_OPS + i / IOP_SIZE_BUCKETS];
    return segment;
}

/* Half of all samples are idle. One that follows another only moves that one's end. */
static bool lengthen_idle(struct iop_segment *last, const struct iop_sample *sample,
                          const struct iop_share *share) {
    if (!last || !last->is_idle || last->end != share->begin ||
        last->interval != sample->interval || last->present != sample->counters.present)
        return false;
    last->end = share->end;
    return true;
}

static void note_doubts(struct iop_window *window, const struct iop_attribution *attribution,
                        const struct iop_share *share) {
    const struct iop_sample *sample = attribution->sample;
    /* A cgroup that goes after its job's last reading takes nothing with it. */
    bool misses_bytes =
        sample->lower_bound && (attribution->flows.nonzero || share->begin < share->end);
    window->doubts |=
        (sample->reset ? IOP_DOUBT_RESET : 0U) | (misses_bytes ? IOP_DOUBT_LOWER_BOUND : 0U);
    if (attribution->overlong && !window->terms.is_server)
        window->unrated_time += (double)(share->end - share->begin);
}

static inline void add_share(struct iop_sweep *sweep, const struct iop_attribution *attribution,
                             const struct iop_share *share) {
    const struct iop_sample *sample = attribution->sample;
    struct iop_window *window = iop_sweep_window(sweep, share->slot);
    if (!window)
        return;
    uint32_t number = window->terms.is_server
                          ? iop_target_number(&sweep->context.targets, sample->node)
                          : share->node;
    struct iop_window_node *node = iop_window_node(window, number);
    node = node ? node : iop_window_add_node(window, number);
    bool is_idle = !attribution->flows.nonzero && !attribution->overlong;
    if (sample->reset | sample->lower_bound | attribution->overlong)
        note_doubts(window, attribution, share);
    if (share->doubts & IOP_DOUBT_SHARED_NODE)
        window->has_shares = window->has_shares || iop_counters_nonzero(&sample->counters);
    else if (sample->job)
        window->has_own_samples = true;
    if (!is_idle || !lengthen_idle(node->last, sample, share)) {
        struct iop_segment *segment =
            share->counters == &sample->counters
                ? segment_of_whole(&sweep->context.pool, attribution)
                : segment_of_part(&sweep->context.pool, attribution, share->counters);
        segment->follower = NULL;
        segment->begin = share->begin;
        segment->end = share->end;
        iop_segment_set_divisor(segment, is_idle ? 0 : share->divisor);
        segment->interval = sample->interval;
        segment->fraction = share->fraction;
        segment->node = (uint32_t)(node - window->nodes.item);
        segment->doubts = share->doubts;
        segment->observed = !attribution->overlong;
        segment->is_idle = is_idle;
        segment->in_effect = false;
        segment->present = sample->counters.present;
        bool is_on_time =
            share->begin >= sweep->swept && share->end > sweep->swept && !window->final;
        if (is_on_time || take_late(sweep, window, segment))
            iop_window_queue(window, segment);
    }
    if (!attribution->overlong)
        node->covered = IOP_MAX(node->covered, share->end);
}

static void add_late_traffic(struct iop_sweep *sweep, struct iop_traffic_span span,
                             double targets) {
    span.end = IOP_MIN(span.end, sweep->swept);
    if (span.begin < span.end)
        iop_late_add(&sweep->late, (struct iop_late_span){ span, targets }, sweep->swept);
}

static inline void add_traffic(struct iop_sweep *sweep, const struct iop_attribution *attribution) {
    const struct iop_sample *sample = attribution->sample;
    struct iop_traffic_span span =
        iop_traffic_span_of(attribution->flows.amount, sample->t0, sample->t1);
    if (sample->t0 < sweep->swept)
        add_late_traffic(sweep, span, 0);
    if (sample->t1 > sweep->swept)
        iop_traffic_note(&sweep->traffic, span);
    if (sample->side == IOP_SERVER && !sample->metadata_target) {
        iop_time uncovered = iop_targets_hear(&sweep->context.targets, sample, sweep->swept);
        add_late_traffic(sweep, (struct iop_traffic_span){ uncovered, sample->t1, { 0 } }, 1);
    }
}

void iop_sweep_add(struct iop_sweep *sweep, const struct iop_attribution *attribution) {
    for (size_t i = 0; i < attribution->share_count; i++)
        add_share(sweep, attribution, &attribution->shares[i]);
    if (attribution->overlong)
        return;
    sweep->latest = IOP_MAX(sweep->latest, attribution->sample->t1);
    if (attribution->flows.nonzero || attribution->sample->side == IOP_SERVER)
        add_traffic(sweep, attribution);
}

static iop_time next_breakpoint(const struct iop_window *window) {
    return iop_event_time(iop_queue_least(&window->segments));
}

static void sweep_window(struct iop_sweep *sweep, const struct iop_run_table *runs,
                         struct iop_window *window, iop_time time) {
    bool has_end = !window->final && window->end != IOP_NO_TIME;
    if (!window->opened && (window->start < time || next_breakpoint(window) < time ||
                            (has_end && window->end <= time)))
        open_window(sweep, window);
    if (has_end && window->end <= time) {
        iop_window_sweep(window, &sweep->context, window->end);
        close_window(sweep, window);
    }
    iop_time clock = window->clock;
    if (next_breakpoint(window) <= time && iop_window_sweep(window, &sweep->context, time))
        make_due(sweep, window);
    /* Others are brought up to the time of their next profile, and get the totals then. */
    if (window->clock > clock &&
        (!iop_window_has_segments(window) || iop_run_at(runs, window->slot)->inferred))
        iop_traffic_ask(&sweep->traffic, window->clock, &window->traffic);
    if (window->final || has_end)
        sweep->next_result =
            IOP_MIN(sweep->next_result, window->final ? next_breakpoint(window) : window->end);
}

static void sweep_windows(struct iop_sweep *sweep, const struct iop_run_table *runs,
                          iop_time time) {
    sweep->next_result = IOP_FOREVER;
    for (size_t i = 0; i < sweep->windows.count; i++) {
        if (i + 2 < sweep->windows.count) {
            iop_prefetch(sweep->windows.item[i + 2], offsetof(struct iop_window, sums));
            iop_prefetch(iop_queue_first(&sweep->windows.item[i + 1]->segments),
                         iop_segment_size(4));
        }
        sweep_window(sweep, runs, sweep->windows.item[i], time);
    }
}

void iop_sweep_to(struct iop_sweep *sweep, const struct iop_run_table *runs, iop_time time) {
    struct iop_targets *targets = &sweep->context.targets;
    for (struct iop_target_counts next; iop_targets_next_change(targets, time, &next);) {
        sweep_windows(sweep, runs, next.since);
        targets->counts = next;
    }
    sweep_windows(sweep, runs, time);
    iop_traffic_advance(&sweep->traffic, time);
    sweep->swept = IOP_MAX(sweep->swept, time);
}

/* The spans are in order of their beginnings. */
static void unpack_late(struct iop_sweep *sweep) {
    iop_time begin = sweep->late.spans.item[0].traffic.begin, end = begin;
    IOP_EACH (span, sweep->late.spans)
        end = IOP_MAX(end, span->traffic.end);
    for (uint32_t slot = 0; slot < sweep->finished.slots; slot++) {
        const struct iop_packed_window *packed = iop_finished_at(&sweep->finished, slot);
        if (packed && packed->start < end && begin < packed->end)
            iop_sweep_add_window(sweep, slot);
    }
}

void iop_sweep_apply_late(struct iop_sweep *sweep, iop_time time, bool now) {
    sweep->late.is_coming &= !now;
    if (!iop_late_is_due(&sweep->late, time))
        return;
    unpack_late(sweep);
    IOP_EACH (window, sweep->windows)
        if (iop_late_apply(&sweep->late, *window) && (*window)->final)
            make_due(sweep, *window);
    sweep->late.spans.count = 0;
}

iop_time iop_sweep_first_busy(const struct iop_sweep *sweep) {
    iop_time first = IOP_TIME_LIMIT;
    IOP_EACH (window, sweep->windows)
        if (!(*window)->final)
            first = IOP_MIN(first, (*window)->opened ? 0 : (*window)->start);
    return first;
}

void iop_sweep_detach(struct iop_sweep *sweep, struct iop_window *window) {
    while (iop_window_has_segments(window)) {
        for (struct iop_segment *segment = iop_queue_take(&window->segments, 0), *next = NULL;
             segment; segment = next) {
            next = segment->follower;
            window->nodes.item[segment->node].last = NULL;
            settle(sweep, window, segment);
        }
    }
}

static void free_sweep(struct iop_sweep *sweep) {
    IOP_EACH (window, sweep->windows)
        iop_window_destroy(*window);
    iop_segment_pool_free(&sweep->context.pool);
    iop_targets_free(&sweep->context.targets);
    iop_traffic_free(&sweep->traffic);
    free(sweep->windows.item);
    free(sweep->closed.item);
    free(sweep->late.spans.item);
    iop_sparse_free(&sweep->window_by_slot);
    iop_finished_free(&sweep->finished);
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
