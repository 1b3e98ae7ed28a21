#include "runtime/database/newest_load.h"

#include "runtime/base/calendar.h"

/* What a node with a wrong clock dated in the future counts only if there is nothing else. */
int iop_find_newest_load(struct iop_newest_load *newest, const struct iop_database *db,
                         iop_time now, struct iop_error *err) {
    struct iop_rows rows;
    *newest = (struct iop_newest_load){ IOP_NO_TIME, IOP_MINUTE, false, now };
    iop_database_select(db,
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
    return iop_rows_close(&rows, err);
}
