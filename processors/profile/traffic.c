#include "processors/profile/traffic.h"

#include <assert.h>

/* The time from the end of the stretch before, up to `end`. */
struct traffic_stretch {
    iop_time end;
    double part[IOP_TRAFFICS]; /* of the spans that begin or end in it, in rate-microseconds */
    struct iop_sum change[IOP_TRAFFICS]; /* of the summed rate of those that cover all of it */
    long more_spans;                     /* the same for their number */
};

void iop_traffic_ask(struct iop_traffic *traffic, iop_time time,
                     struct iop_traffic_totals *totals) {
    if (time <= traffic->until)
        *totals = traffic->totals;
    else
        *IOP_PUSH(traffic->asked) = (struct iop_heap_entry){ time, .pointer = totals };
}

static int compare_keys(const void *a, const void *b) {
    return IOP_COMPARE(((const struct iop_heap_entry *)a)->key,
                       ((const struct iop_heap_entry *)b)->key);
}

/* The first of `count` that ends at or after `time`, which the last one does. */
static struct traffic_stretch *stretch_of(struct traffic_stretch *first, size_t count,
                                          iop_time time) {
    for (size_t half = 0; (half = count / 2) > 0; count -= half)
        first += first[half - 1].end < time ? half : 0;
    return first;
}

static void add_part(struct traffic_stretch *stretch, const double *rate, iop_time duration) {
    for (size_t i = 0; i < IOP_TRAFFICS; i++)
        stretch->part[i] += rate[i] * (double)duration;
}

static void change_rate(struct traffic_stretch *stretch, const double *rate, int sign) {
    for (size_t i = 0; i < IOP_TRAFFICS; i++)
        iop_sum_add(&stretch->change[i], sign * rate[i]);
    stretch->more_spans += sign;
}

static void divide(struct traffic_stretch *stretches, size_t count, const double *rate,
                   iop_time begin, iop_time end) {
    enum { FEW = 3 };
    struct traffic_stretch *stretch = stretch_of(stretches, count, begin + 1);
    if (stretches + count - stretch > FEW && stretch[FEW].end < end) {
        struct traffic_stretch *last = stretch_of(stretches, count, end);
        add_part(stretch, rate, stretch->end - begin);
        change_rate(stretch + 1, rate, 1);
        change_rate(last, rate, -1);
        begin = last[-1].end;
        stretch = last;
    }
    for (; stretch->end < end; begin = stretch++->end)
        add_part(stretch, rate, stretch->end - begin);
    add_part(stretch, rate, end - begin);
}

static void divide_spans(struct iop_traffic *traffic, struct traffic_stretch *stretches,
                         size_t count) {
    iop_time from = traffic->until, to = stretches[count - 1].end, latest = traffic->latest;
    struct iop_traffic_span *kept = traffic->spans.item;
    for (size_t i = 0, spans = traffic->spans.count; i < spans; i++) {
        const struct iop_traffic_span *span = &traffic->spans.item[i];
        iop_time begin = IOP_MAX(span->begin, from), end = IOP_MIN(span->end, to);
        if (begin < end) {
            divide(stretches, count, span->rate, begin, end);
            latest = IOP_MAX(latest, end);
        }
        if (span->end > to)
            *kept++ = *span;
    }
    traffic->spans.count = (size_t)(kept - traffic->spans.item);
    traffic->latest = latest;
}

static void add_up(struct iop_traffic *traffic, const struct traffic_stretch *stretches,
                   size_t count) {
    struct iop_sum rate[IOP_TRAFFICS] = { 0 };
    long spans = 0;
    size_t answered = 0;
    for (const struct traffic_stretch *stretch = stretches; stretch < stretches + count;
         stretch++) {
        spans += stretch->more_spans;
        for (size_t i = 0; i < IOP_TRAFFICS; i++) {
            iop_sum_add(&rate[i], stretch->change[i].high);
            iop_sum_add(&rate[i], stretch->change[i].low);
            rate[i] = spans > 0 ? rate[i] : (struct iop_sum){ 0 };
            double whole = iop_sum_value(rate[i]) * (double)(stretch->end - traffic->until);
            iop_sum_add(&traffic->totals.sum[i], (whole + stretch->part[i]) / 1e6);
        }
        traffic->until = stretch->end;
        for (; answered < traffic->asked.count && traffic->asked.item[answered].key == stretch->end;
             answered++)
            *(struct iop_traffic_totals *)traffic->asked.item[answered].pointer = traffic->totals;
    }
    assert(answered == traffic->asked.count);
}

void iop_traffic_advance(struct iop_traffic *traffic, iop_time time) {
    if (time <= traffic->until)
        return;
    struct traffic_stretch *stretches = iop_alloc((traffic->asked.count + 1) * sizeof *stretches);
    size_t count = 0;
    IOP_SORT(traffic->asked, compare_keys);
    IOP_EACH (asked, traffic->asked)
        if (asked->key < time && (count == 0 || stretches[count - 1].end < asked->key))
            stretches[count++].end = asked->key;
    stretches[count++].end = time;
    if (traffic->spans.count > 0)
        divide_spans(traffic, stretches, count);
    add_up(traffic, stretches, count);
    traffic->asked.count = 0;
    free(stretches);
}

void iop_traffic_span_persist(struct iop_traffic_span *span, struct iop_state *state) {
    iop_state_i64(state, &span->begin);
    iop_state_i64(state, &span->end);
    iop_state_reals(state, span->rate, IOP_TRAFFICS);
}

void iop_traffic_totals_persist(struct iop_traffic_totals *totals, struct iop_state *state) {
    for (size_t i = 0; i < IOP_TRAFFICS; i++)
        iop_state_sum(state, &totals->sum[i]);
}

void iop_traffic_persist(struct iop_traffic *traffic, struct iop_state *state) {
    iop_state_i64(state, &traffic->until);
    iop_state_i64(state, &traffic->latest);
    iop_traffic_totals_persist(&traffic->totals, state);
    IOP_STATE_LENGTH(state, traffic->spans);
    IOP_EACH (span, traffic->spans)
        iop_traffic_span_persist(span, state);
}

void iop_traffic_free(struct iop_traffic *traffic) {
    free(traffic->spans.item);
    free(traffic->asked.item);
}
