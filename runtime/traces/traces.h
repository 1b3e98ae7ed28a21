/* Makes traced operations into jobs and samples, with ranks in place of nodes. A job's samples
 * are of one layer, and on file systems of their own such as "posix:/scratch", so that no byte is
 * counted twice. */
#ifndef IOP_RUNTIME_TRACES_TRACES_H
#define IOP_RUNTIME_TRACES_TRACES_H

#include "runtime/input/job_table.h"
#include "runtime/input/merge.h"

struct iop_traces;

struct iop_traces *iop_traces_create(struct iop_names *names);
void iop_traces_destroy(struct iop_traces *traces);

/* For the records of one file. End it with iop_traces_end_file. */
struct iop_output iop_traces_input(struct iop_traces *traces);
int iop_traces_end_file(struct iop_traces *traces, struct iop_error *err);

/* Also for NULL. */
bool iop_traces_are_empty(const struct iop_traces *traces);

struct iop_trace_choice {
    enum iop_layer layer; /* a job that transfers nothing in it has the other one */
    iop_time max_gap;
    const char *suffix; /* for the jobs' ids */
};

/* Once, after the last file. */
int iop_traces_hand_over(struct iop_traces *traces, struct iop_trace_choice choice,
                         struct iop_job_table *jobs, struct iop_merge *merge,
                         struct iop_error *err);

#endif
