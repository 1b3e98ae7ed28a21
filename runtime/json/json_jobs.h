/* Does all that the producers of jobs in JSON have in common, so that each need only say what a
 * record means. */
#ifndef IOP_RUNTIME_JSON_JSON_JOBS_H
#define IOP_RUNTIME_JSON_JSON_JOBS_H

#include "runtime/json/json_stream.h"
#include "runtime/parsing/slurm_job.h"
#include "runtime/plugin/contract.h"

struct iop_json_job_format {
    const char *const *keys; /* that mark a record, the job id's first; ends with NULL */
    /* Fills in all but the id. A job without a start is passed over. */
    int (*describe)(const json_t *record, struct iop_logged_job *logged, struct iop_error *err);
    const char *kept_list; /* as in struct iop_json_taker */
};

/* The instance of such a producer. */
struct iop_json_jobs {
    struct iop_json_stream stream;
    struct iop_hosts hosts;
};

int iop_json_jobs_parse(struct iop_json_jobs *self, const struct iop_json_job_format *format,
                        const struct iop_producer_host *host, const struct iop_line *line,
                        struct iop_error *err);
int iop_json_jobs_finish(void *self, const struct iop_producer_host *host, struct iop_error *err);
void iop_json_jobs_release(void *instance);

/* A number in any of Slurm's forms, or IOP_SLURM_NONE. */
uint64_t iop_slurm_number(const json_t *object, const char *key);

#endif
