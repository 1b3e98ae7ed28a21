/* The jobs that get a page in a report, and the page that lists them. */
#ifndef IOP_TOOLS_DASHBOARD_REPORT_JOBS_H
#define IOP_TOOLS_DASHBOARD_REPORT_JOBS_H

#include "tools/dashboard/front_page_data.h"
#include "tools/html/page.h"

/* Set the query, and leave the rest zero. Its `limit` is the most jobs; 0 is none. */
struct iop_selection {
    struct iop_query query;
    IOP_VECTOR(char *) jobs;
    struct iop_map by_id;
};

/* The flagged, those that the front page names, and the heaviest by each measure take turns. */
int iop_selection_make(struct iop_selection *selection, const struct iop_database *db,
                       const struct iop_front *front, struct iop_error *err);

int iop_selection_page(struct iop_page *page, const struct iop_selection *selection,
                       const struct iop_database *db, struct iop_error *err);

void iop_selection_free(struct iop_selection *selection);

#endif
