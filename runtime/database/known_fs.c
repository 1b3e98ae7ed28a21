#include "runtime/database/known_fs.h"

enum { MOST_NAMED = 20 };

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
