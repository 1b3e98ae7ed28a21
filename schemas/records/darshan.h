/* What one Darshan log tells of each mount. A job may write thousands of logs, and they may come in
 * any batches, so these records are stored, and the job's profiles are made again from all of them.
 * Their figures are whole numbers, whose sums do not depend on the order. */
#ifndef IOP_SCHEMAS_RECORDS_DARSHAN_H
#define IOP_SCHEMAS_RECORDS_DARSHAN_H

#include "schemas/records/results.h"

/* The cluster of the runs that are made of such logs. Their file systems begin with it too. */
#define IOP_DARSHAN "darshan"

struct iop_darshan_transfer {
    uint64_t bytes, ops, microseconds;
    struct iop_list size_histogram; /* of struct iop_size_bucket */
    struct iop_list bins;           /* of uint64_t, in bytes; unknown without a heat map */
};

struct iop_darshan_mount {
    const char *mount;
    struct iop_darshan_transfer transfer[IOP_DIRECTIONS];
    uint64_t opens, stats, syncs, renames, meta_microseconds;
    uint64_t unsure_bytes; /* the most that may be in the wrong bins */
    bool exact_sizes, has_mappings, has_all_files;
    struct iop_list files; /* of struct iop_file_totals, the heaviest first */
};

struct iop_darshan_log {
    const char *id; /* a hash of its header and its counters, so the same for each copy */
    const char *job, *user, *name;
    iop_time start, end;
    uint64_t processes, bin_microseconds;
    bool incomplete;        /* Darshan had no room for the records of some files */
    struct iop_list mounts; /* of struct iop_darshan_mount */
};

/* For sorting: the one with the most bytes first, and then by path. */
int iop_compare_file_totals(const void *a, const void *b);

#endif
