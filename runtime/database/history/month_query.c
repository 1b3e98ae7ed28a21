#include "runtime/database/history/month_query.h"

#include "runtime/base/calendar.h"
#include "runtime/database/engine.h"
#include "runtime/database/migration.h"
#include "runtime/database/schema.h"
#include "schemas/records/darshan.h"

#define IS_COUNTED "coalesce(cluster, '') NOT IN ('trace-posix', 'trace-mpiio', '" IOP_DARSHAN "')"
#define IN_PERIOD "start < ?2 AND \"end\" >= ?1 AND \"end\" < ?2 AND " IS_COUNTED

/* 1 if profile `a` evidently has only a part of what `b` has. Caches answer reads, but what a job
 * wrote on nodes of its own reaches the servers. */
#define LACKS(a, b)                                                   \
    "CASE WHEN coalesce(" a ".read_bytes, " a ".write_bytes) IS NULL" \
    " AND coalesce(" b ".read_bytes, " b ".write_bytes) IS NOT NULL"  \
    " OR " a ".observed < 0.9 * " b ".observed"                       \
    " OR " a ".side = 'server' AND NOT " b ".shared_nodes"            \
    " AND " a ".write_bytes < 0.9 * " b ".write_bytes - 1048576 THEN 1 ELSE 0 END"
#define OTHER_LACKS LACKS("other", "own")
#define OWN_LACKS LACKS("own", "other")

static const char *if_stored(const struct iop_database *db, const char *column,
                             const char *otherwise) {
    return !db->outdated || iop_schema_has(db, "profiles", column) ? column : otherwise;
}

/* Both have the same columns. The caller frees the text. */
static char *select_jobs(const char *filter) {
    return iop_format("SELECT account, \"user\", NULL, NULL, count(*),"
                      " sum(nullif(nodes, 0) * (\"end\" - start) / 3600.0), NULL, NULL, NULL, "
                      "NULL, NULL, NULL, 0, 2"
                      " FROM jobs WHERE " IN_PERIOD "%s GROUP BY account, \"user\""
                      " ORDER BY account NULLS FIRST, \"user\" NULLS FIRST",
                      filter);
}

#define SUM_OF_OWN(bytes)                                                                 \
    "sum(CAST(CASE WHEN shared_nodes THEN coalesce(" bytes "_low, " bytes ") ELSE " bytes \
    " END AS DOUBLE PRECISION))"

static char *select_profiles(const struct iop_database *db, const char *filter) {
    return iop_format(
        "SELECT account, \"user\", fs, side, NULL, NULL, sum(CAST(read_bytes AS DOUBLE PRECISION)),"
        " sum(CAST(write_bytes AS DOUBLE PRECISION)),"
        " sum(CASE WHEN coalesce(meta_ops, opens, closes) IS NOT NULL THEN %s END), sum(%s),"
        " %s, %s, max(CASE WHEN %s THEN 0 ELSE 1 END),"
        " coalesce((SELECT min(1 + " OTHER_LACKS " - " OWN_LACKS ") FROM profiles AS other"
        " WHERE other.job = own.job AND other.fs = own.fs AND other.side != own.side"
        " AND (other.cluster = own.cluster) IS NOT FALSE AND (other.start + 0 = own.start"
        " OR other.start + 1 <= own.\"end\" AND own.start + 1 <= other.\"end\")"
        " AND other.\"end\" >= ?1 AND other.\"end\" < ?2), 2) AS standing"
        " FROM profiles AS own WHERE " IN_PERIOD "%s GROUP BY account, \"user\", fs, side, standing"
        " ORDER BY account NULLS FIRST, \"user\" NULLS FIRST, fs, side, standing",
        db->engine == &iop_engine_sqlite ? IOP_METADATA_TERM(IOP_SQLITE_GETXATTR)
                                         : IOP_METADATA_TERM(IOP_POSTGRES_GETXATTR),
        if_stored(db, "wait_gpu_hours", "CAST(NULL AS DOUBLE PRECISION)"), SUM_OF_OWN("read_bytes"),
        SUM_OF_OWN("write_bytes"), if_stored(db, "exact", "FALSE"), filter);
}

int iop_owner_sums_read(const struct iop_database *db, struct iop_report_period period,
                        const char *account, iop_owner_sums_taker take, void *context,
                        struct iop_error *err) {
    const struct iop_value values[] = { iop_time_value(period.start), iop_time_value(period.end),
                                        iop_text_value(account) };
    const char *filter = account ? " AND account = ?3" : "";
    char *statements[] = { select_jobs(filter), select_profiles(db, filter) };
    struct iop_owner_sums sums;
    double *const numbers[] = { &sums.jobs,
                                &sums.node_hours,
                                &sums.bytes[IOP_READ],
                                &sums.bytes[IOP_WRITE],
                                &sums.metadata,
                                &sums.gpu_hours_waiting,
                                &sums.own_bytes[IOP_READ],
                                &sums.own_bytes[IOP_WRITE] };
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < IOP_COUNT_OF(statements); i++) {
        struct iop_rows rows;
        iop_database_select(db, statements[i], (struct iop_values){ values, account ? 3 : 2 },
                            &rows);
        while (iop_rows_next(&rows)) {
            sums.account = iop_cell_text(rows.cell[0]);
            sums.user = iop_cell_text(rows.cell[1]);
            sums.fs = iop_cell_text(rows.cell[2]);
            sums.side = iop_cell_text(rows.cell[3]);
            sums.is_estimate = iop_cell_real(*iop_cells_to_reals(rows.cell + 4, numbers,
                                                                 IOP_COUNT_OF(numbers))) > 0;
            sums.standing = (int)iop_cell_real(rows.cell[rows.width - 1]);
            take(context, &sums);
        }
        rc = iop_rows_close(&rows, err);
    }
    free(statements[0]);
    free(statements[1]);
    return rc;
}

/* The first to end is among those that began by the end of any one. */
int iop_first_job_end(const struct iop_database *db, iop_time *end, struct iop_error *err) {
    double seconds = NAN;
    int rc = iop_database_number(
        db,
        "SELECT min(\"end\") FROM jobs WHERE " IS_COUNTED " AND start <= (SELECT \"end\" FROM jobs"
        " WHERE \"end\" IS NOT NULL AND " IS_COUNTED " ORDER BY start LIMIT 1)",
        IOP_NO_VALUES, &seconds, err);
    *end = iop_time_from_seconds(seconds);
    return rc;
}

int iop_seconds_heard(const struct iop_database *db, struct iop_report_period period,
                      const char *fs, const char *side, double *seconds, struct iop_error *err) {
    return iop_database_number(db,
                               "SELECT sum(heard * (\"end\" - start)) FROM load"
                               " WHERE start >= ? AND start < ? AND fs = ? AND side = ?",
                               IOP_VALUES(iop_time_value(period.start), iop_time_value(period.end),
                                          iop_text_value(fs), iop_text_value(side)),
                               seconds, err);
}
