/* Makes a job of what Slurm's logs say of a run, so that the producers of its several formats
 * agree. */
#ifndef IOP_RUNTIME_PARSING_SLURM_JOB_H
#define IOP_RUNTIME_PARSING_SLURM_JOB_H

#include "runtime/hpc/hostlist.h"
#include "schemas/records/record.h"

/* Slurm's numbers have 32 bits, and from this one up they mean "none". */
#define IOP_SLURM_NONE UINT64_C(0xfffffffe)

/* A task of an array, or a component of a heterogeneous job. A `leader` of 0 is none. */
struct iop_job_membership {
    uint64_t leader, index;
};

struct iop_logged_job {
    struct iop_job job; /* without id, alias and nodes */
    uint64_t id;
    struct iop_job_membership array, heterogeneous;
    const char *hostlist; /* may be NULL */
};

/* Adds up the GPUs among a job's trackable resources (TRES). Start with both at IOP_NO_COUNT. */
struct iop_gpu_sum {
    uint64_t untyped, typed;
};

/* `name` is what follows "gres/", such as "gpu" or "gpu:a100". */
void iop_gpu_sum_add(struct iop_gpu_sum *sum, const char *name, size_t length, uint64_t count);

/* IOP_NO_COUNT if none were named: Slurm names them only where the site has it track them. */
static inline uint64_t iop_gpu_sum_total(struct iop_gpu_sum sum) {
    return sum.untyped != IOP_NO_COUNT ? sum.untyped : sum.typed;
}

/* The same for a text such as "cpu=8,gres/gpu=4,node=1", which may be NULL. */
uint64_t iop_gpus_in_tres(const char *tres);

/* Passes the job on, unless it never ran. `hosts` is room to work in. */
int iop_emit_logged_job(const struct iop_logged_job *logged, struct iop_names *names,
                        struct iop_hosts *hosts, const struct iop_output *out,
                        struct iop_error *err);

#endif
