/* The study of all jobs that a query chooses, against the period before. Of the query, these use
 * since, until, min_duration, user, account, name, cluster, fs and side. `limit` is the length of
 * the top lists; 0 is the usual. */
#ifndef IOP_TOOLS_SURVEY_PAGE_H
#define IOP_TOOLS_SURVEY_PAGE_H

#include "runtime/database/query.h"
#include "tools/html/page.h"

/* The whole page, from iop_page_begin to iop_page_end. If it is served, it has a form whose fields
 * are since, until, min_duration, fs, user, account, name, cluster and side. */
int iop_survey_page(struct iop_page *page, const struct iop_database *db,
                    const struct iop_query *query, struct iop_error *err);

/* Adds the records of `iopulse survey --format json`, one to a line. */
int iop_survey_json(struct iop_buffer *out, const struct iop_database *db,
                    const struct iop_query *query, struct iop_error *err);

#endif
