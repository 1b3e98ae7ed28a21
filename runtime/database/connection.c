#include "runtime/database/connection.h"

#include "runtime/base/scan.h"
#include "runtime/config/secret.h"
#include "runtime/database/engine.h"
#include "runtime/database/migration.h"
#include "runtime/system/logins.h"
#include "schemas/formats/text.h"

#include <math.h>

/* An address is not repeated here, because it may hold a password. */
static int choose_engine(struct iop_database *db, const char *address, struct iop_error *err) {
    if (strstr(address, "postgresql://") == address || strstr(address, "postgres://") == address) {
#ifdef IOP_HAS_POSTGRES
        db->engine = &iop_engine_postgres;
        db->is_draft = false;
        return 0;
#else
        return iop_fail(err, "this iopulse was built without PostgreSQL; install libpq 14 or "
                             "later, with its headers, and build it again");
#endif
    }
    if (strstr(address, "://") || strstr(address, "password=") || strstr(address, "postgresql:"))
        return iop_fail(err,
                        "--db takes the path of an SQLite file, or postgresql://USER@HOST/NAME");
    db->engine = &iop_engine_sqlite;
    return 0;
}

int iop_database_outcome(const struct iop_database *db, int rc, struct iop_error *err) {
    return rc == 0 ? 0 : iop_fail_at(err, "%s", db->path ? db->path : "--db");
}

static int open_address(struct iop_database *db, const char *setting, struct iop_error *err) {
    struct iop_buffer address = { 0 };
    int rc = iop_database_outcome(db, iop_resolve_secret(setting, &address, err), err);
    if (rc == 0 && address.size == 0)
        rc = iop_fail(err, "--db: %s is empty", setting);
    rc = rc ? rc : choose_engine(db, iop_buffer_text(&address), err);
    if (rc == 0)
        rc = iop_database_outcome(db, db->engine->open(db, iop_buffer_text(&address), err), err);
    iop_buffer_free(&address);
    return rc;
}

int iop_database_open(struct iop_database *db, const struct iop_database_settings *settings,
                      bool writing, struct iop_error *err) {
    *db = (struct iop_database){ .timeout = settings->timeout,
                                 .writing = writing,
                                 .is_draft = settings->wants_draft };
    if (!writing && settings->logins) {
        db->logins = iop_logins_open(settings->logins, err);
        if (!db->logins)
            return iop_fail_at(err, "database.logins");
    }
    if (open_address(db, settings->path, err) != 0 || iop_schema_check(db, err) != 0)
        return -1;
    return iop_database_outcome(db, db->engine->settle(db, err), err);
}

void iop_database_close(struct iop_database *db) {
    if (db->link)
        db->engine->close(db);
    iop_logins_close(db->logins);
    free(db->path);
    iop_buffer_free(&db->catalog);
    *db = (struct iop_database){ 0 };
}

struct iop_value iop_storable(struct iop_value value, struct iop_buffer *scratch) {
    if (value.kind != IOP_TEXT || iop_is_utf8(value.text))
        return value;
    scratch->size = 0;
    iop_write_utf8(scratch, value.text);
    return iop_text_value(iop_buffer_text(scratch));
}

void iop_database_select(const struct iop_database *db, const char *sql, struct iop_values values,
                         struct iop_rows *rows) {
    struct iop_value *storable = iop_alloc((values.count + 1) * sizeof *storable);
    struct iop_buffer *scratch = iop_alloc((values.count + 1) * sizeof *scratch);
    for (size_t i = 0; i < values.count; i++)
        storable[i] = iop_storable(values.item[i], &scratch[i]);
    *rows = (struct iop_rows){ .db = db };
    if (db->viewer && !iop_starts_with(sql, IOP_SQL_VETTED))
        iop_error_set(&rows->failure, "only staff may run this query: %.60s", sql);
    else
        db->engine->select(rows, sql, (struct iop_values){ storable, values.count });
    for (size_t i = 0; i < values.count; i++)
        iop_buffer_free(&scratch[i]);
    free(scratch);
    free(storable);
}

bool iop_rows_next(struct iop_rows *rows) {
    return !*rows->failure.text && rows->db->engine->next(rows);
}

int iop_rows_close(struct iop_rows *rows, struct iop_error *err) {
    const struct iop_database *db = rows->db;
    if (rows->cursor)
        db->engine->finish(rows);
    free(rows->cell);
    if (!*rows->failure.text)
        return 0;
    return iop_fail(err, "%s: %s%s", db->path, rows->failure.text,
                    db->outdated ? "; " IOP_MIGRATION_ADVICE : "");
}

double iop_cell_real(struct iop_value cell) {
    return cell.kind == IOP_REAL ? cell.real : cell.kind == IOP_COUNT ? (double)cell.count : NAN;
}

const struct iop_value *iop_cells_to_reals(const struct iop_value *cell, double *const *reals,
                                           size_t count) {
    for (size_t i = 0; i < count; i++)
        *reals[i] = iop_cell_real(*cell++);
    return cell;
}

double iop_cell_getxattr(struct iop_value cell) {
    static const char key[] = "\"getxattr\":";
    const char *found = cell.kind == IOP_TEXT ? strstr(cell.text, key) : NULL;
    return found ? strtod(found + sizeof key - 1, NULL) : NAN;
}

int iop_database_number(const struct iop_database *db, const char *sql, struct iop_values values,
                        double *number, struct iop_error *err) {
    struct iop_rows rows;
    iop_database_select(db, sql, values, &rows);
    *number = iop_rows_next(&rows) ? iop_cell_real(rows.cell[0]) : NAN;
    return iop_rows_close(&rows, err);
}

int iop_database_execute(const struct iop_database *db, const char *sql, struct iop_values values,
                         struct iop_error *err) {
    return iop_database_number(db, sql, values, &(double){ 0 }, err);
}

int iop_database_run(const struct iop_database *db, const char *script, struct iop_error *err) {
    return iop_database_outcome(db, db->engine->run(db, script, err), err);
}

int iop_database_begin(const struct iop_database *db, struct iop_error *err) {
    return iop_database_run(db, db->engine->begin, err);
}

int iop_database_commit(const struct iop_database *db, struct iop_error *err) {
    return iop_database_run(db, "COMMIT", err);
}
