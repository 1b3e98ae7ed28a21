/* What a run's figures come to, in plain words. */
#ifndef IOP_TOOLS_JOB_VERDICT_H
#define IOP_TOOLS_JOB_VERDICT_H

#include "tools/job/query.h"

/* `tone` is an alert's severity, or "fine", or NULL for a mere fact. `rule` and `advice` may be
 * NULL too. */
struct iop_finding {
    const char *tone, *rule, *text, *advice;
};

struct iop_listener {
    void (*hear)(void *context, const struct iop_finding *finding);
    void *context;
};

void iop_tell_verdict(const struct iop_job_data *job_data, const struct iop_listener *listener);

/* How far a profile's numbers can be trusted. */
void iop_tell_trust(const struct iop_profile *profile, const struct iop_listener *listener);

/* Why a run has no profile, to follow the words "the job". */
const char *iop_explain_no_io(const struct iop_run_result *run, const char *fs);

#endif
