#include "sinks/database/schema.h"

#include "schemas/columns.h"

#include <inttypes.h>

enum { SCHEMA_VERSION = 1, APPLICATION_ID = 0x696f706c /* "iopl" */ };

/* clang-format off */
/* Within a stream the higher revision wins. Between streams, such as two replays that cut a job
 * at different places, the row that saw more does. */
#define SAME_STREAM "stream IS :stream"
#define SAME_JOB "job = :job AND (cluster = :cluster) IS NOT 0"
#define SAME_LANE "fs = :fs AND side = :side"
/* A requeued job's next start is rounded down, perhaps to before this run's last epilog. */
#define NOT_NEIGHBOURS \
    " AND (abs(start - :start) <= 5 OR (max(start, :start) + 1 <= \"end\") IS NOT 0" \
    " AND (max(start, :start) + 1 <= :end) IS NOT 0)"
#define BY_REVISION_OR(between_streams) \
    "CASE WHEN " SAME_STREAM " THEN revision > :revision ELSE " between_streams " END"
/* Node-seconds, and a little more for a final profile so that it wins a tie. */
#define SEEN(row) \
    "coalesce(" row "observed, 0) * " row "seconds * coalesce(" row "nodes, 1)" \
    " * (1 + 1e-6 * " row "final)"
/* Live streams are named "live-PARTITION-ORIGIN". Two partitions never hold the same sample. */
#define MAY_REPEAT(a, b) \
    "(" a " GLOB 'live-*' AND " b " GLOB 'live-*'" \
    " AND CAST(substr(" a ", 6) AS INTEGER) != CAST(substr(" b ", 6) AS INTEGER)) IS NOT 1"

static const struct iop_table tables[IOP_RECORD_TYPES] = {
    /* Every partition tells of every job, and some have none of its samples. */
    [IOP_RUN] = {
        .name = "jobs",
        .rival = SAME_JOB " AND (start = :start OR NOT " SAME_STREAM NOT_NEIGHBOURS
                 " AND start < coalesce(:end, :start) AND :start < coalesce(\"end\", start))",
        .better = "(\"end\" IS NOT NULL, samples) > (:end IS NOT NULL, :samples)",
    },
    [IOP_PROFILE] = {
        .name = "profiles",
        .rival = SAME_JOB " AND " SAME_LANE " AND (start = :start OR NOT " SAME_STREAM
                 NOT_NEIGHBOURS " AND start + 0.001 < :start + :seconds AND :start + 0.001 < start + seconds)",
        /* One that runs on past the other's end was made before that end was known. */
        .better = BY_REVISION_OR("CASE WHEN final AND NOT :final AND :seconds > seconds THEN 1"
                                 " WHEN :final AND NOT final AND seconds > :seconds THEN 0"
                                 " ELSE " SEEN("") " > " SEEN(":") " * (1 + 1e-9) END"),
    },
    [IOP_LOAD] = {
        .name = "load",
        .rival = SAME_LANE " AND start = :start",
        .better = BY_REVISION_OR("nodes > :nodes * (1 + 1e-9)"),
    },
    [IOP_TOTALS] = {
        .name = "daily_totals",
        .rival = SAME_LANE " AND day = :day AND " MAY_REPEAT("stream", ":stream")
                 " AND (" SAME_STREAM " OR first >= :first AND last <= :last"
                 " AND samples <= :samples AND stream NOT GLOB 'live-*')",
        .better = BY_REVISION_OR("0"),
    },
    [IOP_FULLNESS] = {
        .name = "fullness",
        .rival = "fs = :fs AND start = :start",
        .better = BY_REVISION_OR("time > :time"),
    },
    [IOP_ALERT] = { .name = "alerts", .rival = "id = :id AND state = :state", .better = "1" },
};
/* clang-format on */

const struct iop_table *iop_table_of(enum iop_record_type type) {
    return tables[type].name ? &tables[type] : NULL;
}

uint64_t iop_stored_types(void) {
    uint64_t types = 0;
    IOP_EACH_BIT (type, IOP_RESULT_TYPES)
        types |= tables[type].name ? IOP_BIT(type) : 0;
    return types;
}

/* clang-format off */
static const char other_objects[] =
    "CREATE INDEX jobs_by_id ON jobs (job);"
    "CREATE INDEX profiles_by_id ON profiles (job);"
    "CREATE INDEX profiles_by_start ON profiles (start);"
    "CREATE INDEX load_by_time ON load (start, fs, side);"
    "CREATE INDEX daily_totals_by_day ON daily_totals (day, fs, side);"
    "CREATE INDEX fullness_by_time ON fullness (fs, start);"
    "CREATE UNIQUE INDEX alerts_by_id ON alerts (id, state);"
    "CREATE TABLE positions (topic TEXT, \"partition\" INTEGER, \"offset\" INTEGER NOT NULL,"
    " latest_us INTEGER NOT NULL, PRIMARY KEY (topic, \"partition\"));"
    /* Where streams overlap in time, adding them up could count the same bytes twice. Live data
     * is never hidden by a replay. */
    "CREATE VIEW totals AS SELECT * FROM daily_totals AS a WHERE NOT EXISTS ("
    " SELECT 1 FROM daily_totals AS b"
    " WHERE b.day = a.day AND b.fs = a.fs AND b.side = a.side"
    " AND b.first <= a.last AND a.first <= b.last"
    " AND " MAY_REPEAT("a.stream", "b.stream")
    " AND (b.stream GLOB 'live-*', b.samples, b.rowid)"
    " > (a.stream GLOB 'live-*', a.samples, a.rowid));";
/* clang-format on */

static const char *sql_type(const struct iop_field *field) {
    switch (iop_field_kind(field)) {
    case IOP_BOOL:
    case IOP_COUNT:
        return "INTEGER";
    case IOP_REAL:
        return "REAL";
    case IOP_TIME:
        return "NUMERIC";
    default:
        return "TEXT";
    }
}

static int create_tables(const struct iop_database *db, struct iop_error *err) {
    struct iop_buffer sql = { 0 };
    IOP_EACH_BIT (type, iop_stored_types()) {
        struct iop_columns columns;
        iop_columns_of((enum iop_record_type)type, true, &columns);
        iop_buffer_printf(&sql, "CREATE TABLE %s (\n  stream TEXT",
                          iop_table_of((enum iop_record_type)type)->name);
        for (size_t i = 0; i < columns.count; i++)
            iop_buffer_printf(&sql, ",\n  \"%s\" %s", columns.column[i].name,
                              sql_type(columns.column[i].field));
        iop_buffer_puts(&sql, "\n);");
    }
    iop_buffer_printf(&sql, "%s PRAGMA application_id = %d; PRAGMA user_version = %d",
                      other_objects, APPLICATION_ID, SCHEMA_VERSION);
    int rc = iop_database_run(db, iop_buffer_text(&sql), err);
    iop_buffer_free(&sql);
    return rc;
}

static int count_objects(const struct iop_database *db, int64_t *count, struct iop_error *err) {
    return iop_database_number(db, "SELECT count(*) FROM sqlite_master", count, err);
}

/* Counts again under the lock, because another process may be doing the same. */
static int create_if_empty(const struct iop_database *db, struct iop_error *err) {
    int64_t objects = 0;
    if (count_objects(db, &objects, err) != 0 || objects > 0)
        return objects > 0 ? 0 : -1;
    if (iop_database_run(db, "BEGIN IMMEDIATE", err) != 0 ||
        count_objects(db, &objects, err) != 0 || (objects == 0 && create_tables(db, err) != 0))
        return -1;
    return iop_database_run(db, "COMMIT", err);
}

int iop_schema_check(const struct iop_database *db, bool create, struct iop_error *err) {
    int64_t application = 0, version = 0;
    if ((create && create_if_empty(db, err) != 0) ||
        iop_database_number(db, "PRAGMA application_id", &application, err) != 0 ||
        iop_database_number(db, "PRAGMA user_version", &version, err) != 0)
        return -1;
    if (application != APPLICATION_ID)
        return iop_fail(err, "%s: not a database of iopulse", db->path);
    if (version != SCHEMA_VERSION)
        return iop_fail(err,
                        "%s: its schema is version %" PRId64 ", and this iopulse knows only "
                        "version %d",
                        db->path, version, SCHEMA_VERSION);
    return 0;
}
