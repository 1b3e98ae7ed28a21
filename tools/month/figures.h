/* Gathers the figures of the monthly report. Months are those of UTC, as the stored daily totals
 * are. Clients and servers see the same I/O, so each file system is counted from one side
 * throughout, and each job from the side that has its traffic. What is not known is NAN. */
#ifndef IOP_TOOLS_MONTH_FIGURES_H
#define IOP_TOOLS_MONTH_FIGURES_H

#include "runtime/database/history/month_query.h"
#include "runtime/database/history/usage_query.h"
#include "runtime/database/record_list.h"
#include "runtime/output/ranking.h"

/* The report's month is the last of the twelve. */
enum { IOP_MONTHS = 12, IOP_THIS_MONTH = IOP_MONTHS - 1, IOP_MONTH_BEFORE = IOP_MONTHS - 2 };

struct iop_month_traffic {
    double bytes[IOP_DIRECTIONS], metadata;
    bool is_estimate;
};

/* What one side counted. */
struct iop_month_totals {
    struct iop_month_traffic traffic;
    double unattributed_bytes;
    double seconds;     /* from each day's first reading to its last */
    double blind_bytes; /* of the days on which none was traced to a job */
};

struct iop_month_fs {
    char *name;
    enum iop_side side;                              /* that it is counted from */
    struct iop_month_totals totals[2][IOP_MONTHS];   /* by side */
    double heard[2];                                 /* in this month, of the time of `load` */
    iop_time counted[2];                             /* the end of the totals read so far */
    bool is_read_often[2];                           /* one of those days has hours of readings */
    struct iop_month_traffic of_account[IOP_MONTHS]; /* only in an account's report */
    const struct iop_usage_history *usage;           /* NULL if it has no gauges */
};

/* The finished jobs of an account, of a user, or of all, on the shared file systems. */
struct iop_month_owner {
    char *name; /* NULL for jobs without one */
    double jobs, node_hours, gpu_hours_waiting;
    struct iop_month_traffic traffic, before;
};

/* The most bytes first. */
struct iop_month_owners {
    struct iop_month_owner **item;
    size_t count, capacity;
    struct iop_map by_name;
};

/* Set the first three, and leave the rest zero. */
struct iop_month {
    iop_time start;
    const char *account, *fs; /* NULL for all */
    struct iop_report_period months[IOP_MONTHS];
    iop_time newest;               /* the end of the data in this month */
    iop_time jobs_since;           /* as iop_first_job_end gives it */
    struct iop_report_period load; /* the part of this month for which load is still stored */
    IOP_VECTOR(struct iop_month_fs) file_systems; /* in order of name */
    struct iop_fs_usages usages;
    struct iop_month_owners accounts, users;
    struct iop_month_owner all;
    struct iop_record_list incidents; /* that began in this month */
    bool knows_incidents;             /* a database of release 0.1 does not */
};

/* "2026-12", or "last" for the month before that of `now`. */
int iop_parse_month(const char *text, iop_time now, iop_time *start, struct iop_error *err);

/* By strftime, in UTC. */
struct iop_label iop_utc_label(iop_time time, const char *format);

/* Fails if there is nothing to report. Free it either way. */
int iop_month_read(struct iop_month *month, const struct iop_database *db, struct iop_error *err);
void iop_month_free(struct iop_month *month);

static inline double iop_month_bytes(const struct iop_month_traffic *traffic) {
    return iop_add_known(traffic->bytes[IOP_READ], traffic->bytes[IOP_WRITE]);
}

/* An owner of whom nothing is known yet, and the sum of two. */
struct iop_month_owner iop_month_nobody(void);
void iop_month_owner_add(struct iop_month_owner *sum, const struct iop_month_owner *more);

/* A month with data for less than this share of its time is incomplete. */
#define IOP_WHOLE_MONTH 0.98

double iop_month_share_with_data(const struct iop_month *month, const struct iop_month_fs *fs,
                                 enum iop_side side, size_t which);

/* The side that a month's jobs are counted from, where both have as much of a job. */
enum iop_side iop_month_side_of_jobs(const struct iop_month_fs *fs, size_t which);

/* Whether that side has data of the whole month and traced it to jobs. What it could not trace is
 * weighed against `bytes`. */
bool iop_month_is_traced(const struct iop_month *month, const struct iop_month_fs *fs, size_t which,
                         double bytes);

/* Whether the stored jobs reach back to the beginning of one of the months. */
bool iop_month_has_all_jobs(const struct iop_month *month, size_t which);

#endif
