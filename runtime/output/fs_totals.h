/* Adds daily totals up by file system and side, and keeps each file system's last fullness.
 * Commands use it to show one row for a file system, however many days their records cover. */
#ifndef IOP_RUNTIME_OUTPUT_FS_TOTALS_H
#define IOP_RUNTIME_OUTPUT_FS_TOTALS_H

#include "runtime/base/memory.h"
#include "schemas/formats/buffer.h"
#include "schemas/records/record.h"

/* So long without a reading is a gap between daily totals, such as that of a night whose logs were
 * not replayed. It is about the 2% that a month may lack and still count as whole. */
#define IOP_GAP_IN_TOTALS (14 * IOP_HOUR)

struct iop_latest_fullness {
    const char *fs;
    struct iop_buffer message;
};

/* Starts out zeroed. */
struct iop_sums {
    struct iop_totals *item;
    size_t count, capacity;
    IOP_VECTOR(struct iop_latest_fullness) fullness;
};

/* An output's callback, for totals and, in order of time, fullness. */
void iop_sums_take(void *context, const struct iop_record *record);

/* Gives them in order of name, and frees them. */
void iop_sums_finish(struct iop_sums *sums, const struct iop_output *out);

#endif
