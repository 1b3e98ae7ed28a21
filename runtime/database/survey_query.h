/* The SQL of `iopulse survey`. A survey passes over every profile of a period, so it reads only the
 * columns that it needs, which SQLite has in one covering index, and makes no records of them. */
#ifndef IOP_RUNTIME_DATABASE_SURVEY_QUERY_H
#define IOP_RUNTIME_DATABASE_SURVEY_QUERY_H

#include "runtime/database/query.h"

/* clang-format off */
/* The columns, in the order of the members of a row, and the index that has them. */
#define IOP_SURVEY_INDEX "profiles_for_survey"
#define IOP_NEWEST_SURVEY_COLUMN "wait_meta" /* an index that lacks it is made anew */
#define IOP_SQL_ACTIVITY(of) of "intensity, " of "burstiness, " of "parallel"
#define IOP_SQL_TRANSFER(of)                                                                 \
    of "bytes, " of "ops, " of "bandwidth_max, " of "iops_max, " of "small_fraction, "       \
    of "bytes_low, " of "bytes_high, "                                                       \
    of "size_histogram, " of "period, " IOP_SQL_ACTIVITY(of) ", "                            \
    IOP_SQL_ACTIVITY(of "by_threshold_0_") ", " IOP_SQL_ACTIVITY(of "by_threshold_128kib_")  \
    ", " IOP_SQL_ACTIVITY(of "by_threshold_1mib_")
#define IOP_SURVEY_COLUMNS                                                                   \
    "job, start, fs, side, cluster, \"user\", account, name, final, seconds, nodes,"         \
    " observed, small, opens, closes, meta_ops, meta, exact, exact_sizes,"                   \
    " shared_nodes, wait_read, wait_write, wait_meta, "                                       \
    IOP_SQL_TRANSFER("read_") ", " IOP_SQL_TRANSFER("write_")
/* clang-format on */

/* The period, and then intensity, burstiness and parallel: overall, and at three thresholds. */
enum { IOP_SURVEY_PATTERN_FIGURES = 13 };

/* In these three, an unknown number is NAN, and an unknown text is NULL. */
struct iop_survey_transfers {
    double bytes, ops, bandwidth_max, iops_max, small_fraction, bytes_low, bytes_high;
    double pattern[IOP_SURVEY_PATTERN_FIGURES];
};

struct iop_survey_figures {
    double final, seconds, nodes, observed, small, opens, closes, meta_ops, getxattr;
    double exact, exact_sizes, shared_nodes;
    struct iop_wait wait; /* only its seconds */
    struct iop_survey_transfers transfers[IOP_DIRECTIONS];
};

struct iop_survey_row {
    const char *job; /* never NULL */
    double start;
    const char *fs, *side, *cluster, *user, *account, *name;
    struct iop_survey_figures figures;
    const char *size_histogram[IOP_DIRECTIONS]; /* as JSON */
};

/* The least and greatest start of all jobs and profiles, in seconds. NAN if there are none. */
int iop_survey_query_starts(const struct iop_database *db, double *first, double *last,
                            struct iop_error *err);

/* Gives the profiles of traces, or those of counters, in order of job and start. A row is valid
 * during the call. The query's `side` is left to the caller. */
int iop_survey_query_profiles(const struct iop_database *db, const struct iop_query *query,
                              bool of_traces,
                              void (*take)(void *context, const struct iop_survey_row *row),
                              void *context, struct iop_error *err);

/* Whether any job that began in the query's period has another view than its nodes' counters. */
int iop_survey_query_other_views(const struct iop_database *db, const struct iop_query *query,
                                 bool *are_stored, struct iop_error *err);

/* Counts the jobs that have no profile: `idle` had samples, and `unobserved` had none. Index 1 is
 * for those that started before `divide`. */
int iop_survey_query_quiet_jobs(const struct iop_database *db, const struct iop_query *query,
                                iop_time divide, uint64_t idle[2], uint64_t unobserved[2],
                                struct iop_error *err);

#endif
