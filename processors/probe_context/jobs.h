/* Who the runs are that may have competed with a probe, by slot. */
#ifndef IOP_PROCESSORS_PROBE_CONTEXT_JOBS_H
#define IOP_PROCESSORS_PROBE_CONTEXT_JOBS_H

#include "runtime/plugin/contract.h"

struct iop_recent_job {
    const char *cluster, *job, *alias, *user, *name; /* `job` is NULL in an empty slot */
    const struct iop_name *first_node;
    iop_time start, end;
};

/* Starts out zeroed. */
struct iop_recent_jobs {
    struct iop_recent_job *item;
    size_t count, capacity;
};

void iop_recent_jobs_take(struct iop_recent_jobs *jobs, const struct iop_run_change *change);

/* NULL if it is not known. */
const struct iop_recent_job *iop_recent_job_at(const struct iop_recent_jobs *jobs, uint32_t slot);

/* Drops those that ended before `horizon`. */
void iop_recent_jobs_settle(struct iop_recent_jobs *jobs, iop_time horizon);

void iop_recent_jobs_persist(struct iop_recent_jobs *jobs, struct iop_state *state);
void iop_recent_jobs_free(struct iop_recent_jobs *jobs);

#endif
