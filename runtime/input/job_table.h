/* Keeps the jobs of a replay, and gives them in order of their starts. A large table stays on
 * disk. */
#ifndef IOP_RUNTIME_INPUT_JOB_TABLE_H
#define IOP_RUNTIME_INPUT_JOB_TABLE_H

#include "runtime/system/external_sort.h"
#include "schemas/records/input.h"

/* Starts out zeroed. */
struct iop_job_table {
    struct iop_external_sort external_sort;
    bool given;         /* even if it is empty */
    bool lacks_raw_ids; /* it has an array's task, or the like, only under its alias */
    bool is_listing;    /* a file of it has every job that ran in its hours, ended or not */
};

/* A hook's word of an end has no start. */
static inline iop_time iop_job_told_at(const struct iop_job *job) {
    return job->start == IOP_NO_TIME ? job->end : job->start;
}

void iop_job_table_add(struct iop_job_table *table, const struct iop_job *job);

/* From a reader of the table's external sort. NULL at the end; valid until the next call. */
const struct iop_job *iop_job_table_next(struct iop_external_sort_reader *reader);

#endif
