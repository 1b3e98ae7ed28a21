/* Tells how long a job waited for a file system, and what that says about it. The view that stands
 * for a job's bytes need not be the one that knows its waiting best, so this chooses its own. */
#ifndef IOP_TOOLS_JOB_WAITING_H
#define IOP_TOOLS_JOB_WAITING_H

#include "tools/document/document.h"
#include "tools/job/query.h"

/* Of `best` and the views that repeat it. NULL if none has times. */
const struct iop_profile *iop_waiting_profile(const struct iop_job_data *job_data,
                                              const struct iop_fs_view *best);

/* A sentence or two, after a blank. They name their view if it is not `best`. Nothing without
 * times. */
void iop_describe_waiting(struct iop_buffer *text, const struct iop_job_data *job_data,
                          const struct iop_fs_view *best);

/* A section with the time by kind of call. Nothing without times. */
void iop_write_waiting(const struct iop_document *doc, const struct iop_profile *profile);

#endif
