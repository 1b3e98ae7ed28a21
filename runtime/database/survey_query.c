#include "runtime/database/survey_query.h"

#include "runtime/database/migration.h"
#include "runtime/database/schema.h"
#include "runtime/database/viewer.h"
#include "runtime/system/logins.h"

#include <math.h>

struct survey_statement {
    const struct iop_database *db;
    const char *table;
    struct iop_buffer sql;
    struct iop_sql_values values;
};

static void add(struct survey_statement *statement, const char *sql, struct iop_value value) {
    iop_buffer_puts(&statement->sql, sql);
    *IOP_PUSH(statement->values) = value;
}

static bool has(const struct survey_statement *statement, const char *column) {
    return !statement->db->outdated || iop_schema_has(statement->db, statement->table, column);
}

static void choose(struct survey_statement *statement, enum iop_record_type type, const char *row,
                   const struct iop_query *query) {
    const char *const columns[] = { "account", "name" };
    const char *const wanted[] = { query->account, query->name };
    add(statement, " WHERE start >= ?", iop_time_value(query->since));
    add(statement, " AND start < ?", iop_time_value(query->until));
    iop_sql_where_visible(&statement->sql, &statement->values, statement->db, type, row);
    if (query->user)
        iop_sql_where_user(&statement->sql, &statement->values, statement->db, query->user);
    if (query->cluster)
        add(statement, " AND (cluster = ?) IS NOT FALSE", iop_text_value(query->cluster));
    for (size_t i = 0; i < IOP_COUNT_OF(columns); i++) {
        if (wanted[i] && has(statement, columns[i])) {
            iop_buffer_printf(&statement->sql, " AND \"%s\"", columns[i]);
            add(statement, " = ?", iop_text_value(wanted[i]));
        } else if (wanted[i]) {
            iop_buffer_puts(&statement->sql, " AND FALSE");
        }
    }
}

static void start(struct survey_statement *statement, struct iop_rows *rows) {
    iop_database_select(statement->db, iop_buffer_text(&statement->sql),
                        (struct iop_values){ statement->values.item, statement->values.count },
                        rows);
    iop_buffer_free(&statement->sql);
    free(statement->values.item);
}

/* SQLite cannot tell how much of the table a period is, and would read the wide rows. */
static const char *index_hint(const struct iop_database *db) {
    return iop_schema_has(db, IOP_SURVEY_INDEX, IOP_NEWEST_SURVEY_COLUMN)
               ? " INDEXED BY " IOP_SURVEY_INDEX
               : "";
}

static void list_columns(struct survey_statement *statement) {
    char *names = iop_strdup(IOP_SURVEY_COLUMNS), *rest = NULL;
    for (char *name = strtok_r(names, ", \"", &rest); name; name = strtok_r(NULL, ", \"", &rest))
        iop_buffer_printf(&statement->sql, "%s%s\"%s\"",
                          name == names ? IOP_SQL_VETTED "SELECT " : ", ",
                          has(statement, name) ? "" : "NULL AS ", name);
    free(names);
}

static const struct iop_value *read_transfers(struct iop_survey_row *row, size_t direction,
                                              const struct iop_value *cell) {
    struct iop_survey_transfers *to = &row->figures.transfers[direction];
    double *const numbers[] = { &to->bytes,          &to->ops,
                                &to->bandwidth_max,  &to->iops_max,
                                &to->small_fraction, &to->bytes_low,
                                &to->bytes_high };
    cell = iop_cells_to_reals(cell, numbers, IOP_COUNT_OF(numbers));
    row->size_histogram[direction] = iop_cell_text(*cell++);
    for (size_t i = 0; i < IOP_SURVEY_PATTERN_FIGURES; i++)
        to->pattern[i] = iop_cell_real(*cell++);
    return cell;
}

/* `cell` is a row of IOP_SURVEY_COLUMNS. */
static void read_row(struct iop_survey_row *row, const struct iop_value *cell) {
    struct iop_survey_figures *to = &row->figures;
    const char **const texts[] = { &row->fs,   &row->side,    &row->cluster,
                                   &row->user, &row->account, &row->name };
    double *const numbers[] = { &to->final, &to->seconds, &to->nodes,  &to->observed,
                                &to->small, &to->opens,   &to->closes, &to->meta_ops };
    row->job = iop_cell_text(*cell++);
    row->start = iop_cell_real(*cell++);
    for (size_t i = 0; i < IOP_COUNT_OF(texts); i++)
        *texts[i] = iop_cell_text(*cell++);
    cell = iop_cells_to_reals(cell, numbers, IOP_COUNT_OF(numbers));
    to->getxattr = iop_cell_getxattr(*cell++);
    to->exact = iop_cell_real(*cell++);
    to->exact_sizes = iop_cell_real(*cell++);
    to->shared_nodes = iop_cell_real(*cell++);
    to->wait.read = iop_cell_real(*cell++);
    to->wait.write = iop_cell_real(*cell++);
    to->wait.meta = iop_cell_real(*cell++);
    for (size_t direction = 0; direction < IOP_DIRECTIONS; direction++)
        cell = read_transfers(row, direction, cell);
}

int iop_survey_query_profiles(const struct iop_database *db, const struct iop_query *query,
                              bool of_traces,
                              void (*take)(void *context, const struct iop_survey_row *row),
                              void *context, struct iop_error *err) {
    struct iop_rows rows;
    struct survey_statement statement = { .db = db, .table = "profiles" };
    list_columns(&statement);
    iop_buffer_printf(&statement.sql, " FROM profiles%s", index_hint(db));
    choose(&statement, IOP_PROFILE, "profiles", query);
    iop_buffer_printf(&statement.sql,
                      " AND (cluster IN ('trace-posix', 'trace-mpiio', '" IOP_DARSHAN
                      "')) IS %sTRUE",
                      of_traces ? "" : "NOT ");
    if (query->fs)
        add(&statement, " AND fs = ?", iop_text_value(query->fs));
    if (query->min_duration > 0)
        add(&statement, " AND seconds >= ?", iop_time_value(query->min_duration));
    iop_buffer_puts(&statement.sql, " ORDER BY job, start, fs, side");
    start(&statement, &rows);
    while (iop_rows_next(&rows)) {
        struct iop_survey_row row;
        read_row(&row, rows.cell);
        row.user = iop_login_of(db->logins, row.user);
        if (row.job)
            take(context, &row);
    }
    return iop_rows_close(&rows, err);
}

int iop_survey_query_other_views(const struct iop_database *db, const struct iop_query *query,
                                 bool *are_stored, struct iop_error *err) {
    struct survey_statement statement = { .db = db, .table = "profiles" };
    struct iop_rows rows;
    iop_buffer_printf(&statement.sql, IOP_SQL_VETTED "SELECT 1 FROM profiles%s", index_hint(db));
    choose(&statement, IOP_PROFILE, "profiles", query);
    iop_buffer_puts(&statement.sql, " AND (side = 'server' OR fs = 'local-cgroup' OR cluster IN "
                                    "('trace-posix', 'trace-mpiio', '" IOP_DARSHAN "')) LIMIT 1");
    start(&statement, &rows);
    *are_stored = iop_rows_next(&rows);
    return iop_rows_close(&rows, err);
}

int iop_survey_query_quiet_jobs(const struct iop_database *db, const struct iop_query *query,
                                iop_time divide, uint64_t idle[2], uint64_t unobserved[2],
                                struct iop_error *err) {
    struct survey_statement statement = { .db = db, .table = "jobs" };
    struct iop_rows rows;
    add(&statement,
        IOP_SQL_VETTED "SELECT start < ?, coalesce(samples, 0) > 0, count(*) FROM jobs AS j",
        iop_time_value(divide));
    choose(&statement, IOP_RUN, "j", query);
    if (query->min_duration > 0) {
        add(&statement, " AND coalesce(\"end\", ?) - start", iop_time_value(query->until));
        add(&statement, " >= ?", iop_time_value(query->min_duration));
    }
    iop_buffer_printf(&statement.sql,
                      " AND NOT EXISTS (SELECT 1 FROM profiles AS p%s WHERE p.job = j.job"
                      " AND (p.cluster = '" IOP_DARSHAN "' AND p.start < coalesce(j.\"end\", 1e11)"
                      " AND j.start < p.start + p.seconds"
                      " OR (p.cluster = j.cluster) IS NOT FALSE AND (p.start = j.start"
                      " OR p.start + 1 <= coalesce(j.\"end\", 1e11)"
                      " AND j.start + 1 <= p.start + p.seconds))",
                      index_hint(db));
    if (query->fs)
        add(&statement, " AND p.fs = ?", iop_text_value(query->fs));
    iop_sql_where_visible(&statement.sql, &statement.values, db, IOP_PROFILE, "p");
    /* Darshan's run of a job that the scheduler knows is not one more job. */
    iop_buffer_puts(&statement.sql,
                    ") AND (coalesce(cluster, '') != '" IOP_DARSHAN "' OR NOT EXISTS ("
                    "SELECT 1 FROM jobs AS other WHERE other.job = j.job"
                    " AND coalesce(other.cluster, '') != '" IOP_DARSHAN "'"
                    " AND other.start + 0 < j.\"end\" AND j.start < coalesce(other.\"end\", 1e11)");
    iop_sql_where_visible(&statement.sql, &statement.values, db, IOP_RUN, "other");
    iop_buffer_puts(&statement.sql, ")) GROUP BY 1, 2");
    start(&statement, &rows);
    while (iop_rows_next(&rows))
        (rows.cell[1].count ? idle : unobserved)[rows.cell[0].count != 0] = rows.cell[2].count;
    return iop_rows_close(&rows, err);
}

int iop_survey_query_starts(const struct iop_database *db, double *first, double *last,
                            struct iop_error *err) {
    struct iop_rows rows;
    *first = *last = NAN;
    struct survey_statement statement = { .db = db };
    for (size_t i = 0; i < 4; i++) {
        enum iop_record_type type = i < 2 ? IOP_RUN : IOP_PROFILE;
        iop_buffer_printf(&statement.sql, "%sSELECT %s(start) FROM %s AS r WHERE TRUE",
                          i ? " UNION ALL " : IOP_SQL_VETTED, i % 2 ? "max" : "min",
                          iop_table_of(type)->name);
        iop_sql_where_visible(&statement.sql, &statement.values, db, type, "r");
    }
    start(&statement, &rows);
    while (iop_rows_next(&rows)) {
        *first = fmin(*first, iop_cell_real(rows.cell[0]));
        *last = fmax(*last, iop_cell_real(rows.cell[0]));
    }
    return iop_rows_close(&rows, err);
}
