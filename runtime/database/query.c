#include "runtime/database/query.h"

#include "runtime/base/memory.h"
#include "runtime/database/engine.h"
#include "runtime/database/migration.h"
#include "runtime/database/schema.h"
#include "runtime/database/viewer.h"
#include "runtime/json/json_read.h"
#include "runtime/output/best_view.h"
#include "schemas/fields/columns.h"
#include "schemas/formats/json.h"

#include <ctype.h>
#include <inttypes.h>

#define ORDER_NAME(name, ...) name,
#define SAME_TERM(name, term) { term, term },
#define BOTH_TERMS(name, term, in_sqlite) { term, in_sqlite },

const char *const iop_query_orders[] = { "start", IOP_PROFILE_ORDERS(ORDER_NAME, ORDER_NAME) NULL };
static const char *const order_terms[][2] = { { "start", "start" },
                                              IOP_PROFILE_ORDERS(SAME_TERM, BOTH_TERMS) };

static const char *const usual_orders[IOP_RECORD_TYPES] = {
    [IOP_RUN] = "start, job, cluster NULLS FIRST",
    [IOP_PROFILE] = "start DESC, job, fs, side, cluster NULLS FIRST",
    [IOP_LOAD] = "start, fs, side",
    [IOP_TOTALS] = "day, fs, side, first, stream",
    [IOP_FULLNESS] = "start, fs",
    [IOP_INCIDENT] = "start DESC, fs",
    [IOP_SIGNATURE] = "job, layer, number",
    [IOP_LAYOUT] = "bytes DESC, file",
    [IOP_TRACE] = "start, job, layer",
    [IOP_OBSERVATION] = "start, fs, motif, op DESC",
    [IOP_DARSHAN_LOG] = "start, job, id",
};

struct query_selection {
    const struct iop_database *db;
    const char *table;
    struct iop_columns columns;
    struct iop_buffer sql;
    struct iop_sql_values parameters;
    struct iop_buffer word, flag, contributor, candidate; /* patterns among them */
};

static void where(struct query_selection *selection, const char *condition,
                  struct iop_value value) {
    iop_buffer_printf(&selection->sql, " AND %s", condition);
    *IOP_PUSH(selection->parameters) = value;
}

/* A column that the database does not have yet is unknown in every row. */
static bool is_missing(const struct query_selection *selection, const char *column) {
    return selection->db->outdated && !iop_schema_has(selection->db, selection->table, column);
}

static void where_equal(struct query_selection *selection, const char *column, const char *text) {
    if (!text || !iop_column_named(&selection->columns, column))
        return;
    if (is_missing(selection, column)) {
        iop_buffer_puts(&selection->sql, " AND FALSE");
        return;
    }
    char *condition = iop_format("\"%s\" = ?", column);
    where(selection, condition, iop_text_value(text));
    free(condition);
}

static void where_time(struct query_selection *selection, const char *condition, iop_time time) {
    if (time != IOP_NO_TIME)
        where(selection, condition, iop_time_value(time));
}

/* By its raw id, its alias such as 70060_1 or 70070+1, or the id of the array or group it is in.
 * Prefixes are given as ranges, which an index can find: ` follows _, and a comma follows +. */
static void where_known_as(struct query_selection *selection, const char *id) {
    where(selection,
          "(job = ?1 OR alias = ?1"
          " OR alias >= ?1 || '_' AND alias < ?1 || '`' OR alias >= ?1 || '+' AND alias < ?1 || ','"
          " OR job >= ?1 || '_' AND job < ?1 || '`' AND alias IS NULL"
          " OR job >= ?1 || '+' AND job < ?1 || ',' AND alias IS NULL)",
          iop_text_value(id));
}

/* For LIKE ... ESCAPE '!', on a column in lower case. */
static struct iop_value pattern_with(struct iop_buffer *pattern, const char *quote,
                                     const char *text) {
    iop_buffer_printf(pattern, "%%%s", quote);
    for (; *text; text++) {
        iop_buffer_puts(pattern, strchr("%_!", *text) ? "!" : "");
        iop_buffer_putc(pattern, (char)tolower((unsigned char)*text));
    }
    iop_buffer_printf(pattern, "%s%%", quote);
    return iop_text_value(iop_buffer_text(pattern));
}

static void search_profiles(struct query_selection *selection, const struct iop_query *query) {
    if (query->containing)
        where(selection,
              "lower(job || ' ' || coalesce(alias, '') || ' ' || coalesce(\"user\", '') || ' ' ||"
              " coalesce(account, '') || ' ' || coalesce(name, '')) LIKE ? ESCAPE '!'",
              pattern_with(&selection->word, "", query->containing));
    if (query->flag)
        iop_buffer_puts(&selection->sql, " AND flags != '[]'");
    if (query->flag && strcmp(query->flag, "any") != 0)
        where(selection, "lower(flags) LIKE ? ESCAPE '!'",
              pattern_with(&selection->flag, "\"", query->flag));
}

static bool is_by_waiting(const struct iop_query *query) {
    return strstr(iop_query_orders[query->order], "wait");
}

const char *iop_query_remark(const struct iop_query *query) {
    return query->best_views && !query->side && is_by_waiting(query)
               ? "In this order, each row is from the view that times the job's calls best. Its "
                 "other figures can differ from those in the other orders."
               : NULL;
}

/* The order of enum iop_wait_certainty, in steps that outweigh all else in a view's rank. */
static const char wait_rank[] =
    "CASE WHEN coalesce(@.wait_read, @.wait_write, @.wait_meta) IS NULL THEN 3000"
    " WHEN @.doubts LIKE '%shared_node%' THEN 2000 WHEN @.side = 'server' THEN 1000 ELSE 0 END";

/* The order of iop_choose_views, the best lowest. Traces are runs of their own here. An @ in
 * `figure` stands for the row. */
static void write_view_rank(struct query_selection *selection, const char *row, const char *figure,
                            bool by_waiting) {
    char *rank =
        iop_format("(%s + CASE WHEN coalesce(%s) IS NULL THEN 100 ELSE 0 END"
                   " + CASE WHEN coalesce(%s, NOT @.shared_nodes AND @.observed >= %g"
                   " AND (@.read_bytes_low = @.read_bytes_high) IS NOT FALSE"
                   " AND (@.write_bytes_low = @.write_bytes_high) IS NOT FALSE) THEN 0"
                   " WHEN @.shared_nodes THEN 20 ELSE 10 END"
                   " + CASE WHEN @.side = 'server' THEN 2 WHEN @.fs = 'local-cgroup' "
                   "THEN 0 ELSE 1 END)",
                   by_waiting ? wait_rank : "0", figure,
                   is_missing(selection, "exact") ? "NULL" : "@.exact", IOP_FULLY_OBSERVED);
    for (const char *at = rank; *at; at++)
        iop_buffer_add(&selection->sql, *at == '@' ? row : at, *at == '@' ? strlen(row) : 1);
    free(rank);
}

static void where_best_view(struct query_selection *selection, const struct iop_query *query) {
    const char *order = iop_query_orders[query->order];
    const char *figure = strcmp(order, "meta") == 0 ? "@.meta_ops, @.opens, @.closes"
                         : strcmp(order, "ops") == 0 || strcmp(order, "small") == 0
                             ? "@.read_ops, @.write_ops"
                             : "@.read_bytes, @.write_bytes";
    bool by_waiting = is_by_waiting(query) && !is_missing(selection, "wait_read");
    iop_buffer_printf(
        &selection->sql,
        " AND NOT EXISTS (SELECT 1 FROM profiles AS other"
        " WHERE other.job = profiles.job AND (other.cluster = profiles.cluster) IS NOT FALSE"
        " AND coalesce(other.flags, '') LIKE"
        " '%%' || replace(rtrim(ltrim(coalesce(profiles.flags, ''), '['), ']'), ',', '%%') || '%%'"
        " AND (other.start = profiles.start OR other.start + 1 <= profiles.start + profiles.seconds"
        " AND profiles.start + 1 <= other.start + other.seconds)"
        " AND (other.fs = profiles.fs AND other.side != profiles.side OR %s) AND ",
        query->fs ? "FALSE"
                  : "(other.fs = 'local-cgroup') != (profiles.fs = 'local-cgroup')"
                    " AND substr(other.fs || '-', 1, 6) = 'local-'"
                    " AND substr(profiles.fs || '-', 1, 6) = 'local-'");
    write_view_rank(selection, "other", figure, by_waiting);
    iop_buffer_puts(&selection->sql, " < ");
    write_view_rank(selection, "profiles", figure, by_waiting);
    iop_sql_where_visible(&selection->sql, &selection->parameters, selection->db, IOP_PROFILE,
                          "other");
    iop_buffer_puts(&selection->sql, ")");
}

#define OF_DARSHAN "'" IOP_DARSHAN "'"
#define OF_TRACES "'trace-posix', 'trace-mpiio'"

/* A run of these clusters stands for a job only if none but the `ignored` know of the job. */
static void where_alone(struct query_selection *selection, const char *clusters,
                        const char *ignored) {
    const char *table = selection->table;
    iop_buffer_printf(&selection->sql,
                      " AND (coalesce(cluster, '') NOT IN (%s) OR NOT EXISTS ("
                      "SELECT 1 FROM %s AS other WHERE other.job = %s.job"
                      " AND coalesce(other.cluster, '') NOT IN (%s)"
                      " AND other.start + 0 < %s.\"end\""
                      " AND %s.start < coalesce(other.\"end\", 1e11)",
                      clusters, table, table, ignored, table, table);
    iop_sql_where_visible(&selection->sql, &selection->parameters, selection->db, IOP_RUN, "other");
    iop_buffer_puts(&selection->sql, "))");
}

static void where_latest(struct query_selection *selection, const struct iop_query *query) {
    iop_buffer_puts(&selection->sql,
                    " AND (fs, start) IN (SELECT fs, max(start) FROM fullness WHERE TRUE");
    where_time(selection, "time >= ?", query->since);
    where_time(selection, "time < ?", query->until);
    iop_buffer_puts(&selection->sql, " GROUP BY fs)");
}

static void where_lasted_into(struct query_selection *selection, const struct iop_query *query) {
    iop_buffer_puts(&selection->sql,
                    " AND (state = 'firing' OR NOT EXISTS (SELECT 1 FROM alerts AS earlier"
                    " WHERE earlier.id = alerts.id AND earlier.state = 'firing'))");
    where_time(selection,
               "NOT EXISTS (SELECT 1 FROM alerts AS later WHERE later.id = alerts.id"
               " AND later.state = 'resolved' AND later.time < ?)",
               query->since);
    where_time(selection, "coalesce(since, time) < ?", query->until);
}

/* Also the alerts that only list the job, with all their changes. That is for staff alone, since a
 * user could otherwise find out whose jobs were taken out of a list. LIKE would ignore case. */
static void where_alert_names(struct query_selection *selection, const char *job) {
    iop_buffer_puts(&selection->contributor, "\"job\":");
    iop_json_string(&selection->contributor, job);
    iop_buffer_putc(&selection->candidate, ',');
    iop_json_string(&selection->candidate, job);
    where(selection,
          "(job = ? OR id IN (SELECT id FROM alerts WHERE replace(contributors, ?, '') != "
          "contributors"
          " OR length(replace(',' || substr(candidates, 2), ?, '')) < length(candidates)))",
          iop_text_value(job));
    *IOP_PUSH(selection->parameters) = iop_text_value(iop_buffer_text(&selection->contributor));
    *IOP_PUSH(selection->parameters) = iop_text_value(iop_buffer_text(&selection->candidate));
}

/* The latest so many, oldest first. Of one time, "firing" sorts before "resolved". */
static void choose_alerts(struct query_selection *selection, const struct iop_query *query) {
    static const char *const at_least[] = { "", " AND severity IN ('warning', 'critical')",
                                            " AND severity = 'critical'" };
    struct iop_buffer *sql = &selection->sql;
    where_equal(selection, "rule", query->rule);
    iop_buffer_puts(sql, at_least[query->severity]);
    if (query->each_alert_once) {
        where_lasted_into(selection, query);
    } else {
        where_time(selection, "time >= ?", query->since);
        where_time(selection, "time < ?", query->until);
    }
    if (query->firing) {
        iop_buffer_puts(sql, " AND state = 'firing' AND NOT EXISTS (SELECT 1 FROM alerts AS later"
                             " WHERE later.id = alerts.id AND later.state = 'resolved'");
        where_time(selection, "later.time < ?", query->until);
        iop_buffer_puts(sql, ")");
    }
    if (query->limit > 0)
        iop_buffer_printf(
            sql, " ORDER BY time DESC, state DESC, id DESC LIMIT %" PRIu64 " OFFSET %" PRIu64,
            IOP_MIN(query->limit, INT64_MAX), query->offset);
    iop_buffer_puts(sql, ") AS chosen ORDER BY time, state, id");
}

static void choose_columns(struct query_selection *selection) {
    for (size_t i = 0; i < selection->columns.count; i++) {
        const char *name = selection->columns.column[i].name;
        iop_buffer_printf(&selection->sql, "%s%s\"%s\"", i ? ", " : "SELECT ",
                          is_missing(selection, name) ? "NULL AS " : "", name);
    }
    iop_buffer_printf(&selection->sql, " FROM %s WHERE TRUE", selection->table);
}

/* Whose records they are, and of which file system. */
static void where_named(struct query_selection *selection, enum iop_record_type type,
                        const struct iop_query *query) {
    struct iop_buffer *sql = &selection->sql;
    bool profiles = type == IOP_PROFILE;
    if (query->known_as) /* first, since it names its parameter by number */
        where_known_as(selection, query->known_as);
    iop_sql_where_visible(sql, &selection->parameters, selection->db, type, selection->table);
    if (type == IOP_ALERT && query->job && !selection->db->viewer &&
        !is_missing(selection, "contributors"))
        where_alert_names(selection, query->job);
    else
        where_equal(selection, "job", query->job);
    where_equal(selection, "id", query->id);
    /* A job that is known only from its samples has no cluster. */
    if (query->cluster && iop_column_named(&selection->columns, "cluster"))
        where(selection,
              profiles && query->job /* Darshan's are among the views of a job */
                  ? "((cluster = ?) IS NOT FALSE OR cluster = '" IOP_DARSHAN "')"
                  : "(cluster = ?) IS NOT FALSE",
              iop_text_value(query->cluster));
    if (((profiles && query->best_views && !query->fs) || (type == IOP_RUN && query->known_as)) &&
        iop_compare_text(query->cluster, IOP_DARSHAN) != 0)
        where_alone(selection, OF_DARSHAN, OF_DARSHAN);
    if (type == IOP_RUN && query->joins_traces && !query->cluster)
        where_alone(selection, OF_TRACES, OF_TRACES ", " OF_DARSHAN);
    if (query->user && iop_column_named(&selection->columns, "user"))
        iop_sql_where_user(sql, &selection->parameters, selection->db, query->user);
    where_equal(selection, "account", query->account);
    where_equal(selection, "name", query->name);
    if (type == IOP_ALERT && query->each_alert_once && query->fs)
        where(selection, "(fs = ?) IS NOT FALSE", iop_text_value(query->fs));
    else
        where_equal(selection, "fs", query->fs);
    where_equal(selection, "side", query->side);
}

static void build(struct query_selection *selection, enum iop_record_type type,
                  const struct iop_query *query) {
    struct iop_buffer *sql = &selection->sql;
    bool totals = type == IOP_TOTALS, profiles = type == IOP_PROFILE;
    if (type == IOP_ALERT)
        iop_buffer_puts(sql, "SELECT * FROM (");
    choose_columns(selection);
    where_named(selection, type, query);
    if (type == IOP_ALERT) {
        choose_alerts(selection, query);
        return;
    }
    if (type == IOP_FULLNESS) {
        where_latest(selection, query);
    } else {
        /* For the first few in another order, that order's index is better than the one by start.
         */
        const char *began = query->order > 0 && query->limit > 0 ? "start + 0 < ?" : "start < ?";
        const char *lasted = query->began ? "start >= ?" : "coalesce(\"end\", 1e11) > ?";
        where_time(selection, totals ? "last >= ?" : lasted, query->since);
        where_time(selection, totals ? "first < ?" : began, query->until);
    }
    if (type == IOP_LOAD && query->since != IOP_NO_TIME) /* for the index; none is longer */
        where_time(selection, "start > ?", query->since - IOP_DAY);
    if (profiles)
        search_profiles(selection, query);
    if (profiles && query->min_duration > 0)
        where_time(selection, "seconds >= ?", query->min_duration);
    if (profiles && query->best_views && !query->side)
        where_best_view(selection, query);
    if (profiles && query->running)
        iop_buffer_puts(sql, " AND NOT final");
    iop_buffer_puts(sql, " ORDER BY ");
    if (profiles && query->order > 0 &&
        !(is_by_waiting(query) && is_missing(selection, "wait_read")))
        iop_buffer_printf(sql, "%s DESC, ",
                          order_terms[query->order][selection->db->engine == &iop_engine_sqlite]);
    iop_buffer_puts(sql, usual_orders[type]);
    if (query->limit > 0)
        iop_buffer_printf(sql, " LIMIT %" PRIu64 " OFFSET %" PRIu64,
                          IOP_MIN(query->limit, INT64_MAX), query->offset);
}

static bool read_cell(struct iop_value value, const struct iop_column *column, char *body,
                      msgpack_zone *zone) {
    if (value.kind == IOP_NULL)
        return true;
    if (iop_field_is_scalar(column->field))
        return iop_field_set(column->field, body + column->base, value);
    return value.kind == IOP_TEXT &&
           iop_json_read_field(column->field, body + column->base, value.text, zone);
}

static int give_row(const struct iop_rows *rows, enum iop_record_type type,
                    const struct iop_columns *columns, msgpack_zone *zone,
                    const struct iop_output *out, struct iop_error *err) {
    char *body = iop_zone_alloc(zone, iop_record_info_of(type)->size);
    struct iop_record record = { .type = type, .body = body };
    iop_record_clear(type, body);
    for (size_t i = 0; i < columns->count; i++)
        if (!read_cell(rows->cell[i], &columns->column[i], body, zone))
            return iop_fail(err, "%s: a row of %s has a value of the wrong kind in %s",
                            rows->db->path, iop_table_of(type)->name, columns->column[i].name);
    if (!iop_is_identified(&record))
        return iop_fail(err, "%s: a row of %s lacks its job, file system or time", rows->db->path,
                        iop_table_of(type)->name);
    if (iop_record_as_seen(rows->db, &record, zone, err) != 0)
        return -1;
    out->take(out->context, &record);
    return 0;
}

/* The iopulse that wrote the database may have had no such results. */
static bool has_table(const struct iop_database *db, enum iop_record_type type) {
    return !db->outdated || iop_schema_has(db, iop_table_of(type)->name, NULL);
}

static struct query_selection selection_of(const struct iop_database *db,
                                           enum iop_record_type type) {
    struct query_selection selection = { .db = db,
                                         .table = type == IOP_TOTALS ? "totals"
                                                                     : iop_table_of(type)->name };
    iop_buffer_puts(&selection.sql, IOP_SQL_VETTED);
    return selection;
}

static void free_selection(struct query_selection *selection) {
    iop_buffer_free(&selection->sql);
    iop_buffer_free(&selection->word);
    iop_buffer_free(&selection->flag);
    iop_buffer_free(&selection->contributor);
    iop_buffer_free(&selection->candidate);
    free(selection->parameters.item);
}

int iop_database_query(const struct iop_database *db, enum iop_record_type type,
                       const struct iop_query *query, const struct iop_output *out, uint64_t *count,
                       struct iop_error *err) {
    *count = 0;
    if (!has_table(db, type))
        return 0;
    struct query_selection selection = selection_of(db, type);
    struct iop_rows rows;
    msgpack_zone *zone = iop_zone_create();
    iop_columns_of(type, query->detail, &selection.columns);
    build(&selection, type, query);
    iop_database_select(
        db, iop_buffer_text(&selection.sql),
        (struct iop_values){ selection.parameters.item, selection.parameters.count }, &rows);
    int rc = 0;
    for (; rc == 0 && iop_rows_next(&rows); ++*count) {
        rc = give_row(&rows, type, &selection.columns, zone, out, err);
        msgpack_zone_clear(zone);
    }
    rc |= iop_rows_close(&rows, err);
    msgpack_zone_free(zone);
    free_selection(&selection);
    return rc;
}

/* As in a survey, profiles are of one run if they have its id and overlap in time. A trace and
 * Darshan have clusters of their own, and a trace may have ".trace" after the id. */
static const char runs_before[] =
    "WITH views AS (SELECT DISTINCT replace(job, '.trace', '') AS id, start, seconds,"
    " CASE WHEN cluster NOT IN ('trace-posix', 'trace-mpiio', '" IOP_DARSHAN
    "') THEN cluster END AS place FROM (";
static const char runs_after[] =
    ") AS found) SELECT count(*) FROM (SELECT DISTINCT id, start, place FROM views AS own"
    " WHERE NOT EXISTS (SELECT 1 FROM views AS other WHERE other.id = own.id"
    " AND (other.place = own.place) IS NOT FALSE"
    " AND (other.start < own.start AND own.start + 1 <= other.start + other.seconds"
    " OR other.start = own.start AND own.place IS NULL AND other.place IS NOT NULL))) AS runs";

int iop_database_count(const struct iop_database *db, enum iop_record_type type,
                       const struct iop_query *query, uint64_t *count, struct iop_error *err) {
    *count = 0;
    if (!has_table(db, type))
        return 0;
    struct query_selection selection = selection_of(db, type);
    struct iop_query all = *query;
    double number = 0;
    all.limit = all.order = 0;
    all.best_views = false;
    iop_columns_of(type, false, &selection.columns);
    iop_buffer_puts(&selection.sql, type == IOP_PROFILE ? runs_before : "SELECT count(*) FROM (");
    build(&selection, type, &all);
    iop_buffer_puts(&selection.sql, type == IOP_PROFILE ? runs_after : ") AS found");
    int rc = iop_database_number(
        db, iop_buffer_text(&selection.sql),
        (struct iop_values){ selection.parameters.item, selection.parameters.count }, &number, err);
    *count = rc == 0 ? (uint64_t)number : 0;
    free_selection(&selection);
    return rc;
}

int iop_database_count_overlaps(const struct iop_database *db, int64_t *count,
                                struct iop_error *err) {
    double number = 0;
    int rc = iop_database_number(
        db,
        IOP_SQL_VETTED "SELECT (SELECT count(*) FROM daily_totals) - (SELECT count(*) FROM totals)",
        IOP_NO_VALUES, &number, err);
    *count = rc == 0 ? (int64_t)number : 0;
    return rc;
}

int iop_database_has_job(const struct iop_database *db, const char *job, bool *is_stored,
                         struct iop_error *err) {
    const struct iop_query query = { .job = job, .since = IOP_NO_TIME, .until = IOP_NO_TIME };
    uint64_t count = 0;
    int rc = iop_database_count(db, IOP_RUN, &query, &count, err);
    *is_stored = count > 0;
    return rc;
}
