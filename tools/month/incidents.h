/* The month's incidents and what they cost. An account's report has only those in which its jobs
 * had a part, with its own loss, and names nobody else. */
#ifndef IOP_TOOLS_MONTH_INCIDENTS_H
#define IOP_TOOLS_MONTH_INCIDENTS_H

#include "tools/document/document.h"
#include "tools/month/figures.h"

struct iop_incident_cost {
    size_t incidents;
    double jobs, node_hours, gpu_hours; /* NAN if no call was timed */
    bool is_estimate, is_lower_bound;
};

struct iop_incident_cost iop_month_cost(const struct iop_month *month);

/* With ">=" before a lower bound, and "~" before another estimate. */
struct iop_label iop_hours_lost_label(const struct iop_incident_cost *cost, double hours);

void iop_write_month_incidents(const struct iop_document *doc, const struct iop_month *month);

#endif
