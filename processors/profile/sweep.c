#include "processors/profile/sweep.h"

#include "runtime/util/units.h"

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

static void apply_traffic(struct iop_sweep *sweep, const struct iop_segment *segment, int sign) {
    struct iop_rate_sum *rate = sweep->traffic_rate;
    const uint64_t *amount = segment->amount;
    if (segment->divisor > 0) {
        double per_second = 1e6 / (double)segment->divisor;
        uint64_t bytes = amount[IOP_FLOW_BYTES] + amount[IOP_FLOW_BYTES + 1];
        uint64_t ops = amount[IOP_FLOW_OPS] + amount[IOP_FLOW_OPS + 1];
        iop_rate_sum_change(&rate[IOP_TRAFFIC_BYTES], (double)bytes * per_second, sign);
        iop_rate_sum_change(&rate[IOP_TRAFFIC_OPS], (double)ops * per_second, sign);
        iop_rate_sum_change(&rate[IOP_TRAFFIC_OPENS], (double)amount[IOP_FLOW_OPENS] * per_second,
                            sign);
    }
    if (sweep->key.side != IOP_SERVER || !segment->observed)
        return;
    struct iop_target *target = &sweep->targets.item[segment->node];
    sweep->data_targets += !target->counted;
    sweep->interval = IOP_MAX(sweep->interval, segment->interval);
    target->counted = true;
    if (target->observers == (sign > 0 ? 0 : 1))
        iop_rate_sum_change(&rate[IOP_TRAFFIC_TARGETS], 1, sign);
    target->observers += (uint32_t)sign;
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
    if (window->is_server) {
        iop_window_set_width(window, sweep->data_targets);
        iop_window_note_interval(window, sweep->interval);
    }
    iop_window_advance(window, time, &sweep->traffic);
}

static void make_due(struct iop_sweep *sweep, struct iop_window *window) {
    if (!window->revised)
        *IOP_PUSH(sweep->closed) = window->slot;
    window->revised = true;
}

static void close_window(struct iop_sweep *sweep, struct iop_window *window) {
    iop_sweep_catch_up(sweep, window, window->end);
    window->final = true;
    make_due(sweep, window);
}

static void queue_window(struct iop_sweep *sweep, const struct iop_window *window, iop_time time,
                         enum iop_event event) {
    iop_heap_push(&sweep->borders,
                  (struct iop_heap_entry){ iop_event_key(time, event), .index = window->slot });
}

void iop_sweep_schedule(struct iop_sweep *sweep, struct iop_window *window, iop_time start,
                        iop_time end) {
    if (!window->opened && start != window->start) {
        window->start = start;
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
    struct iop_window_node *node = &window->nodes.item[segment->node];
    if (node->idle == segment)
        node->idle = NULL;
    window->queued--;
    iop_window_settle(window, segment);
    if (window->final && segment->nonzero)
        make_due(sweep, window);
}

/* The part of a late segment that lies in swept time counts in the totals, but not in the rates. */
static void queue_segment(struct iop_sweep *sweep, struct iop_segment *segment) {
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

static struct iop_segment *make_segment(struct iop_sweep *sweep, const struct iop_sample *sample,
                                        const struct iop_counters *part, uint64_t nonzero) {
    static const enum iop_counter source[IOP_FLOWS] = {
        IOP_READ_BYTES, IOP_WRITE_BYTES, IOP_READ_OPS,  IOP_WRITE_OPS, IOP_COUNTER_COUNT,
        IOP_READ_TIME,  IOP_WRITE_TIME,  IOP_META_TIME, IOP_OPENS,
    };
    /* A histogram cannot be divided, so a part of a sample goes by its mean size. */
    uint64_t sizes = nonzero && part == &sample->counters ? sample->sizes.present : 0;
    struct iop_segment *segment = iop_segment_take(&sweep->pool, nonzero, sizes);
    *segment = (struct iop_segment){ .interval = sample->interval,
                                     .present = sample->counters.present,
                                     .nonzero = nonzero,
                                     .sizes = sizes };
    for (size_t flow = 0; flow < IOP_FLOWS; flow++)
        segment->amount[flow] = iop_counters_get(&sample->counters, source[flow], 0);
    segment->amount[IOP_FLOW_META] = iop_counters_meta(&sample->counters, 0);
    uint64_t *value = segment->value;
    IOP_EACH_BIT (i, nonzero)
        *value++ = part->value[i];
    IOP_EACH_BIT (i, sizes)
        *value++ = sample->sizes.value[i];
    return segment;
}

static uint32_t target_index(struct iop_sweep *sweep, const struct iop_name *name) {
    uint32_t number = iop_roster_number(&sweep->roster, name);
    IOP_EXTEND(sweep->targets, sweep->roster.names.count);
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
    struct iop_window *window = sweep->windows.item[share->slot];
    uint32_t index = window->is_server ? target_index(sweep, sample->node) : share->node;
    struct iop_window_node *node = &IOP_AT(window->nodes, index);
    bool is_idle = !sample_nonzero && !attribution->overlong;
    window->doubts |=
        (sample->reset ? IOP_DOUBT_RESET : 0U) | (sample->lower_bound ? IOP_DOUBT_LOWER_BOUND : 0U);
    if (attribution->overlong && !window->is_server)
        window->unrated_time += (double)(share->end - share->begin);
    if (is_idle && lengthen_idle(node->idle, sample, share))
        return false;

    bool is_whole = share->counters == &sample->counters;
    struct iop_segment *segment =
        make_segment(sweep, sample, share->counters,
                     is_whole ? sample_nonzero : iop_counters_nonzero(share->counters));
    bool is_traffic = !window->is_server && attribution->share_count == 1 && !is_idle &&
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
    queue_segment(sweep, segment);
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
    struct iop_window *window = sweep->windows.item[entry.index];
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
        iop_prefetch(&next->window->nodes.item[next->node], sizeof(struct iop_window_node));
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

iop_time iop_sweep_first_busy(const struct iop_sweep *sweep) {
    IOP_EACH (window, sweep->windows)
        if (*window && (*window)->opened && !(*window)->final)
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
