#include "processors/profile/sweep.h"

#include "runtime/base/units.h"
#include "schemas/records/metadata.h"

/* The doors of the queue. An idle segment is lengthened after its end has been queued. */
enum { NEW_OF_JOB, NEW_TRAFFIC, BEGUN, LENGTHENED };

static void advance_traffic(struct iop_sweep *sweep, iop_time time) {
    if (time <= sweep->clock)
        return;
    double seconds = iop_seconds(time - sweep->clock);
    for (size_t i = 0; i < IOP_TRAFFICS; i++)
        if (sweep->traffic_rate[i].terms > 0)
            iop_sum_add(&sweep->traffic.sum[i],
                        iop_sum_value(sweep->traffic_rate[i].sum) * seconds);
    sweep->clock = time;
}

/* All but that of targets. */
static void traffic_rates(const struct iop_segment *segment, double *rate) {
    const uint64_t *amount = segment->amount;
    double per_second = segment->divisor > 0 ? 1e6 / (double)segment->divisor : 0;
    uint64_t bytes = amount[IOP_FLOW_BYTES] + amount[IOP_FLOW_BYTES + 1];
    uint64_t ops = amount[IOP_FLOW_OPS] + amount[IOP_FLOW_OPS + 1];
    rate[IOP_TRAFFIC_BYTES] = (double)bytes * per_second;
    rate[IOP_TRAFFIC_OPS] = (double)ops * per_second;
    rate[IOP_TRAFFIC_OPENS] = (double)amount[IOP_FLOW_OPENS] * per_second;
}

static void count_target(struct iop_sweep *sweep, const struct iop_segment *segment) {
    struct iop_target *target = &sweep->targets.item[segment->node];
    sweep->data_targets += !target->counted;
    sweep->interval = IOP_MAX(sweep->interval, segment->interval);
    target->counted = true;
}

static void apply_traffic(struct iop_sweep *sweep, const struct iop_segment *segment, int sign) {
    struct iop_rate_sum *rate = sweep->traffic_rate;
    double own[IOP_TRAFFICS];
    traffic_rates(segment, own);
    for (size_t i = 0; i < IOP_TRAFFIC_TARGETS; i++)
        iop_rate_sum_change(&rate[i], own[i], sign);
    if (sweep->key.side != IOP_SERVER || !segment->observed)
        return;
    struct iop_target *target = &sweep->targets.item[segment->node];
    count_target(sweep, segment);
    if (target->observers == (sign > 0 ? 0 : 1))
        iop_rate_sum_change(&rate[IOP_TRAFFIC_TARGETS], 1, sign);
    target->observers += (uint32_t)sign;
}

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
    if (!window->final || window->revised || window->queued || window->rates.kept.count)
        return;
    iop_finished_pack(&sweep->finished, window);
    iop_sweep_remove_window(sweep, window);
}

void iop_sweep_pack_all(struct iop_sweep *sweep) {
    for (size_t i = sweep->windows.count; i-- > 0;) {
        struct iop_window *window = sweep->windows.item[i];
        if (window->final && window->rates.kept.count > 0)
            iop_rates_settle(&window->rates, &window->terms, sweep->revisable - window->start);
        iop_sweep_pack(sweep, window);
    }
}

/* Whether there has been traffic at or after `time`, as far as that can be told. */
static bool has_passed(const struct iop_sweep *sweep, iop_time time) {
    double sum = 0;
    for (size_t i = 0; i < IOP_TRAFFIC_TARGETS; i++)
        sum += iop_sum_value(sweep->traffic.sum[i]);
    return sweep->clock > time && sum > 0;
}

static void open_window(struct iop_sweep *sweep, struct iop_window *window) {
    if (window->opened)
        return;
    window->opened = true;
    window->clock = window->start;
    window->traffic_at_start = window->traffic = sweep->traffic;
}

void iop_sweep_catch_up(struct iop_sweep *sweep, struct iop_window *window, iop_time time) {
    advance_traffic(sweep, time);
    open_window(sweep, window);
    if (window->terms.is_server) {
        iop_window_set_width(window, sweep->data_targets);
        iop_window_note_interval(window, sweep->interval);
    }
    iop_window_advance(window, time, &sweep->traffic, sweep->revisable);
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

static void queue_window(struct iop_sweep *sweep, const struct iop_window *window, iop_time time,
                         enum iop_sweep_event event) {
    iop_heap_push(&sweep->borders,
                  (struct iop_heap_entry){ iop_event_key(time, event), .index = window->slot });
}

void iop_sweep_schedule(struct iop_sweep *sweep, struct iop_window *window, iop_time start,
                        iop_time end) {
    if (!window->opened && start != window->start) {
        window->start = start;
        window->lacks_traffic = has_passed(sweep, start);
        queue_window(sweep, window, start, IOP_WINDOW_OPENS);
    }
    if (end != window->end) {
        window->end = end;
        window->final = false;
        if (end != IOP_NO_TIME && end <= sweep->swept)
            close_window(sweep, window);
        else if (end != IOP_NO_TIME)
            queue_window(sweep, window, end, IOP_WINDOW_CLOSES);
    } else if (window->final) {
        make_due(sweep, window);
    }
}

static void settle(struct iop_sweep *sweep, const struct iop_segment *segment) {
    struct iop_window *window = segment->window;
    struct iop_window_node *node = iop_window_node(window, segment->node);
    if (node->idle == segment)
        node->idle = NULL;
    window->queued--;
    iop_window_settle(window, segment);
    if (window->final && segment->nonzero)
        make_due(sweep, window);
}

static void add_late_traffic(struct iop_sweep *sweep, const struct iop_segment *segment,
                             iop_time until) {
    struct iop_late_span span = { segment->begin, until, { 0 } };
    traffic_rates(segment, span.rate);
    iop_late_add(&sweep->late, span, sweep->swept);
    if (sweep->key.side != IOP_SERVER || !segment->observed)
        return;
    iop_time from = IOP_MAX(segment->begin, sweep->targets.item[segment->node].covered);
    count_target(sweep, segment);
    if (from < until)
        iop_late_add(&sweep->late,
                     (struct iop_late_span){ from, until, { [IOP_TRAFFIC_TARGETS] = 1 } },
                     sweep->swept);
}

/* The part of the segment that lies in swept time. */
static void add_late(struct iop_sweep *sweep, const struct iop_segment *segment) {
    struct iop_window *window = segment->window;
    iop_time until = IOP_MIN(segment->end, sweep->swept);
    if (segment->is_traffic)
        add_late_traffic(sweep, segment, until);
    if (!window || !segment->observed)
        return;
    if (window->final)
        make_due(sweep, window);
    else
        iop_sweep_catch_up(sweep, window, until);
    iop_window_add_late(window, segment, until);
}

static void queue_segment(struct iop_sweep *sweep, struct iop_segment *segment) {
    if (segment->begin < IOP_MIN(segment->end, sweep->swept))
        add_late(sweep, segment);
    if (segment->end <= sweep->swept) {
        if (segment->window)
            settle(sweep, segment);
        iop_segment_return(&sweep->pool, segment);
        return;
    }
    segment->begin = IOP_MAX(segment->begin, sweep->swept);
    iop_queue_add(
        &sweep->segments, segment->window ? NEW_OF_JOB : NEW_TRAFFIC, &segment->link,
        iop_event_key(segment->begin, segment->window ? IOP_SEGMENT_BEGINS : IOP_TRAFFIC_BEGINS));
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

static struct iop_segment *make_segment(struct iop_sweep *sweep, const struct iop_sample *sample,
                                        const struct iop_counters *part, uint64_t nonzero) {
    static const enum iop_counter source[IOP_FLOWS] = {
        IOP_READ_BYTES, IOP_WRITE_BYTES, IOP_READ_OPS,  IOP_WRITE_OPS,     IOP_COUNTER_COUNT,
        IOP_READ_TIME,  IOP_WRITE_TIME,  IOP_META_TIME, IOP_COUNTER_COUNT, IOP_OPENS,
    };
    bool is_whole = part == &sample->counters;
    uint64_t sizes = !nonzero   ? 0
                     : is_whole ? sample->sizes.present
                                : buckets_of_part(sample, part);
    struct iop_segment *segment = iop_segment_take(&sweep->pool, nonzero, sizes);
    *segment = (struct iop_segment){ .interval = sample->interval,
                                     .present = sample->counters.present,
                                     .nonzero = nonzero,
                                     .sizes = sizes };
    for (size_t flow = 0; flow < IOP_FLOWS; flow++)
        segment->amount[flow] = iop_counters_get(&sample->counters, source[flow], 0);
    segment->amount[IOP_FLOW_META] = iop_counters_meta(&sample->counters, 0);
    IOP_EACH_BIT (i, sample->counters.present & iop_metadata_counters(sample->side))
        segment->amount[IOP_FLOW_METADATA] += sample->counters.value[i];
    uint64_t *value = segment->value;
    IOP_EACH_BIT (i, nonzero)
        *value++ = part->value[i];
    IOP_EACH_BIT (i, sizes)
        *value++ =
            is_whole ? sample->sizes.value[i] : part->value[IOP_READ_OPS + i / IOP_SIZE_BUCKETS];
    return segment;
}

static uint32_t target_index(struct iop_sweep *sweep, const struct iop_name *name) {
    uint32_t number = iop_name_index_number(&sweep->name_index, name);
    IOP_EXTEND(sweep->targets, sweep->name_index.names.count);
    return number;
}

/* Most samples are idle. A run of them needs only two breakpoints. */
static bool lengthen_idle(struct iop_segment *idle, const struct iop_sample *sample,
                          const struct iop_share *share) {
    if (!idle || idle->end != share->begin || idle->interval != sample->interval ||
        idle->present != sample->counters.present)
        return false;
    idle->end = share->end;
    return true;
}

/* Returns whether the segment also stands for the sample in the file system's traffic. */
static bool add_share(struct iop_sweep *sweep, const struct iop_attribution *attribution,
                      const struct iop_share *share, uint64_t sample_nonzero) {
    const struct iop_sample *sample = attribution->sample;
    struct iop_window *window = iop_sweep_window(sweep, share->slot);
    if (!window)
        return false;
    uint32_t index = window->terms.is_server ? target_index(sweep, sample->node) : share->node;
    struct iop_window_node *node = iop_window_node(window, index);
    node = node ? node : iop_window_add_node(window, index);
    bool is_idle = !sample_nonzero && !attribution->overlong;
    /* A cgroup that goes after its job's last reading takes nothing with it. */
    bool misses_bytes = sample->lower_bound && (sample_nonzero || share->begin < share->end);
    window->doubts |=
        (sample->reset ? IOP_DOUBT_RESET : 0U) | (misses_bytes ? IOP_DOUBT_LOWER_BOUND : 0U);
    if (attribution->overlong && !window->terms.is_server)
        window->unrated_time += (double)(share->end - share->begin);
    if (is_idle && lengthen_idle(node->idle, sample, share)) {
        node->covered = IOP_MAX(node->covered, share->end);
        return false;
    }

    bool is_whole = share->counters == &sample->counters;
    struct iop_segment *segment =
        make_segment(sweep, sample, share->counters,
                     is_whole ? sample_nonzero : iop_counters_nonzero(share->counters));
    bool is_traffic = !window->terms.is_server && attribution->share_count == 1 && !is_idle &&
                      share->end - share->begin == sample->t1 - sample->t0 &&
                      share->divisor == sample->t1 - sample->t0;
    segment->window = window;
    segment->node = index;
    segment->begin = share->begin;
    segment->end = share->end;
    segment->divisor = is_idle ? 0 : share->divisor;
    segment->fraction = share->fraction;
    segment->observed = !attribution->overlong;
    segment->doubts = share->doubts;
    segment->is_traffic = is_traffic;
    node->idle = is_idle ? segment : NULL;
    window->queued++;
    queue_segment(sweep, segment);
    if (!attribution->overlong)
        node->covered = IOP_MAX(node->covered, share->end);
    return is_traffic;
}

void iop_sweep_add(struct iop_sweep *sweep, const struct iop_attribution *attribution) {
    const struct iop_sample *sample = attribution->sample;
    uint64_t nonzero = attribution->nonzero;
    bool counted = attribution->overlong || (!nonzero && sample->side == IOP_CLIENT);
    for (size_t i = 0; i < attribution->share_count; i++)
        counted |= add_share(sweep, attribution, &attribution->shares[i], nonzero);
    if (!attribution->overlong)
        sweep->latest = IOP_MAX(sweep->latest, sample->t1);
    if (counted)
        return;
    struct iop_segment *segment = make_segment(sweep, sample, &sample->counters, 0);
    segment->begin = sample->t0;
    segment->end = sample->t1;
    segment->divisor = sample->t1 - sample->t0;
    segment->is_traffic = true;
    if (sample->side == IOP_SERVER) {
        segment->node = target_index(sweep, sample->node);
        segment->observed = !sample->metadata_target;
    }
    struct iop_target *target = segment->observed ? &sweep->targets.item[segment->node] : NULL;
    queue_segment(sweep, segment);
    if (target)
        target->covered = IOP_MAX(target->covered, sample->t1);
}

static void begin_segment(struct iop_sweep *sweep, struct iop_segment *segment) {
    if (segment->is_traffic)
        apply_traffic(sweep, segment, 1);
    if (segment->window && !segment->window->final) {
        iop_sweep_catch_up(sweep, segment->window, segment->begin);
        iop_window_apply(segment->window, segment, 1);
        segment->in_effect = true;
    }
}

static void end_segment(struct iop_sweep *sweep, struct iop_segment *segment) {
    struct iop_window *window = segment->window;
    if (segment->is_traffic)
        apply_traffic(sweep, segment, -1);
    if (window && !window->final)
        iop_sweep_catch_up(sweep, window, segment->end);
    if (window && segment->in_effect)
        iop_window_apply(window, segment, -1);
    if (window)
        settle(sweep, segment);
    iop_segment_return(&sweep->pool, segment);
}

/* A window's times may have changed since the event was queued. */
static void take_window_event(struct iop_sweep *sweep, struct iop_heap_entry entry) {
    struct iop_window *window = iop_sparse_get(&sweep->window_by_slot, (uint32_t)entry.index);
    iop_time time = iop_event_time(entry.key);
    if (!window)
        return;
    if (iop_event_kind(entry.key) == IOP_WINDOW_OPENS && window->start == time)
        open_window(sweep, window);
    if (iop_event_kind(entry.key) == IOP_WINDOW_CLOSES && window->end == time && !window->final)
        close_window(sweep, window);
}

static void take_segment_event(struct iop_sweep *sweep, int64_t key) {
    struct iop_segment *segment = iop_queue_take(&sweep->segments, sizeof *segment + 64);
    const struct iop_segment *next = iop_queue_first(&sweep->segments);
    if (next && next->window)
        iop_prefetch(iop_window_node(next->window, next->node), sizeof(struct iop_window_node));
    bool ends = iop_event_kind(key) == IOP_SEGMENT_ENDS;
    if (!ends || segment->end > iop_event_time(key)) {
        iop_queue_add(&sweep->segments, ends ? LENGTHENED : BEGUN, &segment->link,
                      iop_event_key(segment->end, IOP_SEGMENT_ENDS));
        if (ends)
            return;
    }
    advance_traffic(sweep, iop_event_time(key));
    (ends ? end_segment : begin_segment)(sweep, segment);
}

static int64_t next_event(const struct iop_sweep *sweep) {
    return IOP_MIN(iop_queue_least(&sweep->segments), iop_heap_least(&sweep->borders));
}

void iop_sweep_to(struct iop_sweep *sweep, iop_time time) {
    for (int64_t key = 0; (key = next_event(sweep)) <= iop_event_key(time, IOP_WINDOW_CLOSES);) {
        if (key == iop_queue_least(&sweep->segments)) {
            take_segment_event(sweep, key);
        } else {
            advance_traffic(sweep, iop_event_time(key));
            take_window_event(sweep, iop_heap_pop(&sweep->borders));
        }
    }
    sweep->swept = IOP_MAX(sweep->swept, time);
}

/* The spans are in order of their beginnings. */
static void unpack_late(struct iop_sweep *sweep) {
    iop_time begin = sweep->late.spans.item[0].begin, end = begin;
    IOP_EACH (span, sweep->late.spans)
        end = IOP_MAX(end, span->end);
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
    IOP_EACH (window, sweep->windows)
        if ((*window)->opened && !(*window)->final)
            return 0;
    return next_event(sweep) < INT64_MAX ? iop_event_time(next_event(sweep)) : IOP_TIME_LIMIT;
}

void iop_sweep_detach(struct iop_sweep *sweep, struct iop_window *window) {
    IOP_EACH_QUEUED (link, sweep->segments) {
        struct iop_segment *segment = (struct iop_segment *)link;
        if (window->queued == 0)
            return;
        if (segment->window == window) {
            settle(sweep, segment);
            segment->window = NULL;
        }
    }
}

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
    iop_finished_free(&sweep->finished);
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
