/* Writes the trends page, which shows from the stored probes whether a file system is getting
 * slower, and what goes with its slow periods. */
#ifndef IOP_TOOLS_TRENDS_PAGE_H
#define IOP_TOOLS_TRENDS_PAGE_H

#include "tools/html/form.h"
#include "tools/html/page.h"
#include "tools/trends/results.h"

extern const struct iop_form_field iop_trends_form[];

/* The whole page, from iop_page_begin to iop_page_end. Of the query, it uses fs, since and until.
 * If it is served, it has that form. */
int iop_trends_page(struct iop_page *page, const struct iop_database *db,
                    const struct iop_query *query, const struct iop_trend_settings *settings,
                    struct iop_error *err);

/* Adds the records of `iopulse trends --format json`, one to a line. */
int iop_trends_json(struct iop_buffer *out, const struct iop_database *db,
                    const struct iop_query *query, const struct iop_trend_settings *settings,
                    struct iop_error *err);

#endif
