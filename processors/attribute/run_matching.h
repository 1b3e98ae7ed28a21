/* Which run a job event tells of. Hooks and the scheduler's books give one run different times,
 * in any order, and a requeued job has several runs. */
#ifndef IOP_PROCESSORS_ATTRIBUTE_RUN_MATCHING_H
#define IOP_PROCESSORS_ATTRIBUTE_RUN_MATCHING_H

#include "processors/attribute/runs.h"

bool iop_same_cluster(const struct iop_run *run, const struct iop_job *job);

/* NULL if it is none that is known. */
struct iop_run *iop_matching_run(struct iop_runs *runs, const struct iop_job *job);

#endif
