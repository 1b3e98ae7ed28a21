/* What one job did on one mount, added up from Darshan's records of its files. */
#ifndef IOP_PRODUCERS_DARSHAN_USAGE_H
#define IOP_PRODUCERS_DARSHAN_USAGE_H

#include "runtime/base/map.h"
#include "runtime/base/memory.h"
#include "schemas/records/probe.h"
#include "schemas/records/results.h"

/* The POSIX counters of one file and rank. Times are seconds, from the job's start. */
struct iop_darshan_record {
    char id[24];
    int64_t rank; /* -1 for all */
    uint64_t bytes[IOP_DIRECTIONS], ops[IOP_DIRECTIONS], opens, stats;
    double first[IOP_DIRECTIONS], last[IOP_DIRECTIONS], spent[IOP_DIRECTIONS];
    double meta_spent, slowest_rank;
};

/* Starts out zeroed, but for `mount` and `fs`, which it owns. */
struct iop_darshan_usage {
    char *mount, *fs; /* the name may be NULL */
    struct iop_darshan_flow {
        uint64_t bytes, ops, shared_bytes;
        double first, last;
        double shared_seconds;
        IOP_VECTOR(double) rank_seconds;
        struct iop_map files;
    } flow[IOP_DIRECTIONS];
    uint64_t opens, stats;
};

void iop_darshan_add(struct iop_darshan_usage *usage, const struct iop_darshan_record *record);

/* Sets the probe's operation, motif, times, rate and counts. The flow must have bytes. */
void iop_darshan_describe(const struct iop_darshan_usage *usage, enum iop_direction direction,
                          iop_time job_start, struct iop_probe *probe);

void iop_darshan_free(struct iop_darshan_usage *usage);

#endif
