/* Chooses the columns that the table sink shows of each type of record. A record has far more
 * fields than fit on a terminal, so these are the few that a person looks for first. */
#ifndef IOP_SINKS_TABLE_ROWS_H
#define IOP_SINKS_TABLE_ROWS_H

#include "runtime/output/text_table.h"
#include "schemas/records/record.h"

struct iop_row_layout {
    const char *const *titles;
    void (*add)(struct iop_text_table *grid, const struct iop_record *record);
    const size_t
        *widths; /* to begin with, so that rows that come one by one line up; may be NULL */
};

/* NULL for a type that is never shown. */
const struct iop_row_layout *iop_row_layout_of(enum iop_record_type type);

#endif
