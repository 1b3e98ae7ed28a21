/* What one running job has been doing on one side of a file system: through which nodes its bytes
 * went, at what times it wrote bursts, and how long it waited. The rules serial_io, stalled and
 * io_bound judge by this. */
#ifndef IOP_PROCESSORS_DETECT_JOB_ACTIVITY_H
#define IOP_PROCESSORS_DETECT_JOB_ACTIVITY_H

#include "processors/detect/load_sources.h"
#include "runtime/base/map.h"

enum { IOP_BURSTS_KEPT = 9 };

/* A node of the job's; on servers, a host that its ids name. */
struct iop_worker {
    iop_pair bytes; /* by direction */
    const char *host;
};

struct iop_rhythm {
    uint64_t bursts;
    iop_time start[IOP_BURSTS_KEPT]; /* of burst n at n modulo their number */
    double bytes[IOP_BURSTS_KEPT];   /* the same */
    iop_time last_busy;
    iop_time last_unseen;
    iop_time grain; /* the length of its latest sample */
    double peak;
    iop_time period;                /* 0 unless the bursts so far were regular */
    iop_time last_period, was_busy; /* `period` and `last_busy` before the latest step; not saved */
};

/* Sums over the run. They are brought up to date only when the rates change, so their rounding is
 * the same however often a rule looks at them. */
struct iop_waiting {
    iop_time since; /* of the rates, and the end of the sums; 0 before any time */
    struct iop_io_mix rates, sums;
    double node_rate, node_seconds; /* as `waited`, but at most one thread for each node */
};

/* Takes the rates from `time` on. */
void iop_waiting_step(struct iop_waiting *waiting, iop_time time, struct iop_io_mix rates,
                      double nodes);

/* The sums as they are at a later time. */
struct iop_waiting iop_waiting_at(struct iop_waiting waiting, iop_time time);

struct iop_job_activity {
    /* Steps that end by then only go on writing at this rate. Neither is saved. */
    iop_time steady_until;
    double written;
    uint32_t slot;
    bool is_muddled; /* some of its I/O cannot be told from another job's */
    bool is_suspect; /* of serial I/O */
    iop_pair bytes;  /* by direction */
    IOP_VECTOR(struct iop_worker) workers;
    struct iop_map by_host; /* to 1 + the index */
    uint32_t leader[IOP_DIRECTIONS];
    struct iop_rhythm rhythm;
    struct iop_waiting waiting;
};

/* Adds the bytes of the samples' own parts between two times. */
void iop_job_activity_add(struct iop_job_activity *activity, const struct iop_cohort *cohort,
                          enum iop_side side, iop_time from, iop_time to);

/* Takes the job's rate of writing in one step. It is busy above `floor` and a tenth of its peak. */
void iop_rhythm_step(struct iop_rhythm *rhythm, iop_time from, iop_time to, double rate,
                     double floor);

void iop_job_activity_persist(struct iop_job_activity *activity, struct iop_state *state);
void iop_job_activity_destroy(struct iop_job_activity *activity);

#endif
