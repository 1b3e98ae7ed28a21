/* Lines cells of text up in columns for a terminal. Each cell is made printable first, since it may
 * be a user's text. Rows can be written in batches, which lets a sink print results as they come.
 * Documents and the row writer both print their tables through this. */
#ifndef IOP_RUNTIME_OUTPUT_TEXT_TABLE_H
#define IOP_RUNTIME_OUTPUT_TEXT_TABLE_H

#include "runtime/base/memory.h"
#include "schemas/formats/buffer.h"

struct iop_text_fit {
    size_t bytes, columns;
};

/* How much of a printable text fits into `most` columns of a terminal, where a Chinese character
 * takes two and an accent none. */
struct iop_text_fit iop_text_fit(const char *text, size_t most);

/* Starts out zeroed. */
struct iop_text_table {
    const char *const *titles; /* end with NULL; one that begins with ">" is aligned right */
    size_t columns;
    IOP_VECTOR(size_t) widths;
    struct iop_buffer cells; /* each ends with a NUL */
    size_t count;
    bool titles_due;
};

/* Drops all rows. */
void iop_text_table_start(struct iop_text_table *table, const char *const *titles);

/* The next cell, made safe for a terminal. NULL is shown as "-". */
void iop_text_cell(struct iop_text_table *table, const char *text);

/* The same, cut to `most` columns. */
void iop_text_short_cell(struct iop_text_table *table, const char *text, size_t most);

/* Writes the rows added since the last call, below the titles if those are new or have moved. */
void iop_text_table_flush(struct iop_text_table *table, struct iop_buffer *out);

void iop_text_table_free(struct iop_text_table *table);

#endif
