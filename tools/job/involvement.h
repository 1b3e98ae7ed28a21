/* A job's part in trouble that was not raised as its own: the alerts that list it among others, and
 * the incidents that it caused, suffered from or ran through. What is told here names no other job
 * or user, so that it can go to the job's owner. */
#ifndef IOP_TOOLS_JOB_INVOLVEMENT_H
#define IOP_TOOLS_JOB_INVOLVEMENT_H

#include "tools/document/document.h"
#include "tools/job/query.h"

/* Fills the data's `involvements`. Its views must be there. */
int iop_read_involvements(struct iop_job_data *job_data, const struct iop_database *db,
                          struct iop_error *err);

/* Returns whether any of it makes the job stand out. */
bool iop_tell_involvements(const struct iop_job_data *job_data, const struct iop_document *doc);

#endif
