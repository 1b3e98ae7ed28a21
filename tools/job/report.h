/* Writes the report of one job, as text or as a page: the verdict, and then for each file system
 * the figures, the charts, and the runs before and beside it. It is described once, as a document,
 * so both forms have the same figures under the same labels. */
#ifndef IOP_TOOLS_JOB_REPORT_H
#define IOP_TOOLS_JOB_REPORT_H

#include "tools/html/page.h"
#include "tools/job/query.h"

#include <stdio.h>

/* Each of these writes the runs that a query chooses, and only on its file system if it names one.
 * With `for_owner` they tell nothing of other users' jobs. They return 1 if there is no such run.
 */
int iop_runs_text(FILE *out, const struct iop_database *db, const struct iop_query *query,
                  bool for_owner, struct iop_error *err);
int iop_runs_page(struct iop_page *page, const struct iop_database *db,
                  const struct iop_query *query, bool for_owner, struct iop_error *err)
    __attribute__((nonnull));

/* Its nodes, start and end. */
void iop_describe_span(struct iop_buffer *out, const struct iop_job_data *job);

/* The page of every run that is known by `id`. */
int iop_job_page(struct iop_page *page, const struct iop_database *db, const char *id,
                 bool for_owner, struct iop_error *err) __attribute__((nonnull));

#endif
