/* The calls of squeue and sacct that make up one read. */
#ifndef IOP_PRODUCERS_SLURM_QUERIES_H
#define IOP_PRODUCERS_SLURM_QUERIES_H

#include "runtime/plugin/read_plan.h"

/* After sacct's rows comes the mark, this, and STATUS|UNTIL|WHAT IT SAID. Its exit status is 0 if
 * all ends up to the time UNTIL were among the rows. */
#define IOP_SACCT_OUTCOME "outcome|"

struct iop_slurm_queries {
    char *squeue, *sacct; /* paths; the latter may be NULL */
    iop_time lag, deadline;
};

void iop_slurm_plan(const struct iop_slurm_queries *queries, struct iop_plan *plan);

#endif
