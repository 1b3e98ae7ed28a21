/* A segment is one run's share of one sample, seen as a span of time in which the node's rates are
 * constant. Its two ends are the breakpoints that the sweep takes in order. Segments come from a
 * pool, since each busy sample needs one. */
#ifndef IOP_PROCESSORS_PROFILE_SEGMENT_H
#define IOP_PROCESSORS_PROFILE_SEGMENT_H

#include "runtime/plugin/contract.h"

/* The sums of a sample's counters that are followed over time. */
enum iop_flow {
    IOP_FLOW_BYTES,                                 /* + direction */
    IOP_FLOW_OPS = IOP_FLOW_BYTES + IOP_DIRECTIONS, /* + direction */
    IOP_FLOW_META = IOP_FLOW_OPS + IOP_DIRECTIONS,
    IOP_FLOW_TIME, /* + direction */
    IOP_FLOW_META_TIME = IOP_FLOW_TIME + IOP_DIRECTIONS,
    IOP_FLOW_METADATA, /* as it is shown; IOP_FLOW_META is `meta_ops` */
    IOP_FLOW_OPENS,
    IOP_FLOWS,
    IOP_TRANSFER_FLOWS = IOP_FLOW_META, /* bytes and ops come first */
};

struct iop_segment {
    struct iop_link link;
    struct iop_window *window; /* NULL if it is no job's */
    iop_time begin, end;
    iop_time divisor; /* a rate is an amount over this; 0 gives none */
    iop_time interval;
    double fraction; /* the job's unrounded part of the amounts */
    uint32_t node;
    uint32_t doubts;            /* of the job's part */
    bool observed;              /* counts as time that was watched */
    bool is_traffic;            /* counts toward the whole file system's load */
    bool in_effect;             /* its rates are part of its window's */
    uint64_t amount[IOP_FLOWS]; /* of the whole sample */
    uint64_t present, nonzero;  /* the counters of the job's rounded part */
    uint64_t sizes;             /* the buckets of the source's own histogram */
    uint64_t value[];           /* one for each bit of `nonzero`, and of `sizes` */
};

/* Keeps used segments for the next samples. Starts out zeroed. */
struct iop_segment_pool {
    void *unused[2 * 64 + 1]; /* by their number of values */
};

/* Sets only `nonzero` and `sizes`. */
struct iop_segment *iop_segment_take(struct iop_segment_pool *pool, uint64_t nonzero,
                                     uint64_t sizes);
void iop_segment_return(struct iop_segment_pool *pool, struct iop_segment *segment);
void iop_segment_pool_free(struct iop_segment_pool *pool);

/* All but `link` and `window`. When loading, pass NULL. */
struct iop_segment *iop_segment_persist(struct iop_segment *segment, struct iop_segment_pool *pool,
                                        struct iop_state *state);

/* State before version 4 has no IOP_FLOW_METADATA. There, IOP_FLOW_META stands in for it. */
static inline bool iop_flow_is_saved(const struct iop_state *state, size_t flow) {
    return flow != IOP_FLOW_METADATA || state->version >= 4;
}

/* Of values that begin with the flows. */
void iop_flows_persist(double *values, size_t count, struct iop_state *state);

/* Per second. One division, so that a rate that equals a threshold comes out exactly equal. */
static inline double iop_segment_rate(const struct iop_segment *segment, size_t flow) {
    return (double)(int64_t)segment->amount[flow] * 1e6 / (double)segment->divisor;
}

#endif
