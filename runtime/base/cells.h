/* Splits one line of a table into its cells, in place, for the producers that read tables. A
 * delimiter of " " stands for any run of blanks. */
#ifndef IOP_RUNTIME_BASE_CELLS_H
#define IOP_RUNTIME_BASE_CELLS_H

#include <stdbool.h>
#include <stddef.h>

/* Starts out zeroed. Free `item` when done. */
struct iop_cells {
    char **item;
    size_t count, capacity;
};

/* How far a row has got. Starts out zeroed. */
struct iop_cell_count {
    size_t delimiters;
    bool in_quotes;
};

/* Adds one more line of the row. With `quoting`, quotes work as in CSV. */
void iop_count_cells(const char *line, const char *delimiter, bool quoting,
                     struct iop_cell_count *count);

/* Splits the line in place. */
void iop_split_cells(char *line, const char *delimiter, bool quoting, struct iop_cells *cells);

/* Makes one cell of the one at `index` and the `extra` after it. */
void iop_rejoin_cells(struct iop_cells *cells, size_t index, size_t extra, const char *delimiter);

#endif
