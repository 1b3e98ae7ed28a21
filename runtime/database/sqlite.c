/* The SQLite engine keeps the results in one local file, so that a site needs no server to
 * begin. */
#include "runtime/base/calendar.h"
#include "runtime/database/engine.h"
#include "runtime/database/sqlite_draft.h"

#include <errno.h>
#include <sqlite3.h>
#include <unistd.h>

enum { BUSY_TIMEOUT_MS = 5000 };

struct sqlite_link {
    sqlite3 *handle;
    bool has_log;
    IOP_VECTOR(sqlite3_stmt *) prepared;
};

static sqlite3 *handle_of(const struct iop_database *db) {
    return ((struct sqlite_link *)db->link)->handle;
}

static int check(const struct iop_database *db, int code, struct iop_error *err) {
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return 0;
    int cause = sqlite3_system_errno(handle_of(db));
    bool from_system = (code == SQLITE_CANTOPEN || code == SQLITE_IOERR) && cause != 0;
    return iop_fail(err, "%s%s%s", sqlite3_errmsg(handle_of(db)), from_system ? ": " : "",
                    from_system ? strerror(cause) : "");
}

static int run(const struct iop_database *db, const char *script, struct iop_error *err) {
    return check(db, sqlite3_exec(handle_of(db), script, NULL, NULL, NULL), err);
}

static int open_file(struct iop_database *db, const char *path, struct iop_error *err) {
    struct sqlite_link *link = db->link = iop_alloc(sizeof *link);
    db->path = iop_strdup(path);
    if (!db->writing && access(path, R_OK) != 0)
        return iop_fail(err, "%s", strerror(errno));
    int flags =
        SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (db->writing ? SQLITE_OPEN_CREATE : 0);
    link->handle = db->is_draft ? iop_sqlite_draft_open(path) : NULL;
    db->is_draft = link->handle;
    if (!db->is_draft && check(db, sqlite3_open_v2(path, &link->handle, flags, NULL), err) != 0)
        return -1;
    sqlite3_busy_timeout(link->handle, BUSY_TIMEOUT_MS);
    /* Or else the quoted name of a missing column would pass for a text. */
    sqlite3_db_config(link->handle, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    return 0;
}

/* With a write-ahead log, readers and the writer do not wait for each other. SQLite does not wait
 * for the lock that this change needs. */
static int start_log(const struct iop_database *db, struct iop_error *err) {
    struct sqlite_link *link = db->link;
    iop_time deadline = iop_steady_clock() + BUSY_TIMEOUT_MS * (IOP_SECOND / 1000);
    link->has_log = true;
    while (run(db, "PRAGMA journal_mode = WAL", err) != 0) {
        if (sqlite3_errcode(link->handle) != SQLITE_BUSY || iop_steady_clock() > deadline)
            return -1;
        iop_sleep(IOP_SECOND / 20);
    }
    return run(db, "PRAGMA synchronous = NORMAL", err);
}

/* A statement keeps the old state of each page that it changes, and a profile changes one in every
 * index. In a temporary file, those would be several times the bytes that are stored. The cache is
 * to hold the pages of the indexes that are in use, while rows pass through it. */
static int settle(const struct iop_database *db, struct iop_error *err) {
    if (!db->writing)
        return run(db, "PRAGMA query_only = ON", err);
    int rc = db->is_draft ? 0 : start_log(db, err);
    return rc ? rc : run(db, "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -8192", err);
}

bool iop_database_link_draft(const struct iop_database *db) {
    return iop_sqlite_draft_link(handle_of(db));
}

static void close_file(struct iop_database *db) {
    struct sqlite_link *link = db->link;
    IOP_EACH (statement, link->prepared)
        sqlite3_finalize(*statement);
    if (link->has_log) {
        /* At rest it is one plain file, which can be copied, or read from a read-only folder. */
        sqlite3_busy_timeout(link->handle, 0);
        sqlite3_exec(link->handle, "ROLLBACK", NULL, NULL, NULL);
        sqlite3_exec(link->handle, "PRAGMA journal_mode = DELETE", NULL, NULL, NULL);
    }
    sqlite3_close(link->handle);
    free(link->prepared.item);
    free(link);
}

static void bind_all(sqlite3_stmt *statement, struct iop_values values,
                     sqlite3_destructor_type texts) {
    for (int number = 1; number <= (int)values.count; number++) {
        struct iop_value value = values.item[number - 1];
        if (value.kind == IOP_TEXT)
            sqlite3_bind_text(statement, number, value.text, -1, texts);
        else if (value.kind == IOP_BOOL)
            sqlite3_bind_int(statement, number, value.truth);
        else if (value.kind == IOP_COUNT && value.count <= INT64_MAX)
            sqlite3_bind_int64(statement, number, (int64_t)value.count);
        else if (value.kind == IOP_REAL)
            sqlite3_bind_double(statement, number, value.real);
        else if (value.kind == IOP_TIME)
            sqlite3_bind_double(statement, number, iop_seconds(value.time));
        else
            sqlite3_bind_null(statement, number);
    }
}

static int compile(const struct iop_database *db, const char *sql, sqlite3_stmt **statement,
                   struct iop_error *err) {
    return check(db, sqlite3_prepare_v2(handle_of(db), sql, -1, statement, NULL), err);
}

static void select_rows(struct iop_rows *rows, const char *sql, struct iop_values values) {
    sqlite3_stmt *statement = NULL;
    if (compile(rows->db, sql, &statement, &rows->failure) != 0)
        return;
    bind_all(statement, values, SQLITE_TRANSIENT);
    rows->cursor = statement;
    rows->width = (size_t)sqlite3_column_count(statement);
    rows->cell = iop_alloc((rows->width + 1) * sizeof *rows->cell);
}

/* The connection has no mutex, so a column's value may be read directly, which is faster. */
static struct iop_value read_cell(sqlite3_stmt *row, int index) {
    sqlite3_value *value = sqlite3_column_value(row, index);
    int type = sqlite3_value_type(value);
    sqlite3_int64 whole = type == SQLITE_INTEGER ? sqlite3_value_int64(value) : -1;
    if (whole >= 0)
        return iop_count_value((uint64_t)whole);
    if (type == SQLITE_INTEGER || type == SQLITE_FLOAT)
        return iop_real_value(sqlite3_value_double(value));
    return iop_text_value((const char *)sqlite3_value_text(value));
}

static bool next_row(struct iop_rows *rows) {
    int step = sqlite3_step(rows->cursor);
    if (check(rows->db, step, &rows->failure) != 0 || step != SQLITE_ROW)
        return false;
    for (size_t i = 0; i < rows->width; i++)
        rows->cell[i] = read_cell(rows->cursor, (int)i);
    return true;
}

static void finish_rows(struct iop_rows *rows) {
    sqlite3_finalize(rows->cursor);
}

static int prepare(const struct iop_database *db, size_t number, const char *sql,
                   struct iop_values kinds, struct iop_error *err) {
    struct sqlite_link *link = db->link;
    (void)kinds;
    return compile(db, sql, &IOP_AT(link->prepared, number), err);
}

static int ask(const struct iop_database *db, size_t number, struct iop_values values,
               bool *has_row, struct iop_error *err) {
    sqlite3_stmt *statement = ((struct sqlite_link *)db->link)->prepared.item[number];
    bind_all(statement, values, SQLITE_STATIC);
    int step = sqlite3_step(statement), rc = check(db, step, err);
    *has_row = step == SQLITE_ROW;
    sqlite3_reset(statement);
    return rc;
}

static int submit(const struct iop_database *db, size_t number, struct iop_values values,
                  struct iop_error *err) {
    return ask(db, number, values, &(bool){ false }, err);
}

const struct iop_engine iop_engine_sqlite = {
    .type = { [IOP_TEXT] = "TEXT",
              [IOP_BOOL] = "INTEGER",
              [IOP_COUNT] = "INTEGER",
              [IOP_REAL] = "REAL",
              [IOP_TIME] = "NUMERIC" },
    .begin = "BEGIN IMMEDIATE",
    /* Users' own views are not looked into, since they may be broken. */
    .catalog = "SELECT o.name, c.name FROM sqlite_master AS o LEFT JOIN pragma_table_info("
               "CASE WHEN o.rootpage > 0 OR o.name = 'totals' THEN o.name END) AS c"
               " UNION ALL SELECT o.name, c.name FROM sqlite_master AS o,"
               " pragma_index_info(o.name) AS c WHERE o.type = 'index'",
    .get_version = "SELECT CASE WHEN application_id = " IOP_APPLICATION_ID " THEN user_version"
                   " ELSE -EXISTS (SELECT 1 FROM sqlite_master) END"
                   " FROM pragma_application_id, pragma_user_version",
    .set_version = "PRAGMA application_id = " IOP_APPLICATION_ID "; PRAGMA user_version = ",
    .replace_totals_view = "DROP VIEW IF EXISTS totals; CREATE VIEW totals",
    .row_id = "_rowid_",
    .open = open_file,
    .settle = settle,
    .close = close_file,
    .run = run,
    .select = select_rows,
    .next = next_row,
    .finish = finish_rows,
    .prepare = prepare,
    .submit = submit,
    .ask = ask,
};
