/* Notices that an MPI launcher started the probe, and then loads the module that makes its ranks
 * the workers. */
#include "runtime/base/memory.h"
#include "runtime/base/scan.h"
#include "runtime/system/disk.h"
#include "tools/probe/workers.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <unistd.h>

/* MPI's own launchers come first, because in a Slurm job they start their helpers with srun. */
uint64_t iop_launched_copies(void) {
    static const char *const variables[] = { "OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                             "SLURM_STEP_NUM_TASKS" };
    uint64_t count = 0;
    for (size_t i = 0; i < IOP_COUNT_OF(variables); i++) {
        const char *text = getenv(variables[i]);
        if (text && iop_scan_count(text, &count) && count > 0)
            return count;
    }
    return 1;
}

/* Globally, since an MPI loads parts of its own that look for it. */
static const struct iop_mpi *load_mpi(struct iop_error *err) {
    char *path = iop_installed_library("libiopulse-probe-mpi.so");
    bool is_there = access(path, F_OK) == 0;
    void *library = is_there ? dlopen(path, RTLD_NOW | RTLD_GLOBAL) : NULL;
    const struct iop_mpi *mpi = library ? dlsym(library, "iop_mpi") : NULL;
    if (!is_there)
        iop_error_set(err,
                      "this iopulse was built without MPI, so it has no %s; start it once, "
                      "with --processes N",
                      path);
    else if (!mpi)
        iop_error_set(err, "cannot load MPI: %s", dlerror());
    free(path);
    return mpi;
}

int iop_work_in_ranks(iop_team_work work, void *context, struct iop_error *err) {
    const struct iop_mpi *mpi = load_mpi(err);
    uint64_t copies = iop_launched_copies();
    struct iop_team team;
    if (!mpi)
        return -1;
    if (mpi->join(&team) != 0)
        return iop_fail(err, "MPI does not start");
    if (team.size == copies)
        work(&team, context);
    mpi->leave();
    if (team.size != copies)
        return iop_fail(err,
                        "%" PRIu64 " copies were started, but MPI joins %" PRIu64 "; use the "
                        "launcher of the MPI that iopulse was built with, or srun with --mpi=pmix "
                        "for Open MPI and --mpi=pmi2 for MPICH",
                        copies, team.size);
    return 0;
}
