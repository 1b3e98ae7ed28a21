/* Remembers, as fingerprints, the jobs and probes that earlier replays have passed to the
 * processors.
 *
 * Each night's job table repeats some jobs, ends some that were running, and adds others. This
 * tells which rows are news, and refuses a table that contradicts what has been computed. */
#ifndef IOP_RUNTIME_REPLAY_KNOWN_JOBS_H
#define IOP_RUNTIME_REPLAY_KNOWN_JOBS_H

#include "runtime/input/job_table.h"
#include "runtime/plugin/state.h"
#include "schemas/records/probe.h"

/* Starts out zeroed. Free `item` when done. */
struct iop_known_jobs {
    struct iop_job_print *item;
    size_t count, capacity;
    size_t sorted; /* only so many are found, until the next iop_known_jobs_sort */
};

void iop_known_jobs_add(struct iop_known_jobs *known, const struct iop_job *job);
void iop_known_jobs_add_probe(struct iop_known_jobs *known, const struct iop_probe *probe);

/* Also forgets the jobs that ended by `forget`. */
void iop_known_jobs_sort(struct iop_known_jobs *known, iop_time forget);

bool iop_known_jobs_is_news(const struct iop_known_jobs *known, const struct iop_job *job);
bool iop_known_jobs_has_ended(const struct iop_known_jobs *known, const struct iop_job *job);
bool iop_known_jobs_has_probe(const struct iop_known_jobs *known, const struct iop_probe *probe);

/* Fails if the job is news of the time before `horizon`. */
int iop_known_jobs_check(const struct iop_known_jobs *known, const struct iop_job *job,
                         iop_time horizon, struct iop_error *err);

/* Whether any row of this run is known. */
bool iop_known_jobs_has_run(const struct iop_known_jobs *known, const struct iop_job *job);

/* Whether this job has begun again after this run, as a requeued one does. */
bool iop_known_jobs_has_later_run(const struct iop_known_jobs *known, const struct iop_job *job);

/* Sets the job's end and state, if it knows them. The state lasts until the next call. */
typedef int (*iop_end_finder)(void *context, struct iop_job *job, struct iop_error *err);

/* Adds a row for each job that the table has only as running, and whose end `find` knows. */
int iop_job_table_find_ends(struct iop_job_table *table, iop_end_finder find, void *context,
                            struct iop_error *err);

void iop_known_jobs_copy(struct iop_known_jobs *to, const struct iop_known_jobs *from);
void iop_known_jobs_persist(struct iop_known_jobs *known, struct iop_state *state);

#endif
