/* Boards on standard output, one after the other, in any format. */
#ifndef IOP_TOOLS_TOP_PRINT_H
#define IOP_TOOLS_TOP_PRINT_H

#include "tools/cli/rows.h"
#include "tools/top/ranking.h"
#include "tools/top/snapshot.h"

/* Set the choice and rows.format, and leave the rest zero. */
struct iop_top_printer {
    struct iop_top_choice choice;
    struct iop_printout rows;
    uint64_t boards; /* printed so far */
};

void iop_top_print(struct iop_top_printer *printer, const struct iop_top_board *board);

#endif
