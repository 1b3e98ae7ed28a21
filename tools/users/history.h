/* Adds up the jobs of one user or account, by the day or week in which they began. Figures are for
 * each node-hour, so that a week of few jobs compares with one of many, and support can see whether
 * advice has helped. The nodes' own disks count as no I/O, since moving it there is often the
 * advice. */
#ifndef IOP_TOOLS_USERS_HISTORY_H
#define IOP_TOOLS_USERS_HISTORY_H

#include "runtime/database/record_list.h"

enum iop_history_figure { IOP_USE_BYTES, IOP_USE_SMALL, IOP_USE_METADATA, IOP_USE_WAIT, IOP_USES };

struct iop_use_sum {
    double amount,
        node_hours; /* of the jobs whose source counts it, as far as they were observed */
    bool is_estimate;
};

/* NAN if it is not known. */
double iop_use_rate(const struct iop_use_sum *sum);

struct iop_history_period {
    iop_time start;
    uint64_t jobs, flagged, alerts;
    double node_hours;
    struct iop_use_sum use[IOP_USES];
    double outside_bytes, outside_metadata; /* NAN if none was listed */
};

/* What a user did outside known jobs, on one host and file system, as one side saw it. Load lists
 * only the busiest ids of each interval, so these are lower bounds. */
struct iop_outside_io {
    char *fs, *side, *host;
    iop_time first, last;
    double bytes[IOP_DIRECTIONS], metadata;
};

/* Set the first two, and leave the rest zero. */
struct iop_history {
    struct iop_query query; /* its user or account, and a range with both ends */
    bool is_account;
    iop_time width; /* a day or a week */
    IOP_VECTOR(struct iop_history_period) periods;
    struct iop_history_period total;
    struct iop_record_list alerts; /* each once, the earliest first */
    IOP_VECTOR(struct iop_outside_io) outside;
};

/* Free it whether or not this succeeds. */
int iop_history_read(struct iop_history *history, const struct iop_database *db,
                     struct iop_error *err);
void iop_history_free(struct iop_history *history);

/* NAN if its nodes are not known. */
double iop_node_hours_of(const struct iop_profile *profile);

#endif
