/* The recorded I/O that drives the model: what each job asked of each node, interval by interval.
 */
#ifndef IOP_TOOLS_SIMULATE_DEMAND_H
#define IOP_TOOLS_SIMULATE_DEMAND_H

#include "runtime/replay/probe_list.h"
#include "schemas/records/results.h"

/* One interval, over all file systems. */
struct iop_io_interval {
    iop_time begin, end;
    double bytes[IOP_DIRECTIONS];
    float ops[IOP_DIRECTIONS];      /* as logged; NAN if the source does not count them */
    float requests[IOP_DIRECTIONS]; /* once the large ones are split */
};

#define IOP_NO_JOB UINT32_MAX

/* One track of one job, by their indexes. */
struct iop_track_index {
    uint32_t job, track;
};

/* Intervals that follow each other on one node. */
struct iop_io_track {
    IOP_VECTOR(struct iop_io_interval) intervals;
    uint32_t node;
    struct iop_track_index after; /* what had the node before it; the job may be IOP_NO_JOB */
};

struct iop_io_tracks {
    struct iop_io_track *item;
    size_t count, capacity;
};

struct iop_demand_job {
    struct iop_run_facts facts;
    iop_time start, end; /* within the archive */
    bool is_sampled;
    bool is_counted[IOP_DIRECTIONS]; /* if not, its bytes are unknown and modelled as none */
    uint64_t bytes[IOP_DIRECTIONS];
    struct iop_io_tracks tracks; /* one for each of its nodes, without the idle intervals */
};

/* Starts out zeroed. A node's number is the id of its name, so some numbers are unused. */
struct iop_demand {
    IOP_VECTOR(struct iop_demand_job) jobs;
    struct iop_io_tracks unattributed; /* by node */
    struct iop_io_tracks log;          /* by node: its samples undivided, the idle ones too */
    struct iop_probe_list probes;
    iop_time first, last;
    uint64_t nodes;                 /* that have samples */
    uint64_t samples, long_samples; /* all that are used, and those of IOP_LONG_SAMPLE */
    uint64_t overlong;              /* left out, though they have I/O */
    uint64_t local_samples;         /* left out, as they are of the nodes' own disks */
    iop_time long_interval;         /* the usual length of the long ones */
    uint64_t bytes[IOP_DIRECTIONS];
    uint64_t counting[IOP_DIRECTIONS]; /* the samples that have those bytes */
};

/* Well above the two minutes that the model was verified with. */
#define IOP_LONG_SAMPLE (5 * IOP_MINUTE)

/* Once all is recorded: joins the intervals of a node's file systems, sorts the jobs by start, and
 * finds which follows which. A probe that was given twice is kept once. */
void iop_demand_arrange(struct iop_demand *demand);

void iop_demand_free(struct iop_demand *demand);

/* These two are IOP_NO_COUNT if no sample had that direction. */
static inline uint64_t iop_job_bytes(const struct iop_demand_job *job, size_t direction) {
    return job->is_counted[direction] ? job->bytes[direction] : IOP_NO_COUNT;
}

static inline uint64_t iop_demand_bytes(const struct iop_demand *demand, size_t direction) {
    return demand->counting[direction] ? demand->bytes[direction] : IOP_NO_COUNT;
}

/* The model's time: seconds since the first sample began. */
static inline double iop_demand_seconds(const struct iop_demand *demand, iop_time time) {
    return time > demand->first ? (double)(time - demand->first) / 1e6 : 0;
}

#endif
