/* The questions that `top`, `doctor`, the job's page and the dashboard ask of the table `load`,
 * beyond the records that query.h gives. A row's lists are slow to parse, so most of these read
 * only a few columns. What a callback is given is valid during the call. */
#ifndef IOP_RUNTIME_DATABASE_LOAD_QUERY_H
#define IOP_RUNTIME_DATABASE_LOAD_QUERY_H

#include "runtime/database/connection.h"

/* A file system that is this far behind the others, or behind the clock, is silent. */
#define IOP_SILENT_AFTER (10 * IOP_MINUTE)

struct iop_newest_load {
    iop_time end;      /* IOP_NO_TIME if there is no load */
    iop_time interval; /* a minute if there is none */
    bool is_live;      /* it is not from a replay */
    iop_time present;  /* from which "03:12" and "2h" count back: in a replay, its own end */
    iop_time patience; /* how old live load can be while all is well */
    bool is_stale;     /* it is live, and older than that, or the heartbeat is overdue */
};

int iop_find_newest_load(struct iop_newest_load *newest, const struct iop_database *db,
                         iop_time now, struct iop_error *err);

/* Sets the end of live data that has stopped coming, or else 0. */
int iop_find_stale_since(const struct iop_database *db, iop_time *since, struct iop_error *err);

/* In seconds, and NAN if there is no load: the start of the first row, and the end of the last. */
int iop_load_first_start(const struct iop_database *db, double *start, struct iop_error *err);
int iop_load_last_end(const struct iop_database *db, double *end, struct iop_error *err);

/* Tells a mistyped file system from one that was idle: if the database has nothing of `fs`, logs
 * which ones it has. `fs` may be NULL. */
void iop_mention_unknown_fs(const struct iop_database *db, const char *fs);

typedef void (*iop_load_taker)(void *context, const struct iop_load *load);

/* Gives each file system and side that has ever had data: `fs`, `side`, and the data's `end`. */
int iop_load_each_fs_side(const struct iop_database *db, iop_load_taker take, void *context,
                          struct iop_error *err);

/* Gives the rows that overlap [since, until), in order, without their lists. Of the figures for
 * single operations they have only the rate of getxattr. `fs` may be NULL, for all. */
int iop_load_scan(const struct iop_database *db, const char *fs, iop_time since, iop_time until,
                  iop_load_taker take, void *context, struct iop_error *err);

/* Gives `start`, `jobs` and `unknown_ids` of the rows with these starts, which are in order. A list
 * that cannot be read is empty. */
int iop_load_read_contributors(const struct iop_database *db, const char *fs, const char *side,
                               const iop_time *starts, size_t count, iop_load_taker take,
                               void *context, struct iop_error *err);

/* Gives `fs`, `side`, `start`, `end` and `unknown_ids` of the rows that start in [since, until) and
 * have an unknown id of this user, in order. The lists have other users' ids too. */
int iop_load_read_unknown_ids(const struct iop_database *db, const char *user, iop_time since,
                              iop_time until, iop_load_taker take, void *context,
                              struct iop_error *err);

/* Gives the last record of each file system and side up to `until`, but none that is a day older
 * than the newest. `fs` may be NULL, for all. */
int iop_load_read_latest(const struct iop_database *db, const char *fs, iop_time until,
                         const struct iop_output *out, struct iop_error *err);

/* The kinds of call whose latency is compared. The last is all other metadata operations. */
enum iop_timed {
    IOP_TIMED_READ,
    IOP_TIMED_WRITE,
    IOP_TIMED_OPEN,
    IOP_TIMED_CLOSE,
    IOP_TIMED_META,
    IOP_TIMED_KINDS
};

/* Sets the median latency of each kind of call on a profile's file system and side, over the rows
 * that start in [since, until). One that is unknown is left as it is. */
int iop_load_median_latency(const struct iop_database *db, const struct iop_profile *profile,
                            iop_time since, iop_time until, double median[IOP_TIMED_KINDS],
                            struct iop_error *err);

#endif
