/* Writes the page that lists all alerts of a period, or shows one of them. The server and
 * `iopulse report` both use it. */
#ifndef IOP_TOOLS_DASHBOARD_ALERTS_PAGE_H
#define IOP_TOOLS_DASHBOARD_ALERTS_PAGE_H

#include "tools/dashboard/alert_list.h"
#include "tools/html/form.h"

/* One page of a list. */
struct iop_list_request {
    struct iop_query query;
    uint64_t page; /* from 1 */
};

#define IOP_LIST_FILTER(member, kind)        \
    .name = #member, .type = IOP_OPT_##kind, \
    .offset = offsetof(struct iop_list_request, query.member)

/* The parameters of the served page, which fill a struct iop_list_request, and its form. */
extern const struct iop_option iop_alerts_parameters[];
extern const struct iop_form_field iop_alerts_form[];

/* Both return 1 if the query has an id that no alert has. The JSON has each alert's changes. */
int iop_alerts_page(struct iop_page *page, const struct iop_database *db,
                    const struct iop_list_request *request, struct iop_error *err);
int iop_alerts_json(struct iop_buffer *out, const struct iop_database *db,
                    const struct iop_list_request *request, struct iop_error *err);

/* Says how many of a list's `total` this page has. `noun` is in the singular. */
void iop_html_list_extent(struct iop_page *page, const struct iop_list_request *request,
                          size_t shown, uint64_t total, const char *noun);

#endif
