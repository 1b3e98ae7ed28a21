/* Who has lately been heard on the input topic, and who should have been. */
#ifndef IOP_TOOLS_DOCTOR_SITE_NODE_SCAN_H
#define IOP_TOOLS_DOCTOR_SITE_NODE_SCAN_H

#include "runtime/base/map.h"
#include "tools/doctor/check.h"

/* The latest word of one source on one file system, or of a job feed. */
struct iop_last_report {
    struct iop_progress progress; /* owns its reason */
    iop_time arrival;
};

struct iop_member {
    const struct iop_name *name;
    IOP_VECTOR(struct iop_last_report) last_reports;
    bool is_listed;       /* by --nodes */
    iop_time alert_since; /* of a node_silent that still fires for it, or 0 */
};

/* Starts out zeroed. */
struct iop_node_scan {
    struct iop_names *names;
    IOP_VECTOR(struct iop_member *) members; /* in the order of their names */
    struct iop_map by_name;
    uint64_t job_events;
    bool is_refused; /* it failed because the login may not read the input */
};

/* `now` is the broker's time. Free the node scan whether or not this succeeds. */
int iop_node_scan_run(struct iop_node_scan *node_scan, const struct iop_check_group *check_group,
                      iop_time now, struct iop_error *err);
void iop_node_scan_free(struct iop_node_scan *node_scan);

#endif
