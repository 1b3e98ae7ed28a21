#include "runtime/database/schema.h"

#include "runtime/database/survey_query.h"

#include <stddef.h>

/* clang-format off */
/* Within a stream the higher revision wins. Between streams, such as two replays that cut a job
 * at different places, the row that saw more does. */
#define SAME_STREAM "(coalesce(stream, '') = coalesce(:stream, ''))"
/* A job that is known only from its samples has no cluster, and is still not Darshan's run. */
#define SAME_JOB \
    "job = :job AND CASE WHEN cluster = '" IOP_DARSHAN "' OR :cluster = '" IOP_DARSHAN "'" \
    " THEN cluster = :cluster AND (\"user\" = :user) IS NOT FALSE ELSE (cluster = :cluster) IS NOT FALSE END"
#define IS_NO_TRACE(cluster) "coalesce(" cluster ", '') NOT IN ('trace-posix', 'trace-mpiio')"
#define SAME_FS_SIDE "fs = :fs AND side = :side"
/* An index has only the beginning of a path, which may be too long for PostgreSQL's. */
#define SAME_FILE \
    "job = :job AND layer = :layer AND substr(file, 1, 600) = substr(:file, 1, 600) AND file = :file"
#define MEANWHILE "start <= :end AND :start <= \"end\""
/* A requeued job's next start is rounded down, perhaps to before this run's last epilog. */
#define A_SECOND_IN_BOTH "CASE WHEN start > :start THEN start ELSE :start END + 1"
#define NOT_NEIGHBOURS \
    " AND (abs(start - :start) <= 5 OR (" A_SECOND_IN_BOTH " <= \"end\") IS NOT FALSE" \
    " AND (" A_SECOND_IN_BOTH " <= :end) IS NOT FALSE)"
/* A corrected time zone moves a run by up to 26 hours. */
#define WAS_MISPLACED IOP_SQL_IS_SUPERSEDED " AND abs(start - :start) <= 93600"
#define BY_REVISION_OR(between_streams) \
    "CASE WHEN " SAME_STREAM " THEN revision > :revision ELSE " between_streams " END"
#define IS_LOST(column) column " IS NOT NULL AND CAST(:" column " AS TEXT) IS NULL"
/* Node-seconds, and a little more for a final profile so that it wins a tie. */
#define SEEN(row) \
    "coalesce(" row "observed, 0) * " row "seconds * coalesce(" row "nodes, 1)" \
    " * CASE WHEN " row "final THEN 1.000001 ELSE 1 END"
/* Live streams are named "live-PARTITION-ORIGIN", or without Kafka "live-ORIGIN". Two partitions,
 * or two processes without Kafka, never hold the same sample. */
#define IS_LIVE(stream) "(substr(coalesce(" stream ", ''), 1, 5) = 'live-')"
#define PARTITION(stream) \
    "coalesce(nullif(rtrim(" stream ", '0123456789'), 'live-'), " stream ")"
/* Nor do two replays of traces, since one of the same job supersedes the other. */
#define IS_TRACED(stream) IOP_SQL_ENDS(stream, IOP_TRACED_ENDING)
#define MAY_REPEAT(a, b) \
    "(" IS_LIVE(a) " AND " IS_LIVE(b) " AND " PARTITION(a) " != " PARTITION(b) \
    " OR " IS_TRACED(a) " AND " IS_TRACED(b) " AND " a " != " b ") IS NOT TRUE"

#define DAY_OF_ROW "CAST(fullness.start AS BIGINT) / 86400 * 86400"
#define HAS_FULLER_ROW(level) \
    "EXISTS (SELECT 1 FROM fullness AS other WHERE other.fs = fullness.fs" \
    " AND other.start >= " DAY_OF_ROW " AND other.start < " DAY_OF_ROW " + 86400" \
    " AND (coalesce(other." level ", -1), other.start) > (coalesce(fullness." level ", -1), fullness.start))"

static const struct iop_table tables[IOP_RECORD_TYPES] = {
    /* Every partition tells of every job, and some have none of its samples. */
    [IOP_RUN] = {
        .name = "jobs",
        .rival = SAME_JOB " AND (start = :start OR " WAS_MISPLACED " OR NOT " SAME_STREAM NOT_NEIGHBOURS
                 " AND start < coalesce(:end, :start) AND :start < coalesce(\"end\", start))",
        /* A trace's run has a uid at most, so it must not replace a job that has no cluster. */
        .better = "(" IS_NO_TRACE("cluster") ", \"end\" IS NOT NULL, samples)"
                  " > (" IS_NO_TRACE(":cluster") ", :end IS NOT NULL, :samples)"
                  " OR " BY_REVISION_OR("FALSE"),
        .distance = "abs(start - :start)",
        .clock = "start",
        .expired = "\"end\" < ?1",
    },
    [IOP_PROFILE] = {
        .name = "profiles",
        .rival = SAME_JOB " AND " SAME_FS_SIDE " AND (start = :start OR " WAS_MISPLACED
                 " OR NOT " SAME_STREAM NOT_NEIGHBOURS
                 " AND start + 0.001 < :start + :seconds AND :start + 0.001 < start + seconds)",
        /* One that runs on past the other's end was made before that end was known. */
        .better = BY_REVISION_OR("CASE WHEN final AND NOT :final AND :seconds > seconds THEN TRUE"
                                 " WHEN :final AND NOT final AND seconds > :seconds THEN FALSE"
                                 " ELSE " SEEN("") " > " SEEN(":") " * 1.000000001 END"),
        .distance = "abs(start - :start)",
        .clock = "start",
        .expired = "final AND coalesce(\"end\", start + seconds) < ?1",
    },
    [IOP_LOAD] = {
        .name = "load",
        .rival = SAME_FS_SIDE " AND start = :start",
        .better = BY_REVISION_OR("nodes > :nodes * 1.000000001"),
        .clock = "start",
        .expired = "\"end\" < ?1",
    },
    [IOP_TOTALS] = {
        .name = "daily_totals",
        .rival = SAME_FS_SIDE " AND day = :day AND " MAY_REPEAT("stream", ":stream")
                 " AND (" SAME_STREAM " OR " IOP_SQL_IS_SUPERSEDED " OR first >= :first AND last <= :last"
                 " AND samples <= :samples AND NOT " IS_LIVE("stream") ")",
        .better = BY_REVISION_OR("FALSE"),
        .clock = "day",
        .expired = "FALSE", /* they are few and name nobody, and a monthly report takes a year */
    },
    [IOP_FULLNESS] = {
        .name = "fullness",
        .rival = "fs = :fs AND start = :start",
        .better = BY_REVISION_OR("time > :time"),
        .clock = "start",
        /* The fullest rows of each day stay for the forecast. */
        .expired = "time < ?1 AND " HAS_FULLER_ROW("bytes_used") " AND " HAS_FULLER_ROW("files_used"),
    },
    [IOP_OBSERVATION] = {
        .name = "observations",
        .rival = "fs = :fs AND start = :start AND motif = :motif AND op = :op",
        /* A probe that is given again, when its samples are gone, keeps what it was joined with. */
        .better = "(" BY_REVISION_OR("FALSE") ") OR abs(rate - :rate) <= 1e-9 * rate AND ("
                  IS_LOST("side") " OR side IS NULL AND CAST(:side AS TEXT) IS NULL AND " IS_LOST("attributes") ")",
        .clock = "start",
        .expired = "FALSE", /* they are few, and a trend takes years of them */
    },
    /* A new analysis of a job's file replaces the old one. Each term is a range of the index. */
    [IOP_SIGNATURE] = {
        .name = "signatures",
        .rival = "(" SAME_FILE " AND stream = :stream AND number = :number OR " SAME_FILE " AND stream < :stream"
                 " OR " SAME_FILE " AND stream > :stream)"
                 " AND (number = :number OR NOT " IOP_SQL_IS_SUPERSEDED ")",
        .better = "FALSE",
        .distance = "number != :number",
        .clock = "start",
        .expired = "\"end\" < ?1",
    },
    [IOP_LAYOUT] = {
        .name = "layouts",
        .rival = SAME_FILE " AND " MEANWHILE,
        .better = "FALSE",
        .clock = "start",
        .expired = "\"end\" < ?1",
    },
    [IOP_TRACE] = {
        .name = "traces",
        .rival = "job = :job AND layer = :layer AND " MEANWHILE,
        .better = "FALSE",
        .clock = "start",
        .expired = "\"end\" < ?1",
    },
    [IOP_DARSHAN_LOG] = {
        .name = "darshan_logs",
        .rival = "job = :job AND id = :id",
        .better = "FALSE",
        .clock = "start",
        .expired = "\"end\" < ?1",
    },
    [IOP_ALERT] = {
        .name = "alerts",
        /* A replay finds the same ids, but its archive may end while the trouble goes on. */
        .rival = "id = :id AND (state = :state OR replayed != :replayed)",
        .better = "(replayed AND NOT :replayed) IS NOT TRUE",
        .distance = "state != :state",
        .clock = "time",
        .expired = "EXISTS (SELECT 1 FROM alerts AS later WHERE later.id = alerts.id"
                   " AND later.state = 'resolved' AND later.time < ?1)",
    },
    /* Incidents that overlap are one: a later alert has joined them, or another stream saw it too. */
    [IOP_INCIDENT] = {
        .name = "incidents",
        .rival = "fs = :fs AND (id = :id OR start < :end AND :start < \"end\")",
        .better = BY_REVISION_OR("NOT replayed AND :replayed"),
        .distance = "abs(start - :start)",
        .clock = "start",
        .expired = "final AND \"end\" < ?1",
    },
};

#define CREATE(name, on) "CREATE INDEX " name " ON " on
#define INDEX(name, on) { name, CREATE(name, on), NULL, NULL }
/* SQLite keeps timelines in their rows, so reading many is slow. With these in an index, a list
 * passes over a profile without reading its row. */
#define FILTERS ", \"end\", fs, final, seconds)"
#define LIST_INDEX(name, on) \
    { name, CREATE(name, "profiles (" on ")"), CREATE(name, "profiles (" on FILTERS), NULL }
#define ORDER_INDEX(name, term) LIST_INDEX("profiles_by_" name, "(" term "), start"),
#define DROP(name) "DROP INDEX IF EXISTS " name ";"
/* An index whose term has changed has "_2" after its name, and replaces the one without. */
#define REPLACE(name, on) DROP(name) CREATE(name "_2", on)
#define NEW_ORDER_INDEX(name, term, in_sqlite) \
    { "profiles_by_" name "_2", REPLACE("profiles_by_" name, "profiles ((" term "), start)"), \
      REPLACE("profiles_by_" name, "profiles ((" in_sqlite "), start" FILTERS), NULL },
/* PostgreSQL takes neither a long text nor more than 32 columns in an index. */
#define SQLITE_INDEX(name, on) { name, NULL, CREATE(name, on), NULL }
#define REPLAYS_COLUMN(name, type) \
    { "replays", "ALTER TABLE replays ADD COLUMN \"" name "\" " type, NULL, name }

const struct iop_schema_object iop_schema_objects[] = {
    INDEX("jobs_by_id", "jobs (job)"),
    INDEX("jobs_by_start", "jobs (start)"),
    INDEX("jobs_by_alias", "jobs (alias) WHERE alias IS NOT NULL"),
    INDEX("profiles_by_id", "profiles (job)"),
    INDEX("profiles_by_alias", "profiles (alias) WHERE alias IS NOT NULL"),
    LIST_INDEX("profiles_by_start", "start"),
    INDEX("profiles_flagged", "profiles (start) WHERE flags != '[]'"),
    IOP_PROFILE_ORDERS(ORDER_INDEX, NEW_ORDER_INDEX)
    SQLITE_INDEX("profiles_by_user", "profiles (\"user\", start" FILTERS),
    SQLITE_INDEX("profiles_by_account", "profiles (account, start" FILTERS),
    SQLITE_INDEX("profiles_by_name", "profiles (name, start" FILTERS),
    { IOP_SURVEY_INDEX, NULL,
      DROP(IOP_SURVEY_INDEX) CREATE(IOP_SURVEY_INDEX, "profiles (" IOP_SURVEY_COLUMNS ")"),
      IOP_NEWEST_SURVEY_COLUMN },
    INDEX("load_by_time", "load (start, fs, side)"),
    INDEX("daily_totals_by_day", "daily_totals (day, fs, side)"),
    INDEX("fullness_by_time", "fullness (fs, start)"),
    INDEX("fullness_by_start", "fullness (start)"),
    INDEX("observations_by_time", "observations (start, fs)"),
    INDEX("signatures_by_file", "signatures (job, layer, substr(file, 1, 600), stream, number)"),
    INDEX("signatures_by_start", "signatures (start)"),
    INDEX("layouts_by_job", "layouts (job)"),
    INDEX("traces_by_job", "traces (job)"),
    INDEX("darshan_logs_by_id", "darshan_logs (job, id)"),
    INDEX("darshan_logs_by_start", "darshan_logs (start)"),
    INDEX("alerts_by_time", "alerts (time)"),
    { "alerts_by_id", "CREATE UNIQUE INDEX alerts_by_id ON alerts (id, state)", NULL, NULL },
    INDEX("incidents_by_time", "incidents (start)"),
    INDEX("incidents_by_fs", "incidents (fs, start)"),
    { "replays", "CREATE TABLE replays (stream TEXT PRIMARY KEY, stored DOUBLE PRECISION)",
      NULL, NULL },
    REPLAYS_COLUMN("first", "DOUBLE PRECISION"),
    REPLAYS_COLUMN("last", "DOUBLE PRECISION"),
    REPLAYS_COLUMN("follows", "TEXT"),
    REPLAYS_COLUMN("coverage", "TEXT"),
    REPLAYS_COLUMN("state", "TEXT"),
    { "positions", "CREATE TABLE positions (topic TEXT, \"partition\" INTEGER,"
                   " \"offset\" BIGINT NOT NULL, latest_us BIGINT NOT NULL,"
                   " PRIMARY KEY (topic, \"partition\"))", NULL, NULL },
    { "heartbeat", "CREATE TABLE heartbeat (id INTEGER PRIMARY KEY, due DOUBLE PRECISION NOT NULL)",
      NULL, NULL },
    { 0 },
};

/* Where streams overlap in time, adding them up could count the same bytes twice. Live data is
 * never hidden by a replay. */
#define RANK(row) \
    "(" IS_LIVE(row ".stream") ", " row ".samples, " row ".last, " row ".first, " row ".stream)"
const char iop_totals_view[] =
    "SELECT * FROM daily_totals AS a WHERE NOT EXISTS (SELECT 1 FROM daily_totals AS b"
    " WHERE b.day = a.day AND b.fs = a.fs AND b.side = a.side"
    " AND b.first <= a.last AND a.first <= b.last"
    " AND " MAY_REPEAT("a.stream", "b.stream") " AND " RANK("b") " > " RANK("a") ")";

/* clang-format on */

const char *const iop_schema_steps[] = { NULL };

const struct iop_table *iop_table_of(enum iop_record_type type) {
    return tables[type].name ? &tables[type] : NULL;
}

uint64_t iop_stored_types(void) {
    uint64_t types = 0;
    IOP_EACH_BIT (type, IOP_RESULT_TYPES)
        types |= tables[type].name ? IOP_BIT(type) : 0;
    return types;
}
