/* A file system's recent I/O. Samples that cover about the same time are added up in one span. */
#ifndef IOP_PROCESSORS_PROBE_CONTEXT_TRAFFIC_H
#define IOP_PROCESSORS_PROBE_CONTEXT_TRAFFIC_H

#include "runtime/plugin/contract.h"

/* META is as in schemas/records/metadata.h. */
enum iop_traffic_amount {
    IOP_AMOUNT_BYTES,
    IOP_AMOUNT_OPS,
    IOP_AMOUNT_OPENS,
    IOP_AMOUNT_STATS,
    IOP_AMOUNT_META,
    IOP_AMOUNTS
};

/* One run's part of a span. */
struct iop_span_part {
    uint32_t slot;
    uint64_t bytes, meta;
};

struct iop_span_parts {
    struct iop_span_part *item;
    size_t count, capacity;
};

struct iop_span {
    iop_time t0, t1;
    iop_time grain; /* its samples' ends are the same when rounded down to this */
    uint64_t samples;
    uint64_t known; /* a bit for each amount that the source counts */
    uint64_t amount[IOP_AMOUNTS];
    double largest_request;      /* the highest mean of any sample, in bytes */
    struct iop_span_parts parts; /* may have a run several times */
};

/* Starts out zeroed. */
struct iop_recent_traffic {
    const struct iop_name *node; /* whose own disks these are; NULL for a shared file system */
    IOP_VECTOR(struct iop_span) spans;
    IOP_VECTOR(uint32_t) last_part; /* by slot: where to look first */
};

void iop_recent_traffic_add(struct iop_recent_traffic *traffic,
                            const struct iop_attribution *attribution);

/* Drops the spans that end before `horizon`, and the minor runs of those that end by `complete`. */
void iop_recent_traffic_settle(struct iop_recent_traffic *traffic, iop_time horizon,
                               iop_time complete);

/* The slot is about to stand for another run. */
void iop_recent_traffic_forget(struct iop_recent_traffic *traffic, uint32_t slot);

/* Leaves each run in it once, in order of slot. */
void iop_span_parts_merge(struct iop_span_parts *parts);

void iop_recent_traffic_persist(struct iop_recent_traffic *traffic, struct iop_state *state);
void iop_recent_traffic_free(struct iop_recent_traffic *traffic);

#endif
