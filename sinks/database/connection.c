#include "sinks/database/connection.h"

#include "runtime/util/calendar.h"
#include "sinks/database/schema.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { BUSY_TIMEOUT_MS = 5000 };

int iop_database_failed(const struct iop_database *db, struct iop_error *err) {
    int code = sqlite3_errcode(db->handle), cause = sqlite3_system_errno(db->handle);
    bool from_system = (code == SQLITE_CANTOPEN || code == SQLITE_IOERR) && cause != 0;
    return iop_fail(err, "%s: %s%s%s", db->path, sqlite3_errmsg(db->handle),
                    from_system ? ": " : "", from_system ? strerror(cause) : "");
}

int iop_database_run(const struct iop_database *db, const char *sql, struct iop_error *err) {
    return sqlite3_exec(db->handle, sql, NULL, NULL, NULL) == SQLITE_OK
               ? 0
               : iop_database_failed(db, err);
}

int iop_database_prepare(const struct iop_database *db, const char *sql, sqlite3_stmt **statement,
                         struct iop_error *err) {
    return sqlite3_prepare_v2(db->handle, sql, -1, statement, NULL) == SQLITE_OK
               ? 0
               : iop_database_failed(db, err);
}

int iop_database_number(const struct iop_database *db, const char *sql, int64_t *number,
                        struct iop_error *err) {
    sqlite3_stmt *statement = NULL;
    if (iop_database_prepare(db, sql, &statement, err) != 0)
        return -1;
    int step = sqlite3_step(statement);
    *number = step == SQLITE_ROW ? sqlite3_column_int64(statement, 0) : 0;
    int rc = step == SQLITE_ROW || step == SQLITE_DONE ? 0 : iop_database_failed(db, err);
    sqlite3_finalize(statement);
    return rc;
}

void iop_database_bind(sqlite3_stmt *statement, int parameter, struct iop_value value) {
    if (parameter == 0)
        return;
    if (value.kind == IOP_TEXT)
        sqlite3_bind_text(statement, parameter, value.text, -1, SQLITE_TRANSIENT);
    else if (value.kind == IOP_BOOL)
        sqlite3_bind_int(statement, parameter, value.truth);
    else if (value.kind == IOP_COUNT && value.count <= INT64_MAX)
        sqlite3_bind_int64(statement, parameter, (int64_t)value.count);
    else if (value.kind == IOP_REAL)
        sqlite3_bind_double(statement, parameter, value.real);
    else if (value.kind == IOP_TIME)
        sqlite3_bind_double(statement, parameter, iop_seconds(value.time));
    else
        sqlite3_bind_null(statement, parameter);
}

/* With a write-ahead log, readers and the writer do not wait for each other. SQLite does not wait
 * for the lock that this change needs. */
static int start_log(const struct iop_database *db, struct iop_error *err) {
    iop_time deadline = iop_steady_clock() + BUSY_TIMEOUT_MS * (IOP_SECOND / 1000);
    while (iop_database_run(db, "PRAGMA journal_mode = WAL", err) != 0) {
        if (sqlite3_errcode(db->handle) != SQLITE_BUSY || iop_steady_clock() > deadline)
            return -1;
        iop_sleep(IOP_SECOND / 20);
    }
    return iop_database_run(db, "PRAGMA synchronous = NORMAL", err);
}

int iop_database_open(struct iop_database *db, const char *path, bool writing,
                      struct iop_error *err) {
    *db = (struct iop_database){ .path = path };
    if (strstr(path, "://")) /* not repeated, because it may hold a password */
        return iop_fail(err, "--db takes the path of an SQLite file; this version has no "
                             "PostgreSQL sink");
    if (!writing && access(path, R_OK) != 0)
        return iop_fail(err, "%s: %s", path, strerror(errno));
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (writing ? SQLITE_OPEN_CREATE : 0);
    if (sqlite3_open_v2(path, &db->handle, flags, NULL) != SQLITE_OK)
        return iop_database_failed(db, err);
    sqlite3_busy_timeout(db->handle, BUSY_TIMEOUT_MS);
    if (iop_schema_check(db, writing, err) != 0)
        return -1;
    db->writing = writing;
    return writing ? start_log(db, err) : iop_database_run(db, "PRAGMA query_only = ON", err);
}

void iop_database_close(struct iop_database *db) {
    if (db->writing) {
        /* At rest it is one plain file, which can be copied, or read from a read-only folder. */
        sqlite3_busy_timeout(db->handle, 0);
        sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
        sqlite3_exec(db->handle, "PRAGMA journal_mode = DELETE", NULL, NULL, NULL);
    }
    sqlite3_close(db->handle);
    *db = (struct iop_database){ 0 };
}
