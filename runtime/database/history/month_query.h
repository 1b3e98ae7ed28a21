/* The sums that the monthly report asks of the jobs, their profiles and the load. A job counts in
 * the period in which it ended, so the sums of a past month do not change. Traces and Darshan's
 * logs are left out, since they repeat what the counters have. What a callback is given is valid
 * during the call. */
#ifndef IOP_RUNTIME_DATABASE_HISTORY_MONTH_QUERY_H
#define IOP_RUNTIME_DATABASE_HISTORY_MONTH_QUERY_H

#include "runtime/database/connection.h"

struct iop_report_period {
    iop_time start, end;
};

/* Of one user in one account; either may be NULL. What is not known is NAN. */
struct iop_owner_sums {
    const char *account, *user;
    const char *fs, *side; /* NULL for the jobs and node-hours, which are of no file system */
    double jobs, node_hours;
    double bytes[IOP_DIRECTIONS], metadata, gpu_hours_waiting;
    double own_bytes[IOP_DIRECTIONS]; /* without the shares of nodes that may be other jobs' */
    bool is_estimate;
    /* Beside the other side's profiles of the same jobs. They have more if it has none. */
    enum { IOP_HAS_LESS, IOP_HAS_AS_MUCH, IOP_HAS_MORE } standing;
};

typedef void (*iop_owner_sums_taker)(void *context, const struct iop_owner_sums *sums);

/* `account` may be NULL, for all. */
int iop_owner_sums_read(const struct iop_database *db, struct iop_report_period period,
                        const char *account, iop_owner_sums_taker take, void *context,
                        struct iop_error *err);

/* Whatever came before this was never stored, or has been deleted. IOP_NO_TIME if there is
 * no finished job. */
int iop_first_job_end(const struct iop_database *db, iop_time *end, struct iop_error *err);

/* The seconds of a period's load, each weighed by the share of the nodes that reported. */
int iop_seconds_heard(const struct iop_database *db, struct iop_report_period period,
                      const char *fs, const char *side, double *seconds, struct iop_error *err);

#endif
