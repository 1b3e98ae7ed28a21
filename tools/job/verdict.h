/* Says in plain words what a run's figures come to: what it did, which alerts it raised, what it
 * could do better, and how far the figures can be trusted. This is the part of a job's report that
 * its owner reads first. */
#ifndef IOP_TOOLS_JOB_VERDICT_H
#define IOP_TOOLS_JOB_VERDICT_H

#include "tools/document/document.h"
#include "tools/job/query.h"

void iop_tell_verdict(const struct iop_job_data *job_data, const struct iop_document *doc);

/* How far a profile's numbers can be trusted. */
void iop_tell_trust(const struct iop_profile *profile, const struct iop_document *doc);

/* Why a run has no profile, to follow the words "the job". */
const char *iop_explain_no_io(const struct iop_run_result *run, const char *fs);

#endif
