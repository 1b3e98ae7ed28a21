/* Writes about a dozen lines on one job for its owner, as seff does of processors and memory: what
 * it did, how long it waited, what was wrong and what to change. The problems are the worst of the
 * full report's verdict, so the two never disagree. */
#ifndef IOP_TOOLS_JOB_BRIEF_H
#define IOP_TOOLS_JOB_BRIEF_H

#include "runtime/database/query.h"

/* Of one of the runs that the query chooses. `dashboard_url` may be NULL. Returns 1 if there is no
 * such run. */
int iop_job_brief(struct iop_buffer *out, const struct iop_database *db,
                  const struct iop_query *query, const char *dashboard_url, struct iop_error *err);

#endif
