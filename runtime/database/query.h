/* Reads stored results back as the records that they were, chosen by filters. So the commands and
 * pages show stored results with the same code as fresh ones. */
#ifndef IOP_RUNTIME_DATABASE_QUERY_H
#define IOP_RUNTIME_DATABASE_QUERY_H

#include "runtime/alerts/rules.h"
#include "runtime/database/connection.h"

/* The names of the orders of profiles, and NULL. The first, by start, is that of all other types.
 */
extern const char *const iop_query_orders[];

/* A text of NULL, a time of IOP_NO_TIME and a limit of 0 leave nothing out. A filter that the
 * type has no column for is passed over. */
struct iop_query {
    const char *job, *cluster, *user, *account, *name, *fs, *side;
    const char *id;       /* of an alert or incident */
    const char *known_as; /* any id that users know a job by; only for runs and profiles */
    iop_time since, until, min_duration;
    bool running;
    bool began; /* only what began in the period, and not all that went on in it */
    /* Only of profiles: a part of the id, user, account or name, in either case; a rule that fired
     * for it, or "any"; and how many of the first to pass over, which needs a limit. */
    const char *containing, *flag;
    uint64_t offset;
    /* Of the views of one I/O, only the best and those for which other rules fired; unless `side`
     * or `fs` asks for another. */
    bool best_views;
    /* Only with `known_as`: no run of a trace if a job of that id ran at the time. */
    bool joins_traces;
    const char *rule;
    unsigned severity; /* this of iop_severities, or worse */
    bool firing;       /* only alerts that are not resolved, or were not by `until` */
    /* Each alert once, by its first stored change, if it lasted into the period. One that is of no
     * single file system then counts for all. */
    bool each_alert_once;
    bool detail;
    unsigned order;
    uint64_t limit;
};

/* What the reader of a list of profiles must be told about its choice of views, or NULL. */
const char *iop_query_remark(const struct iop_query *query);

/* Sets *count to the number of records. Of fullness, it gives each file system's last. Alerts come
 * in order of time, and their `limit` keeps the latest. */
int iop_database_query(const struct iop_database *db, enum iop_record_type type,
                       const struct iop_query *query, const struct iop_output *out, uint64_t *count,
                       struct iop_error *err);

/* How many records the query chooses, whatever its limit. Profiles of one run count as one. */
int iop_database_count(const struct iop_database *db, enum iop_record_type type,
                       const struct iop_query *query, uint64_t *count, struct iop_error *err);

int iop_database_has_job(const struct iop_database *db, const char *job, bool *is_stored,
                         struct iop_error *err);

/* The daily totals that are left out because another stream covers the same time better. */
int iop_database_count_overlaps(const struct iop_database *db, int64_t *count,
                                struct iop_error *err);

#endif
