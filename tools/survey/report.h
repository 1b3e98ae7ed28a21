/* Writes a survey: as text or a page for people, and as records for programs. Of the query, these
 * functions use since, until, min_duration, user, account, name, cluster, fs and side. Its `limit`
 * is the length of the top lists, where 0 is the usual length. */
#ifndef IOP_TOOLS_SURVEY_REPORT_H
#define IOP_TOOLS_SURVEY_REPORT_H

#include "runtime/database/query.h"
#include "runtime/output/row_writer.h"
#include "tools/html/form.h"
#include "tools/html/page.h"

int iop_survey_text(struct iop_buffer *out, const struct iop_database *db,
                    const struct iop_query *query, struct iop_error *err);

extern const struct iop_form_field iop_survey_form[];

/* The whole page. If it is served, it has that form. */
int iop_survey_page(struct iop_page *page, const struct iop_database *db,
                    const struct iop_query *query, struct iop_error *err);

/* As lines of JSON, or as one table of CSV that has the columns of all types. */
int iop_survey_records(struct iop_buffer *out, enum iop_format format,
                       const struct iop_database *db, const struct iop_query *query,
                       struct iop_error *err);

#endif
