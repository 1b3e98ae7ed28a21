/* Writes the page that lists jobs, with its search, filters and orders. A report's list of jobs is
 * a fixed selection, and is made of the same tables. */
#ifndef IOP_TOOLS_JOB_LIST_PAGE_H
#define IOP_TOOLS_JOB_LIST_PAGE_H

#include "runtime/database/record_list.h"
#include "tools/html/form.h"
#include "tools/html/page.h"

struct iop_jobs_request {
    struct iop_query query;
    const char *q; /* an id, user, account or name; or else a part of one */
    uint64_t page; /* from 1 */
};

/* The parameters of the served page, which fill a struct iop_jobs_request, and its form. */
extern const struct iop_option iop_jobs_parameters[];
extern const struct iop_form_field iop_jobs_form[];

/* The whole page. */
int iop_jobs_page(struct iop_page *page, const struct iop_database *db,
                  const struct iop_jobs_request *request, struct iop_error *err);

/* Adds the profiles of that page, one to a line. */
int iop_jobs_json(struct iop_buffer *out, const struct iop_database *db,
                  const struct iop_jobs_request *request, struct iop_error *err);

/* Its parts. */
void iop_profiles_table(struct iop_page *page, const struct iop_record *profiles, size_t count);
int iop_small_io_users(struct iop_page *page, const struct iop_database *db,
                       const struct iop_query *query, struct iop_error *err);

/* The number of one of iop_query_orders. */
unsigned iop_order_named(const char *name);

#endif
