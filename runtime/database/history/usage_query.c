#include "runtime/database/history/usage_query.h"

#include "runtime/base/calendar.h"
#include "runtime/base/names.h"
#include "runtime/database/migration.h"

static int read_history(struct iop_fs_usage *usage, const struct iop_database *db, iop_time last,
                        struct iop_error *err) {
    struct iop_rows rows;
    iop_time since = iop_round_down(last, IOP_DAY) - (IOP_USAGE_DAYS - 1) * IOP_DAY;
    iop_database_select(
        db,
        "SELECT bytes_total, bytes_used, bytes_available, files_total, files_used, time"
        " FROM fullness WHERE fs = ? AND start >= ? AND start <= ? ORDER BY start",
        IOP_VALUES(iop_text_value(usage->fs), iop_time_value(since), iop_time_value(last)), &rows);
    while (iop_rows_next(&rows)) {
        struct iop_counters levels = { 0 };
        double time = iop_cell_real(rows.cell[IOP_GAUGE_COUNT]);
        for (size_t i = 0; i < IOP_GAUGE_COUNT; i++)
            if (rows.cell[i].kind == IOP_COUNT)
                iop_counters_set(&levels, i, rows.cell[i].count);
        if (time > 0 && time < iop_seconds(IOP_TIME_LIMIT))
            iop_usage_add(&usage->history, iop_time_from_seconds(time), &levels);
    }
    return iop_rows_close(&rows, err);
}

int iop_fs_usages_read(struct iop_fs_usages *usages, const struct iop_database *db, const char *fs,
                       iop_time until, struct iop_error *err) {
    struct iop_rows rows;
    int rc = 0;
    if (db->outdated && !iop_schema_has(db, "fullness", NULL))
        return 0;
    iop_database_select(
        db, "SELECT fs, max(start) FROM fullness WHERE start < ? GROUP BY fs ORDER BY fs",
        IOP_VALUES(iop_time_value(until == IOP_NO_TIME ? IOP_TIME_LIMIT : until)), &rows);
    while (rc == 0 && iop_rows_next(&rows)) {
        const char *name = iop_cell_text(rows.cell[0]);
        double last = iop_cell_real(rows.cell[1]);
        if (!name || !(last > 0) || !iop_is_shared_fs(name) || (fs && strcmp(fs, name) != 0))
            continue;
        struct iop_fs_usage *usage = IOP_PUSH(*usages);
        usage->fs = iop_strdup(name);
        rc = read_history(usage, db, iop_time_from_seconds(last), err);
    }
    return rc | iop_rows_close(&rows, err);
}

void iop_fs_usages_free(struct iop_fs_usages *usages) {
    IOP_EACH (usage, *usages) {
        free(usage->fs);
        iop_usage_free(&usage->history);
    }
    free(usages->item);
}
