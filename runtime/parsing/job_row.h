/* Makes a job of one row of a table, from sacct or any other scheduler: its texts, its times and
 * its list of nodes. */
#ifndef IOP_RUNTIME_PARSING_JOB_ROW_H
#define IOP_RUNTIME_PARSING_JOB_ROW_H

#include "runtime/hpc/hostlist.h"
#include "runtime/parsing/table_reader.h"

enum iop_job_column {
    IOP_COLUMN_JOB,
    IOP_COLUMN_SLURM_ID, /* as users know it, which may be that of a step */
    IOP_COLUMN_RAW_ID,
    IOP_COLUMN_ALIAS,
    IOP_COLUMN_CLUSTER,
    IOP_COLUMN_USER,
    IOP_COLUMN_ACCOUNT,
    IOP_COLUMN_NAME,
    IOP_COLUMN_STATE,
    IOP_COLUMN_SUBMIT,
    IOP_COLUMN_START,
    IOP_COLUMN_START_DATE,
    IOP_COLUMN_END,
    IOP_COLUMN_END_DATE,
    IOP_COLUMN_ELAPSED,
    IOP_COLUMN_NODES,
    IOP_COLUMN_PARTIAL,
    IOP_COLUMN_PARTITION, /* attribution needs none of these four */
    IOP_COLUMN_QOS,
    IOP_COLUMN_GPUS,
    IOP_COLUMN_TRES,
    IOP_COLUMN_UNUSED,
    IOP_JOB_COLUMNS
};

extern const struct iop_title iop_job_titles[];

/* The id that the job's processes, and so the counters, carry; or NULL. */
const char *iop_job_row_id(const struct iop_table_reader *reader);

bool iop_job_row_is_step(const struct iop_table_reader *reader);

/* Leaves job->id NULL for a row that is no job: a step, or an array's range of waiting tasks. A job
 * that has not run has neither start nor end. It lies in the table reader's row and in `hosts`. */
int iop_job_row_read(struct iop_table_reader *reader, struct iop_names *names,
                     struct iop_hosts *hosts, struct iop_job *job, struct iop_error *err);

#endif
