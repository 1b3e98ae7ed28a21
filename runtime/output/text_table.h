/* Lines cells of text up in columns for a terminal. Each cell is made printable first, since it may
 * be a user's text. Rows can be written in batches, which lets a sink print results as they come.
 * Documents and the row writer both print their tables through this. */
#ifndef IOP_RUNTIME_OUTPUT_TEXT_TABLE_H
#define IOP_RUNTIME_OUTPUT_TEXT_TABLE_H

#include "runtime/base/memory.h"
#include "schemas/formats/buffer.h"

/* Starts out zeroed. */
struct iop_grid {
    const char *const *titles; /* end with NULL; one that begins with ">" is aligned right */
    size_t columns;
    IOP_VECTOR(size_t) widths;
    struct iop_buffer cells; /* each ends with a NUL */
    size_t count;
    bool titles_due;
};

/* Drops all rows. */
void iop_grid_start(struct iop_grid *grid, const char *const *titles);

/* The next cell, made safe for a terminal. NULL is shown as "-". */
void iop_grid_add(struct iop_grid *grid, const char *text);

/* The same, cut to `most` characters. */
void iop_grid_add_short(struct iop_grid *grid, const char *text, size_t most);

/* Writes the rows added since the last call, below the titles if those are new or have moved. */
void iop_grid_flush(struct iop_grid *grid, struct iop_buffer *out);

void iop_grid_free(struct iop_grid *grid);

#endif
