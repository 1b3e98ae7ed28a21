/* Joins the Darshan logs of a replay by job, with each other and with those that a database has
 * from earlier replays. So logs may come in any order and in any batches, and again. They wait in a
 * temporary file, and only those of one job are in memory at a time. */
#ifndef IOP_TOOLS_REPLAY_DARSHAN_JOBS_H
#define IOP_TOOLS_REPLAY_DARSHAN_JOBS_H

#include "runtime/host/sink_instance.h"
#include "runtime/replay/result_buffer.h"

/* Set the first three, and leave the rest zero. */
struct iop_darshan_jobs {
    const struct iop_config *config;
    const char *stream; /* the replay's */
    bool renews;        /* a job is stored again even if none of its logs is new */
    struct iop_external_sort logs;
    struct iop_result_buffer results;
    uint64_t unchanged; /* runs that the database had with all their logs */
};

struct iop_output iop_darshan_jobs_input(struct iop_darshan_jobs *jobs);

/* Fills `results` anew, with those of `types`. It stores the jobs with `database`, which may be
 * NULL, and leaves the commit to the caller. */
int iop_darshan_jobs_join(struct iop_darshan_jobs *jobs, struct iop_sink_instance *database,
                          uint64_t types, struct iop_error *err);

void iop_darshan_jobs_free(struct iop_darshan_jobs *jobs);

#endif
