/* Writes the post-mortem of an incident, as text or as part of a page: what happened when, who
 * caused it, and who lost how much time. */
#ifndef IOP_TOOLS_INCIDENT_REPORT_H
#define IOP_TOOLS_INCIDENT_REPORT_H

#include "runtime/database/record_list.h"
#include "tools/document/document.h"

/* Starts out zeroed. */
struct iop_incident_data {
    const struct iop_incident *incident;
    struct iop_record_list stored; /* holds it */
    struct iop_record_list alerts; /* their changes, in order of time */
};

/* Returns 1 if there is no such incident. Free the data either way. */
int iop_incident_data_read(struct iop_incident_data *data, const struct iop_database *db,
                           const char *id, struct iop_error *err);
void iop_incident_data_free(struct iop_incident_data *data);

/* The report is these two. A page can put its charts between them. */
void iop_write_incident_summary(const struct iop_document *doc,
                                const struct iop_incident_data *data);
void iop_write_incident_details(const struct iop_document *doc,
                                const struct iop_incident_data *data);

#endif
