/* What a whole file system has done so far, as running totals. A job's coverage is its part of the
 * difference between the totals at its start and at its end.
 *
 * The totals are wanted only at a few times. So the samples are not put in order: each is divided
 * among the stretches between the times that have been asked for. */
#ifndef IOP_PROCESSORS_PROFILE_TRAFFIC_H
#define IOP_PROCESSORS_PROFILE_TRAFFIC_H

#include "runtime/plugin/contract.h"

enum { IOP_TRAFFIC_BYTES, IOP_TRAFFIC_OPS, IOP_TRAFFIC_OPENS, IOP_TRAFFICS };

struct iop_traffic_totals {
    struct iop_sum sum[IOP_TRAFFICS];
};

struct iop_traffic_span {
    iop_time begin, end;
    double rate[IOP_TRAFFICS]; /* per second */
};

/* Starts out zeroed. */
struct iop_traffic {
    IOP_VECTOR(struct iop_traffic_span) spans; /* that go on after `until` */
    IOP_VECTOR(struct iop_heap_entry) asked;   /* times, with the totals to fill in */
    iop_time until;                            /* of `totals` */
    iop_time latest;                           /* at which there was traffic, up to `until` */
    struct iop_traffic_totals totals;
};

static inline struct iop_traffic_span iop_traffic_span_of(const double *amount, iop_time begin,
                                                          iop_time end) {
    double per_second = 1e6 / (double)(end - begin);
    return (struct iop_traffic_span){
        begin,
        end,
        { (amount[IOP_FLOW_BYTES] + amount[IOP_FLOW_BYTES + 1]) * per_second,
          (amount[IOP_FLOW_OPS] + amount[IOP_FLOW_OPS + 1]) * per_second,
          amount[IOP_FLOW_OPENS] * per_second }
    };
}

/* Only its part after `until` counts. */
static inline void iop_traffic_note(struct iop_traffic *traffic, struct iop_traffic_span span) {
    if (span.rate[0] + span.rate[1] + span.rate[2] > 0)
        *IOP_APPEND(traffic->spans) = span;
}

/* For a time up to `until` the present totals are given at once. For a later one, `totals` is
 * filled in by the next iop_traffic_advance, which must reach that time. */
void iop_traffic_ask(struct iop_traffic *traffic, iop_time time, struct iop_traffic_totals *totals);
void iop_traffic_advance(struct iop_traffic *traffic, iop_time time);

void iop_traffic_span_persist(struct iop_traffic_span *span, struct iop_state *state);
void iop_traffic_totals_persist(struct iop_traffic_totals *totals, struct iop_state *state);
void iop_traffic_persist(struct iop_traffic *traffic, struct iop_state *state);
void iop_traffic_free(struct iop_traffic *traffic);

#endif
