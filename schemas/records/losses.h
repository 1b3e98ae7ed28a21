/* What the processor of incidents and the reports must read alike in an incident: who is meant by a
 * culprit, and what a job lost. */
#ifndef IOP_SCHEMAS_RECORDS_LOSSES_H
#define IOP_SCHEMAS_RECORDS_LOSSES_H

#include "schemas/records/incident.h"
#include "schemas/records/results.h"

/* A request of this many bytes is taken to need as long for its transfer as for all else. */
#define IOP_BREAK_EVEN_BYTES (256.0 * 1024)

/* A run's start can still be corrected after it was named. */
static inline bool iop_is_about_run(const char *job, iop_time start,
                                    const struct iop_run_facts *run) {
    return job && strcmp(job, run->job) == 0 && start > run->start - IOP_EARLY_JOB_ID &&
           (run->end == IOP_NO_TIME || start <= run->end);
}

static inline bool iop_is_listed(struct iop_list jobs, const struct iop_run_facts *run) {
    for (size_t i = 0; i < jobs.count; i++) {
        const char *job = ((const char *const *)jobs.items)[i];
        if (job && strcmp(job, run->job) == 0)
            return true;
    }
    return false;
}

/* A culprit that is a user lists those of their jobs that took part. */
static inline bool iop_culprit_is(const struct iop_culprit *culprit,
                                  const struct iop_run_facts *run) {
    bool is_same_user = culprit->user && run->user && strcmp(culprit->user, run->user) == 0;
    return culprit->job ? (is_same_user || !culprit->user || !run->user) &&
                              iop_is_about_run(culprit->job, culprit->start, run)
                        : is_same_user && iop_is_listed(culprit->candidates, run);
}

/* A job whose nodes are not known has at least one. */
static inline double iop_lost_node_hours(const struct iop_affected_job *job) {
    return job->lost_seconds * (job->nodes && job->nodes != IOP_NO_COUNT ? (double)job->nodes : 1) /
           3600;
}

/* To stand before a figure. */
static inline const char *iop_certainty_words(const char *certainty) {
    return !certainty                                ? ""
           : strcmp(certainty, IOP_LOWER_BOUND) == 0 ? "at least "
           : strcmp(certainty, IOP_ESTIMATE) == 0    ? "an estimated "
                                                     : "about ";
}

#endif
