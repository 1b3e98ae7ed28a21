#include "processors/profile/late.h"

#include "runtime/base/units.h"

/* A node that is always late must not have every finished job's profile sent at every tick. */
#define GATHERED_FOR (10 * IOP_MINUTE)
enum { MOST_SPANS = 4096 };

static int compare_spans(const void *a, const void *b) {
    const struct iop_traffic_span *x = a, *y = b;
    return x->begin != y->begin ? IOP_COMPARE(x->begin, y->begin) : IOP_COMPARE(x->end, y->end);
}

/* Nodes are read at the same instants, so most spans are there many times. */
static void merge(struct iop_late_traffic *late) {
    size_t kept = 0;
    IOP_SORT(late->spans, compare_spans);
    IOP_EACH (span, late->spans) {
        if (kept == 0 || compare_spans(&late->spans.item[kept - 1], span) != 0) {
            late->spans.item[kept++] = *span;
            continue;
        }
        for (size_t i = 0; i < IOP_TRAFFICS; i++)
            late->spans.item[kept - 1].traffic.rate[i] += span->traffic.rate[i];
        late->spans.item[kept - 1].targets += span->targets;
    }
    late->spans.count = kept;
}

void iop_late_add(struct iop_late_traffic *late, struct iop_late_span span, iop_time swept) {
    if (late->spans.count == 0)
        late->since = swept;
    late->is_coming = true;
    *IOP_PUSH(late->spans) = span;
}

bool iop_late_is_due(struct iop_late_traffic *late, iop_time time) {
    bool is_due = late->spans.count > 0 && (!late->is_coming || late->spans.count > MOST_SPANS ||
                                            time - late->since >= GATHERED_FOR);
    late->is_coming = false;
    if (is_due)
        merge(late);
    return is_due;
}

bool iop_late_apply(const struct iop_late_traffic *late, struct iop_window *window) {
    iop_time end = window->end == IOP_NO_TIME ? IOP_FOREVER : window->end;
    bool has_changed = false;
    if (!window->opened || end <= late->spans.item[0].traffic.begin)
        return false;
    IOP_EACH (span, late->spans) {
        iop_time from = IOP_MAX(span->traffic.begin, window->start),
                 to = IOP_MIN(span->traffic.end, end);
        if (from >= to)
            continue;
        for (size_t i = 0; i < IOP_TRAFFICS; i++)
            iop_sum_add(&window->traffic_at_start.sum[i],
                        -span->traffic.rate[i] * iop_seconds(to - from));
        if (span->targets > 0)
            iop_window_observe_late(window, from, to, span->targets);
        has_changed = true;
    }
    return has_changed;
}

void iop_late_persist(struct iop_late_traffic *late, struct iop_state *state) {
    iop_state_i64(state, &late->since);
    iop_state_bool(state, &late->is_coming);
    IOP_STATE_LENGTH(state, late->spans);
    IOP_EACH (span, late->spans) {
        iop_traffic_span_persist(&span->traffic, state);
        iop_state_reals(state, &span->targets, 1);
    }
}
