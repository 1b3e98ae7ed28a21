/* One file system's intervals of load. One that has gone out is kept for as long as late samples
 * may revise it. The first checkpoint after that packs it, so that later ones only copy bytes. */
#ifndef IOP_PROCESSORS_LOAD_BINS_H
#define IOP_PROCESSORS_LOAD_BINS_H

#include "processors/load/node_loads.h"
#include "runtime/base/heap.h"

enum { IOP_LOAD_STATE_VERSION = 4 };

/* Whose the traffic was. */
struct iop_load_causes {
    struct iop_amounts unattributed;
    struct iop_tally jobs, unknown_ids;
    struct iop_rollup folded; /* of the unknown ids that are no longer kept apart */
};

struct iop_load_bin {
    iop_time start, end;
    iop_time first, last; /* the part of it that any sample covers */
    iop_time heard;       /* node-microseconds covered by samples */
    uint64_t revision;
    struct iop_amounts all;
    struct iop_tally targets;
    struct iop_node_loads nodes;
    struct iop_load_causes causes;
    struct iop_load_causes *draft; /* the same with the provisional samples, if there are any */
};

/* Starts out zeroed. The heaps are by the bins' ends. */
struct iop_load_bins {
    struct iop_heap open;
    struct iop_heap unsettled;      /* have gone out with their drafts */
    struct iop_map by_start;        /* those two */
    struct iop_load_bin *recent[8]; /* a cache of that, by number */
    struct iop_heap kept;
    struct iop_map kept_by_start;
    iop_time dropped_until;
    size_t usual_jobs, usual_slots;     /* as in the last bin that was put away */
    size_t usual_nodes, usual_node_ids; /* as in the last that was sent */
};

/* Finds the bin, or opens it. One that had gone out is due again. */
struct iop_load_bin *iop_load_bin_open(struct iop_load_bins *bins, iop_time start,
                                       iop_time interval);

/* The same for the bin that starts at `number` intervals. */
static inline struct iop_load_bin *iop_load_bin_at(struct iop_load_bins *bins, int64_t number,
                                                   iop_time interval) {
    struct iop_load_bin **recent = &bins->recent[(uint64_t)number % IOP_COUNT_OF(bins->recent)];
    if (!*recent || (*recent)->start != number * interval)
        *recent = iop_load_bin_open(bins, number * interval, interval);
    return *recent;
}

void iop_load_bin_begin_draft(struct iop_load_bin *bin);
void iop_load_bin_drop_draft(struct iop_load_bin *bin);

/* Takes a bin that is in no heap. It is kept, unless it ends by `dropped_until`. */
void iop_load_bins_put_away(struct iop_load_bins *bins, struct iop_load_bin *bin);

/* Nothing before `time` will be revised. */
void iop_load_bins_drop(struct iop_load_bins *bins, iop_time time);

/* The slot may stand for another run from now on. */
void iop_load_bins_forget(struct iop_load_bins *bins, uint32_t slot);

void iop_load_bins_persist(struct iop_load_bins *bins, struct iop_state *state);
void iop_load_bins_free(struct iop_load_bins *bins);

#endif
