/* A job's rates over time, for its charts. The number of bins is bounded, and they double in width
 * as the job grows, so a long job needs no more memory than a short one. */
#ifndef IOP_PROCESSORS_PROFILE_TIMELINE_H
#define IOP_PROCESSORS_PROFILE_TIMELINE_H

#include "processors/profile/segment.h"

/* What a bin integrates: first the flows, and then these. */
enum {
    IOP_BIN_FLOWS = IOP_FLOW_OPENS,
    IOP_BIN_LEAST = IOP_BIN_FLOWS,                    /* + direction */
    IOP_BIN_HIGHEST = IOP_BIN_LEAST + IOP_DIRECTIONS, /* + direction */
    IOP_BIN_ACTIVE = IOP_BIN_HIGHEST + IOP_DIRECTIONS,
    IOP_BIN_OBSERVED,
    IOP_BIN_VALUES,
};

enum { IOP_TIMELINE_BINS = 512 };

struct iop_bin {
    double value[IOP_BIN_VALUES];
};

/* Starts out zeroed. Times count from the job's start. */
struct iop_bins {
    struct iop_bin *item;
    size_t count, capacity;
    iop_time width;
};

/* Makes the bins no finer than `interval`. */
void iop_bins_widen(struct iop_bins *bins, iop_time interval);

/* The values of `level` held from `from` to `to`. */
void iop_bins_add(struct iop_bins *bins, iop_time from, iop_time to, const struct iop_bin *level);

/* The highest mean of a value in the bins from `from` to `to`. */
double iop_bins_highest(const struct iop_bins *bins, iop_time from, iop_time to, size_t value);

/* A node turns out to have been part of the job all along, with a rate of zero. */
void iop_bins_add_idle_node(struct iop_bins *bins);

/* What a timeline's lists point to. Rows of a power of two would share a set of the cache. */
struct iop_series_room {
    double series[IOP_SERIES_COUNT][IOP_TIMELINE_BINS + 8];
};

/* `present` has the counters that the source gives. `room` need not be initialised. */
void iop_bins_report(struct iop_bins *bins, iop_time duration, uint64_t nodes, uint64_t present,
                     struct iop_series_room *room, struct iop_timeline *timeline);

void iop_bins_persist(struct iop_bins *bins, struct iop_state *state);

#endif
