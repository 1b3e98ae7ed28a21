/* The workers of a probe are threads on this node, or the ranks of an MPI job. The motifs are
 * written once for both. */
#ifndef IOP_TOOLS_PROBE_WORKERS_H
#define IOP_TOOLS_PROBE_WORKERS_H

#include "runtime/base/error.h"

#include <stdint.h>

enum iop_combination { IOP_TEAM_SUM, IOP_TEAM_MAX };

/* One worker's view. */
struct iop_team {
    uint64_t rank, size, nodes;
    /* Waits for all workers, and gives each the same result. */
    int64_t (*combine)(const struct iop_team *team, enum iop_combination how, int64_t value);
    void *context;
};

typedef void (*iop_team_work)(const struct iop_team *team, void *context);

/* Rank 0 is the calling thread. */
int iop_work_in_threads(uint64_t count, iop_team_work work, void *context, struct iop_error *err);

/* How many copies of this program a launcher such as srun or mpiexec has started; else 1. */
uint64_t iop_launched_copies(void);

/* Works as one of those copies. */
int iop_work_in_ranks(iop_team_work work, void *context, struct iop_error *err);

/* What libiopulse-probe-mpi.so has under the name "iop_mpi". */
struct iop_mpi {
    int (*join)(struct iop_team *team); /* 0, or else MPI's error */
    void (*leave)(void);
};

#endif
