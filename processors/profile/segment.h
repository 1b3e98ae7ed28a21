/* A segment is one run's share of one sample, seen as a span of time in which the node's rates are
 * constant. Its two ends are the breakpoints that the run's window takes in order. A node's samples
 * follow each other without a gap, so one breakpoint usually ends one segment and begins the next.
 * Segments come from a pool, since each busy sample needs one. */
#ifndef IOP_PROCESSORS_PROFILE_SEGMENT_H
#define IOP_PROCESSORS_PROFILE_SEGMENT_H

#include "runtime/plugin/contract.h"

/* In the order in which they take place at one instant. A key holds a time and, below it, the kind
 * of event. These numbers are in checkpoints. */
enum iop_sweep_event { IOP_SEGMENT_ENDS = 0, IOP_SEGMENT_BEGINS = 4 };

enum { IOP_EVENT_BITS = 3 };

static inline int64_t iop_event_key(iop_time time, enum iop_sweep_event event) {
    return time << IOP_EVENT_BITS | event;
}

static inline bool iop_event_ends(int64_t key) {
    return (key & ((1 << IOP_EVENT_BITS) - 1)) == IOP_SEGMENT_ENDS;
}

static inline iop_time iop_event_time(int64_t key) {
    return key >> IOP_EVENT_BITS;
}

struct iop_segment {
    struct iop_link link;
    struct iop_segment *follower; /* begins where this ends, and is queued only then */
    iop_time begin, end;
    double divisor; /* a rate is an amount over this many microseconds; infinite gives none */
    iop_time interval;
    double fraction; /* the job's unrounded part of the amounts */
    uint32_t node;   /* its place in the window */
    uint32_t doubts; /* of the job's part */
    uint8_t values;
    bool observed;  /* counts as time that was watched */
    bool is_idle;   /* and may be lengthened */
    bool has_rate;  /* its divisor is finite */
    bool in_effect; /* its rates are part of its window's */
    uint64_t present;
    uint64_t sizes;         /* the buckets of the source's own histogram */
    struct iop_flows flows; /* of the whole sample, but `nonzero` is of the job's rounded part */
    uint64_t value[];       /* one for each bit of `nonzero`, and of `sizes` */
};

/* Keeps used segments for the next samples. Starts out zeroed. */
struct iop_segment_pool {
    struct iop_segment *unused[2 * 64 + 1]; /* by their number of values */
};

static inline size_t iop_segment_size(size_t values) {
    return sizeof(struct iop_segment) + values * sizeof(uint64_t);
}

/* Sets only `values`. */
static inline struct iop_segment *iop_segment_take(struct iop_segment_pool *pool, size_t values) {
    struct iop_segment *segment = pool->unused[values];
    if (!segment) {
        segment = iop_alloc(iop_segment_size(values));
        segment->values = (uint8_t)values;
    }
    pool->unused[values] = segment->follower;
    iop_prefetch(segment->follower, iop_segment_size(4));
    return segment;
}

static inline void iop_segment_return(struct iop_segment_pool *pool, struct iop_segment *segment) {
    segment->follower = pool->unused[segment->values];
    pool->unused[segment->values] = segment;
}

void iop_segment_pool_free(struct iop_segment_pool *pool);

static inline void iop_segment_set_divisor(struct iop_segment *segment, iop_time divisor) {
    segment->has_rate = divisor > 0;
    segment->divisor = divisor > 0 ? (double)divisor : (double)INFINITY;
}

/* Of two neighbouring flows, per second. One division, so that a rate that equals a threshold comes
 * out exactly equal. */
static inline iop_pair iop_segment_rates(const struct iop_segment *segment, size_t pair) {
    return ((const iop_pair *)segment->flows.amount)[pair] * 1e6 / segment->divisor;
}

/* Without its links. When loading, pass NULL. */
struct iop_segment *iop_segment_persist(struct iop_segment *segment, struct iop_segment_pool *pool,
                                        struct iop_state *state);

/* State before version 4 has no IOP_FLOW_METADATA. There, IOP_FLOW_META stands in for it. */
static inline bool iop_flow_is_saved(const struct iop_state *state, size_t flow) {
    return flow != IOP_FLOW_METADATA || state->version >= 4;
}

/* Of values that begin with the flows. */
void iop_flows_persist(double *values, size_t count, struct iop_state *state);

#endif
