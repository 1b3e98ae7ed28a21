/* The cells of one line of a table. */
#ifndef IOP_RUNTIME_UTIL_CELLS_H
#define IOP_RUNTIME_UTIL_CELLS_H

#include <stdbool.h>
#include <stddef.h>

/* Starts out zeroed. Free `item` when done. */
struct iop_cells {
    char **item;
    size_t count, capacity;
};

/* The first of bar, unit separator, tab, semicolon and comma that the line has, or 0. */
char iop_guess_delimiter(const char *line);

/* Splits the line in place. With `quoting`, quotes work as in CSV. */
void iop_split_cells(char *line, char delimiter, bool quoting, struct iop_cells *cells);

/* Makes one cell of the one at `index` and the `extra` after it. */
void iop_rejoin_cells(struct iop_cells *cells, size_t index, size_t extra, char delimiter);

#endif
