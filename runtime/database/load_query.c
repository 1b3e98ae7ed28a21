#include "runtime/database/load_query.h"

#include "runtime/base/calendar.h"
#include "runtime/database/migration.h"
#include "runtime/database/query.h"
#include "runtime/database/schema.h"
#include "runtime/database/viewer.h"
#include "runtime/json/json_read.h"
#include "runtime/system/logins.h"
#include "schemas/fields/columns.h"
#include "schemas/formats/json.h"

#include <jansson.h>
#include <math.h>

enum { MOST_NAMED = 20, STARTS_PER_STATEMENT = 128 };

/* For the job feed and the way to the database. */
#define USUAL_DELAY IOP_MINUTE

/* Load that is newer than the heartbeat is from a processor or a sink that keeps none. */
static int check_heartbeat(struct iop_newest_load *newest, const struct iop_database *db,
                           iop_time now, struct iop_error *err) {
    double due = NAN;
    if (db->outdated && !iop_schema_has(db, "heartbeat", NULL))
        return 0;
    int rc = iop_database_number(db, IOP_SQL_VETTED "SELECT due FROM heartbeat", IOP_NO_VALUES,
                                 &due, err);
    newest->is_stale |= iop_seconds(newest->end) <= due && due < iop_seconds(now);
    return rc;
}

/* An interval's load waits for a silent node for a minute, or for three of its readings. The latest
 * jobs tell how far apart those are. */
static int judge_age(struct iop_newest_load *newest, const struct iop_database *db, iop_time now,
                     struct iop_error *err) {
    double reading = NAN;
    int rc = iop_database_number(db,
                                 IOP_SQL_VETTED
                                 "SELECT min(\"interval\") FROM (SELECT \"interval\" FROM profiles"
                                 " WHERE coalesce(cluster, '') != '" IOP_DARSHAN "'"
                                 " ORDER BY start DESC LIMIT 20) AS latest",
                                 IOP_NO_VALUES, &reading, err);
    newest->patience = newest->interval + USUAL_DELAY +
                       iop_time_from_seconds(fmin(fmax(3 * reading, 60), iop_seconds(IOP_DAY)));
    newest->is_stale = now - newest->end > newest->patience;
    return rc ? rc : check_heartbeat(newest, db, now, err);
}

/* What a node with a wrong clock dated in the future counts only if there is nothing else. */
int iop_find_newest_load(struct iop_newest_load *newest, const struct iop_database *db,
                         iop_time now, struct iop_error *err) {
    struct iop_rows rows;
    *newest = (struct iop_newest_load){ IOP_NO_TIME, IOP_MINUTE, .present = now };
    iop_database_select(db,
                        IOP_SQL_VETTED
                        "SELECT start, \"end\", stream FROM load WHERE start = coalesce("
                        "(SELECT max(start) FROM load WHERE start < ?),"
                        " (SELECT max(start) FROM load)) ORDER BY \"end\" DESC LIMIT 1",
                        IOP_VALUES(iop_time_value(now + IOP_SILENT_AFTER)), &rows);
    if (iop_rows_next(&rows)) {
        newest->end = iop_time_from_seconds(iop_cell_real(rows.cell[1]));
        newest->is_live =
            rows.cell[2].kind == IOP_TEXT && strncmp(rows.cell[2].text, "live-", 5) == 0;
    }
    if (newest->end != IOP_NO_TIME) {
        newest->interval =
            IOP_MAX(newest->end - iop_time_from_seconds(iop_cell_real(rows.cell[0])), 1000);
        newest->present = newest->is_live ? now : newest->end - 1;
    }
    int rc = iop_rows_close(&rows, err);
    return rc == 0 && newest->is_live ? judge_age(newest, db, now, err) : rc;
}

int iop_find_stale_since(const struct iop_database *db, iop_time *since, struct iop_error *err) {
    struct iop_newest_load newest;
    int rc = iop_find_newest_load(&newest, db, iop_wall_clock(), err);
    *since = newest.is_stale ? newest.end : 0;
    return rc;
}

int iop_load_first_start(const struct iop_database *db, double *start, struct iop_error *err) {
    return iop_database_number(db, IOP_SQL_VETTED "SELECT min(start) FROM load", IOP_NO_VALUES,
                               start, err);
}

int iop_load_last_end(const struct iop_database *db, double *end, struct iop_error *err) {
    return iop_database_number(
        db, IOP_SQL_VETTED "SELECT \"end\" FROM load ORDER BY start DESC LIMIT 1", IOP_NO_VALUES,
        end, err);
}

void iop_mention_unknown_fs(const struct iop_database *db, const char *fs) {
    struct iop_buffer names = { 0 };
    struct iop_rows rows;
    bool is_known = false;
    if (!fs)
        return;
    iop_database_select(db, "SELECT fs FROM daily_totals GROUP BY fs ORDER BY fs", IOP_NO_VALUES,
                        &rows);
    for (size_t i = 0; iop_rows_next(&rows); i++) {
        const char *name = rows.cell[0].kind == IOP_TEXT ? rows.cell[0].text : "";
        is_known |= strcmp(name, fs) == 0;
        if (i <= MOST_NAMED)
            iop_buffer_printf(&names, "%s%s", i ? ", " : "", i < MOST_NAMED ? name : "...");
    }
    if (iop_rows_close(&rows, &(struct iop_error){ 0 }) == 0 && !is_known && names.size > 0)
        iop_log("%s has no counters of \"%s\", but of %s", db->path, fs, iop_buffer_text(&names));
    iop_buffer_free(&names);
}

static iop_time time_of(struct iop_value cell) {
    return iop_time_from_seconds(iop_cell_real(cell));
}

/* To follow a WHERE. Rows of these types are chosen without any values. The caller frees it. */
static char *and_visible(const struct iop_database *db, enum iop_record_type type) {
    struct iop_buffer sql = { 0 };
    iop_sql_where_visible(&sql, NULL, db, type, iop_table_of(type)->name);
    return iop_buffer_text(&sql);
}

/* The totals are far fewer than the load, and are kept for longer. */
int iop_load_each_fs_side(const struct iop_database *db, iop_load_taker take, void *context,
                          struct iop_error *err) {
    struct iop_rows rows;
    char *visible = and_visible(db, IOP_TOTALS);
    char *sql =
        iop_format(IOP_SQL_VETTED
                   "SELECT fs, side, max(last) FROM daily_totals WHERE TRUE%s GROUP BY fs, side",
                   visible);
    iop_database_select(db, sql, IOP_NO_VALUES, &rows);
    free(sql);
    free(visible);
    while (iop_rows_next(&rows)) {
        struct iop_load load = { .fs = iop_cell_text(rows.cell[0]),
                                 .side = iop_cell_text(rows.cell[1]),
                                 .end = time_of(rows.cell[2]) };
        if (load.fs && load.side)
            take(context, &load);
    }
    return iop_rows_close(&rows, err);
}

int iop_load_scan(const struct iop_database *db, const char *fs, iop_time since, iop_time until,
                  iop_load_taker take, void *context, struct iop_error *err) {
    /* A record covers a day at most. The index alone tells how far back those at `since` begin. */
    const struct iop_value values[] = { iop_time_value(since), iop_time_value(until),
                                        iop_time_value(since - IOP_DAY), iop_text_value(fs) };
    struct iop_load load = { 0 };
    struct iop_rates *rates = &load.rates;
    double *const numbers[] = { &load.heard,
                                &load.seconds,
                                &rates->bytes[IOP_READ],
                                &rates->bytes[IOP_WRITE],
                                &rates->ops[IOP_READ],
                                &rates->ops[IOP_WRITE],
                                &rates->opens,
                                &rates->closes,
                                &rates->meta_ops,
                                &load.latency.read,
                                &load.latency.write,
                                &load.latency.meta };
    struct iop_rows rows;
    char *visible = and_visible(db, IOP_LOAD);
    char *sql = iop_format(
        IOP_SQL_VETTED "SELECT fs, side, start, \"end\", rate_meta, heard, %s,"
                       " rate_read_bytes, rate_write_bytes, rate_read_ops, rate_write_ops,"
                       " rate_opens, rate_closes, rate_meta_ops,"
                       " latency_read, latency_write, latency_meta"
                       " FROM load WHERE \"end\" > ?1 AND start < ?2 AND start >= coalesce("
                       "(SELECT min(latest) FROM (SELECT max(start) AS latest FROM load"
                       " WHERE start >= ?3 AND start <= ?1 GROUP BY fs, side) AS edge), ?1)"
                       "%s%s ORDER BY start",
        !db->outdated || iop_schema_has(db, "load", "seconds") ? "seconds" : "NULL",
        fs ? " AND fs = ?4" : "", visible);
    free(visible);
    iop_database_select(db, sql, (struct iop_values){ values, fs ? 4 : 3 }, &rows);
    free(sql);
    while (iop_rows_next(&rows)) {
        load.fs = iop_cell_text(rows.cell[0]);
        load.side = iop_cell_text(rows.cell[1]);
        load.start = time_of(rows.cell[2]);
        load.end = time_of(rows.cell[3]);
        rates->meta[IOP_GETXATTR] = iop_cell_getxattr(rows.cell[4]);
        iop_cells_to_reals(rows.cell + 5, numbers, IOP_COUNT_OF(numbers));
        if (load.fs && load.side)
            take(context, &load);
    }
    return iop_rows_close(&rows, err);
}

/* Both lists are of contributors, so the field of the jobs serves to read either. */
static struct iop_list read_list(const struct iop_field *jobs, struct iop_value json,
                                 msgpack_zone *zone) {
    struct iop_load load = { 0 };
    bool is_read = json.kind == IOP_TEXT && iop_json_read_field(jobs, &load, json.text, zone);
    return is_read ? load.jobs : (struct iop_list){ 0 };
}

static int give_lists(const struct iop_database *db, struct iop_load *load, msgpack_zone *zone,
                      iop_load_taker take, void *context, struct iop_error *err) {
    int rc = iop_record_as_seen(db, &(struct iop_record){ IOP_LOAD, .load = load }, zone, err);
    if (rc == 0)
        take(context, load);
    msgpack_zone_clear(zone);
    return rc;
}

static const struct iop_field *field_of_jobs(void) {
    struct iop_columns columns = { 0 };
    iop_columns_of(IOP_LOAD, true, &columns);
    return iop_column_named(&columns, "jobs")->field;
}

static void select_contributors(const struct iop_database *db, const char *fs, const char *side,
                                const iop_time *starts, size_t count, struct iop_rows *rows) {
    struct iop_value values[2 + STARTS_PER_STATEMENT] = { iop_text_value(fs),
                                                          iop_text_value(side) };
    struct iop_buffer sql = { 0 };
    iop_buffer_puts(&sql, IOP_SQL_VETTED "SELECT start, jobs, unknown_ids FROM load"
                                         " WHERE fs = ? AND side = ? AND start IN (");
    for (size_t i = 0; i < count; i++) {
        iop_buffer_puts(&sql, i + 1 < count ? "?, " : "?) ORDER BY start");
        values[2 + i] = iop_time_value(starts[i]);
    }
    iop_database_select(db, iop_buffer_text(&sql), (struct iop_values){ values, 2 + count }, rows);
    iop_buffer_free(&sql);
}

int iop_load_read_contributors(const struct iop_database *db, const char *fs, const char *side,
                               const iop_time *starts, size_t count, iop_load_taker take,
                               void *context, struct iop_error *err) {
    const struct iop_field *jobs = field_of_jobs();
    msgpack_zone *zone = iop_zone_create();
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < count; i += STARTS_PER_STATEMENT) {
        struct iop_rows rows;
        select_contributors(db, fs, side, starts + i, IOP_MIN(count - i, STARTS_PER_STATEMENT),
                            &rows);
        while (rc == 0 && iop_rows_next(&rows)) {
            struct iop_load load = { .start = time_of(rows.cell[0]),
                                     .jobs = read_list(jobs, rows.cell[1], zone),
                                     .unknown_ids = read_list(jobs, rows.cell[2], zone) };
            rc = give_lists(db, &load, zone, take, context, err);
        }
        rc |= iop_rows_close(&rows, err);
    }
    msgpack_zone_free(zone);
    return rc;
}

/* The database looks for the name in the text, which spares parsing most rows. */
int iop_load_read_unknown_ids(const struct iop_database *db, const char *user, iop_time since,
                              iop_time until, iop_load_taker take, void *context,
                              struct iop_error *err) {
    const struct iop_field *jobs = field_of_jobs();
    const char *names[] = { user, iop_uid_of(db->logins, user) };
    struct iop_buffer members[2] = { 0 };
    struct iop_rows rows;
    msgpack_zone *zone = iop_zone_create();
    int rc = 0;
    for (size_t i = 0; i < IOP_COUNT_OF(names); i++) {
        iop_buffer_puts(&members[i], "\"user\":");
        iop_json_string(&members[i], names[i]);
    }
    iop_database_select(db,
                        IOP_SQL_VETTED
                        "SELECT fs, side, start, \"end\", unknown_ids FROM load"
                        " WHERE start >= ? AND start < ?"
                        " AND replace(replace(unknown_ids, ?, ''), ?, '') != unknown_ids"
                        " ORDER BY start, fs, side",
                        IOP_VALUES(iop_time_value(since), iop_time_value(until),
                                   iop_text_value(iop_buffer_text(&members[0])),
                                   iop_text_value(iop_buffer_text(&members[1]))),
                        &rows);
    while (rc == 0 && iop_rows_next(&rows)) {
        struct iop_load load = { .fs = iop_cell_text(rows.cell[0]),
                                 .side = iop_cell_text(rows.cell[1]),
                                 .start = time_of(rows.cell[2]),
                                 .end = time_of(rows.cell[3]),
                                 .unknown_ids = read_list(jobs, rows.cell[4], zone) };
        if (load.fs && load.side)
            rc = give_lists(db, &load, zone, take, context, err);
    }
    msgpack_zone_free(zone);
    iop_buffer_free(&members[0]);
    iop_buffer_free(&members[1]);
    return rc | iop_rows_close(&rows, err);
}

/* A time comes back as a real, which may be a little off. */
#define LEEWAY (IOP_SECOND / 1000)

static const char latest_starts[] = IOP_SQL_VETTED
    "SELECT DISTINCT fs, max(start) FROM load WHERE start <= ?1 AND start >="
    " (SELECT start FROM load WHERE start <= ?1 AND fs = coalesce(?2, fs)"
    " ORDER BY start DESC LIMIT 1) - 86400 AND fs = coalesce(?2, fs) GROUP BY fs, side";

int iop_load_read_latest(const struct iop_database *db, const char *fs, iop_time until,
                         const struct iop_output *out, struct iop_error *err) {
    struct iop_rows rows;
    int rc = 0;
    iop_database_select(db, latest_starts, IOP_VALUES(iop_time_value(until), iop_text_value(fs)),
                        &rows);
    while (rc == 0 && iop_rows_next(&rows)) {
        iop_time start = llround(iop_cell_real(rows.cell[1]) * 1e6);
        struct iop_query query = { .fs = iop_cell_text(rows.cell[0]),
                                   .since = start + LEEWAY,
                                   .until = start + LEEWAY };
        rc = iop_database_query(db, IOP_LOAD, &query, out, &(uint64_t){ 0 }, err);
    }
    return rc | iop_rows_close(&rows, err);
}

static int compare_reals(const void *a, const void *b) {
    return IOP_COMPARE(*(const double *)a, *(const double *)b);
}

/* Operations differ a hundredfold in cost, so the file system's are weighed by the job's own mix.
 */
static double latency_of_mix(const struct iop_counters *counters, uint64_t operations,
                             const json_t *seconds) {
    double time = 0, count = 0;
    IOP_EACH_BIT (i, counters->present & operations) {
        const json_t *each = json_object_get(seconds, iop_operation_name(i));
        time += (double)counters->value[i] * json_number_value(each);
        count += json_is_number(each) ? (double)counters->value[i] : 0;
    }
    return count > 0 ? time / count : (double)NAN;
}

int iop_load_median_latency(const struct iop_database *db, const struct iop_profile *profile,
                            iop_time since, iop_time until, double median[IOP_TIMED_KINDS],
                            struct iop_error *err) {
    IOP_VECTOR(double) seen[IOP_TIMED_KINDS] = { 0 };
    struct iop_rows rows;
    iop_database_select(db,
                        IOP_SQL_VETTED
                        "SELECT latency_read, latency_write, latency_by_operation FROM load"
                        " WHERE start >= ? AND start < ? AND fs = ? AND side = ?",
                        IOP_VALUES(iop_time_value(since), iop_time_value(until),
                                   iop_text_value(profile->fs), iop_text_value(profile->side)),
                        &rows);
    while (iop_rows_next(&rows)) {
        const char *text = iop_cell_text(rows.cell[2]);
        json_t *by_operation = text ? json_loads(text, 0, NULL) : NULL;
        const double latency[IOP_TIMED_KINDS] = {
            iop_cell_real(rows.cell[0]),
            iop_cell_real(rows.cell[1]),
            latency_of_mix(&profile->counters, IOP_BIT(IOP_OPENS), by_operation),
            latency_of_mix(&profile->counters, IOP_BIT(IOP_CLOSES), by_operation),
            latency_of_mix(&profile->counters, IOP_META_COUNTERS, by_operation),
        };
        json_decref(by_operation);
        for (size_t kind = 0; kind < IOP_COUNT_OF(seen); kind++)
            if (isfinite(latency[kind]))
                *IOP_PUSH(seen[kind]) = latency[kind];
    }
    for (size_t kind = 0; kind < IOP_COUNT_OF(seen); kind++) {
        IOP_SORT(seen[kind], compare_reals);
        if (seen[kind].count > 0)
            median[kind] = seen[kind].item[seen[kind].count / 2];
        free(seen[kind].item);
    }
    return iop_rows_close(&rows, err);
}
