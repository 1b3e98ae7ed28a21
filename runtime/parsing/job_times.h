/* A job's start and end, from its row. */
#ifndef IOP_RUNTIME_PARSING_JOB_TIMES_H
#define IOP_RUNTIME_PARSING_JOB_TIMES_H

#include "runtime/parsing/job_row.h"

/* The times of submission and elapsed tell which of the two autumn hours a local time means. */
int iop_job_times(struct iop_table_reader *table_reader, struct iop_job *job,
                  struct iop_error *err);

#endif
