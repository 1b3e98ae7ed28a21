/* Daily totals, added up for each file system and side. */
#ifndef IOP_TOOLS_VIEWS_SUMS_H
#define IOP_TOOLS_VIEWS_SUMS_H

#include "schemas/record.h"

/* Starts out zeroed. */
struct iop_sums {
    struct iop_totals *item;
    size_t count, capacity;
};

/* Takes totals records. */
void iop_sums_take(void *context, const struct iop_record *record);

/* Gives them in order of name, and frees them. */
void iop_sums_finish(struct iop_sums *sums, const struct iop_output *out);

#endif
