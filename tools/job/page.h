/* The page of one job. */
#ifndef IOP_TOOLS_JOB_PAGE_H
#define IOP_TOOLS_JOB_PAGE_H

#include "runtime/database/query.h"
#include "tools/html/page.h"

/* Writes the whole page of every run that is known by `id`. Returns 1 if there is none. */
int iop_job_page(struct iop_page *page, const struct iop_database *db, const char *id,
                 bool for_owner, struct iop_error *err);

/* The same for the runs that a query chooses, and only on its file system if it names one. */
int iop_runs_page(struct iop_page *page, const struct iop_database *db,
                  const struct iop_query *query, bool for_owner, struct iop_error *err);

#endif
