#include "runtime/database/retention.h"

#include "runtime/base/calendar.h"
#include "runtime/database/schema.h"

#include <math.h>

#define SWEEP_EVERY IOP_HOUR
enum { ROWS_PER_STEP = 1000 };

int iop_retention_note_replay(const struct iop_database *db, const char *stream,
                              struct iop_error *err) {
    return iop_database_execute(
        db,
        "INSERT INTO replays (stream, stored) VALUES (?1, ?2)"
        " ON CONFLICT (stream) DO UPDATE SET stored = ?2",
        IOP_VALUES(iop_text_value(stream), iop_time_value(iop_wall_clock())), err);
}

/* A step looks at the next rows in order of time, so those that stay cost it no more than those
 * that go. Sets *last to NAN if there are none. */
static int find_step(const struct iop_database *db, const struct iop_table *table, iop_time limit,
                     double done, double *last, struct iop_error *err) {
    char *sql = iop_format("SELECT max(at) FROM (SELECT %s AS at FROM %s WHERE %s < ? AND %s > ?"
                           " ORDER BY at LIMIT %d) AS step",
                           table->clock, table->name, table->clock, table->clock, ROWS_PER_STEP);
    int rc = iop_database_number(db, sql, IOP_VALUES(iop_time_value(limit), iop_real_value(done)),
                                 last, err);
    free(sql);
    return rc;
}

static int delete_step(const struct iop_database *db, const struct iop_table *table, iop_time limit,
                       double done, double last, struct iop_error *err) {
    char *sql = iop_format("DELETE FROM %s WHERE %s AND %s > ?2 AND %s <= ?3 AND NOT EXISTS ("
                           "SELECT 1 FROM replays WHERE stream = %s.stream AND stored >= ?1)",
                           table->name, table->expired, table->clock, table->clock, table->name);
    struct iop_values values =
        IOP_VALUES(iop_time_value(limit), iop_real_value(done), iop_real_value(last));
    int rc = iop_database_begin(db, err);
    rc = rc ? rc : iop_database_execute(db, sql, values, err);
    free(sql);
    return rc ? rc : iop_database_commit(db, err);
}

/* A replay's state holds jobs, too. */
static int forget_replays(const struct iop_database *db, iop_time limit, struct iop_error *err) {
    return iop_database_execute(db,
                                "UPDATE replays SET coverage = NULL, state = NULL"
                                " WHERE stored < ?1 AND last < ?1 AND coverage IS NOT NULL",
                                IOP_VALUES(iop_time_value(limit)), err);
}

static int take_step(struct iop_retention_pass *sweep, const struct iop_database *db,
                     const struct iop_database_settings *settings, struct iop_error *err) {
    enum iop_record_type type = (enum iop_record_type)__builtin_ctzll(sweep->types);
    const struct iop_table *table = iop_table_of(type);
    iop_time age = type == IOP_LOAD && settings->load_retention ? settings->load_retention
                                                                : settings->retention;
    double done = sweep->done;
    sweep->done = NAN;
    if (age > 0 && find_step(db, table, sweep->began - age, done, &sweep->done, err) != 0)
        return -1;
    if (!isnan(sweep->done))
        return delete_step(db, table, sweep->began - age, done, sweep->done, err);
    if (type == IOP_RUN && age > 0 && forget_replays(db, sweep->began - age, err) != 0)
        return -1;
    sweep->types &= ~IOP_BIT(type);
    sweep->done = -INFINITY;
    return 0;
}

int iop_retention_sweep(struct iop_retention_pass *sweep, const struct iop_database *db,
                        const struct iop_database_settings *settings, iop_time budget,
                        struct iop_error *err) {
    iop_time now = iop_wall_clock(), began = iop_steady_clock();
    if (!sweep->types && llabs(now - sweep->began) >= SWEEP_EVERY)
        *sweep = (struct iop_retention_pass){ now, iop_stored_types(), -INFINITY };
    while (sweep->types && iop_steady_clock() - began < budget)
        if (take_step(sweep, db, settings, err) != 0)
            return iop_fail_at(err, "cannot delete old rows");
    return 0;
}
