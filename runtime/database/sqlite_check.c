#include "runtime/database/sqlite_check.h"

#include "runtime/database/schema.h"

#include <signal.h>
#include <sqlite3.h>
#include <sys/time.h>

static sqlite3 *being_checked;

static void stop_checking(int signal_number) {
    (void)signal_number;
    sqlite3_interrupt(being_checked); /* it only sets a flag */
}

/* SQLite notices damage only on the pages that a query reads, and not at all within a long text.
 * No text of ours has a zero byte, which a zeroed page does. The caller frees it. */
static char *damage_query(void) {
    sqlite3_stmt *column = NULL;
    struct iop_buffer sql = { 0 };
    iop_buffer_puts(&sql, "SELECT * FROM pragma_quick_check(1) WHERE quick_check != 'ok'");
    sqlite3_prepare_v2(being_checked,
                       "SELECT group_concat(printf('instr(CAST(\"%w\" AS BLOB), x''00'')', name),"
                       " ' OR ') FROM pragma_table_info(?) WHERE type = 'TEXT'",
                       -1, &column, NULL);
    IOP_EACH_BIT (type, iop_stored_types()) {
        const char *table = iop_table_of((enum iop_record_type)type)->name;
        sqlite3_bind_text(column, 1, table, -1, SQLITE_STATIC);
        if (sqlite3_step(column) == SQLITE_ROW && sqlite3_column_text(column, 0))
            iop_buffer_printf(&sql, " UNION ALL SELECT 'a row of %s has zeros' FROM %s WHERE %s",
                              table, table, (const char *)sqlite3_column_text(column, 0));
        sqlite3_reset(column);
    }
    sqlite3_finalize(column);
    iop_buffer_puts(&sql, " UNION ALL SELECT 'ok'");
    return iop_buffer_text(&sql);
}

enum iop_integrity iop_sqlite_check(const char *path, iop_time patience, struct iop_error *damage) {
    sqlite3_stmt *check = NULL;
    sqlite3_open_v2(path, &being_checked, SQLITE_OPEN_READONLY, NULL);
    sqlite3_busy_timeout(being_checked, 1000);
    char *sql = damage_query();
    int code = sqlite3_prepare_v2(being_checked, sql, -1, &check, NULL);
    free(sql);
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = stop_checking, .sa_flags = SA_RESTART },
              NULL);
    patience = IOP_MAX(patience, 1); /* zero would disarm the timer */
    setitimer(ITIMER_REAL,
              &(struct itimerval){ .it_value = { patience / IOP_SECOND, patience % IOP_SECOND } },
              NULL);
    code = code == SQLITE_OK ? sqlite3_step(check) : code;
    struct itimerval left;
    setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, &left);
    const char *said = code == SQLITE_ROW ? (const char *)sqlite3_column_text(check, 0)
                                          : sqlite3_errmsg(being_checked);
    bool is_whole = code == SQLITE_ROW && strcmp(said, "ok") == 0;
    bool is_undecided = !is_whole && (!timerisset(&left.it_value) || code == SQLITE_BUSY);
    iop_error_set(damage, "%s", strchr(said, '\n') ? strchr(said, '\n') + 1 : said);
    sqlite3_finalize(check);
    sqlite3_close(being_checked);
    return is_whole       ? IOP_INTEGRITY_OK
           : is_undecided ? IOP_INTEGRITY_UNKNOWN
                          : IOP_INTEGRITY_DAMAGED;
}
