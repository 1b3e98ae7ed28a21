/* Samples that are still being added up. */
#ifndef IOP_RUNTIME_TRACES_SAMPLE_BINS_H
#define IOP_RUNTIME_TRACES_SAMPLE_BINS_H

#include "runtime/base/map.h"
#include "runtime/base/memory.h"
#include "runtime/input/reading_sort.h"

/* Compared as bytes, so it has no padding. */
struct iop_sample_key {
    const struct iop_name *node, *fs;
    iop_time t0, t1;
    char job[IOP_JOB_ID_LIMIT + 1];
};

/* Starts out zeroed. */
struct iop_sample_bins {
    struct iop_map by_key;
    IOP_VECTOR(struct iop_keyed_sample *) all;
    struct iop_keyed_sample *last;
};

/* An empty one at first. It stays where it is until the bins are emptied. */
struct iop_sample *iop_sample_bin(struct iop_sample_bins *bins, const struct iop_sample_key *key);

/* Gives each to `take`, which may be NULL, and frees them. */
int iop_sample_bins_empty(struct iop_sample_bins *bins, iop_found_taker take, void *context,
                          struct iop_error *err);

#endif
