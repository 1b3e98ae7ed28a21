/* `iopulse trace` tells the libraries what to do through these variables, which reach every process
 * that the command starts. */
#ifndef IOP_TOOLS_TRACER_ENVIRONMENT_H
#define IOP_TOOLS_TRACER_ENVIRONMENT_H

#include <stdlib.h>

#define IOP_TRACE_OUT "IOPULSE_TRACE_OUT" /* a folder; without it nothing is traced */
#define IOP_TRACE_JOB "IOPULSE_TRACE_JOB"
#define IOP_TRACE_USER "IOPULSE_TRACE_USER"
#define IOP_TRACE_ONLY "IOPULSE_TRACE_ONLY" /* paths, with line ends between */
#define IOP_TRACE_EXCLUDE "IOPULSE_TRACE_EXCLUDE"
#define IOP_TRACE_UNMAPPED "IOPULSE_TRACE_UNMAPPED"
#define IOP_TRACE_MODE "IOPULSE_TRACE_MODE" /* of the files, in octal; without it 600 */
#define IOP_TRACE_PLAN "IOPULSE_TRACE_PLAN" /* a file, as in plan.h */

/* As a launcher of parallel programs gives it, or NULL. */
static inline const char *iop_rank_in_environment(void) {
    static const char *const names[] = { "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                         "PALS_RANKID", "FLUX_TASK_RANK" };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (getenv(names[i]))
            return getenv(names[i]);
    /* A batch script has a rank too, but is no step. */
    return getenv("SLURM_STEP_ID") ? getenv("SLURM_PROCID") : NULL;
}

#endif
