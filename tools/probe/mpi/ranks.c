/* Has all that a probe needs of MPI. It is a module of its own, so that iopulse needs no MPI to
 * start. */
#include "tools/probe/workers.h"

#include <mpi.h>
#include <stddef.h>

static int64_t combine(const struct iop_team *team, enum iop_combination how, int64_t value) {
    int64_t result = 0;
    (void)team;
    MPI_Allreduce(&value, &result, 1, MPI_INT64_T, how == IOP_TEAM_SUM ? MPI_SUM : MPI_MAX,
                  MPI_COMM_WORLD);
    return result;
}

static int join(struct iop_team *team) {
    int rank = 0, size = 0, rank_on_node = 0;
    MPI_Comm node;
    int rc = MPI_Init(NULL, NULL);
    if (rc != MPI_SUCCESS)
        return rc;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &rank_on_node);
    MPI_Comm_free(&node);
    *team = (struct iop_team){ (uint64_t)rank, (uint64_t)size, .combine = combine };
    team->nodes = (uint64_t)combine(team, IOP_TEAM_SUM, rank_on_node == 0);
    return 0;
}

static void leave(void) {
    MPI_Finalize();
}

const struct iop_mpi iop_mpi = { join, leave };
