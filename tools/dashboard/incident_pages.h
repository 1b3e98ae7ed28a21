/* Writes the list of incidents, and the page of one. That page is the report of `iopulse incident`,
 * with the front page's charts of the time around it. */
#ifndef IOP_TOOLS_DASHBOARD_INCIDENT_PAGES_H
#define IOP_TOOLS_DASHBOARD_INCIDENT_PAGES_H

#include "tools/dashboard/alerts_page.h"

/* The parameters of the served list, which fill a struct iop_list_request, and its form. */
extern const struct iop_option iop_incidents_parameters[];
extern const struct iop_form_field iop_incidents_form[];

int iop_incidents_page(struct iop_page *page, const struct iop_database *db,
                       const struct iop_list_request *request, struct iop_error *err);
int iop_incidents_json(struct iop_buffer *out, const struct iop_database *db,
                       const struct iop_list_request *request, struct iop_error *err);

/* Returns 1 if there is no such incident. */
int iop_incident_page(struct iop_page *page, const struct iop_database *db, const char *id,
                      struct iop_error *err);

/* A few lines, with a link to its page. */
void iop_html_incident_summary(struct iop_page *page, const struct iop_incident *incident);

#endif
