/* Writes rows of named values as JSON lines, as one CSV table, or as aligned text. It serves the
 * CSV sink and every command whose output is not a stored record, such as the survey or the state
 * of the topics, so that they all quote and protect users' text in the same way. Each row has a
 * type, which JSON and CSV show first. Rows of several types can share one writer: CSV leaves a
 * column empty where a row does not set it, and JSON leaves it out. */
#ifndef IOP_RUNTIME_OUTPUT_ROW_WRITER_H
#define IOP_RUNTIME_OUTPUT_ROW_WRITER_H

#include "schemas/fields/field.h"
#include "schemas/formats/buffer.h"

enum iop_format { IOP_FORMAT_TABLE, IOP_FORMAT_JSON, IOP_FORMAT_CSV, IOP_FORMAT_NONE };

/* Writes to `out`, or with NULL to standard output. The titles are the first columns, as for
 * iop_text_table_start; in lower case and with "_" for a blank, they are the fields' names. JSON
 * and CSV may have NULL for them. All titles must outlive the writer. */
struct iop_row_writer *iop_row_writer_create(enum iop_format format, const char *const *titles,
                                             struct iop_buffer *out);

/* Aligned text is written only now, when all widths are known. Accepts NULL. */
void iop_row_writer_destroy(struct iop_row_writer *rows);

/* The number of a column, which is added if it is new. CSV needs all before its first row. */
size_t iop_row_writer_column(struct iop_row_writer *rows, const char *title);

/* Goes on with a CSV file whose header has these names after "type,". The text is taken apart in
 * place. Returns the number of its columns; any that are added later are not written. */
size_t iop_row_writer_resume(struct iop_row_writer *rows, char *names);

/* The first row brings the header of CSV. This writes it even if there is no row. */
void iop_row_writer_header(struct iop_row_writer *rows);

/* Sets one value of the next row, and copies its text. */
void iop_row_writer_set(struct iop_row_writer *rows, size_t column, struct iop_value value);
void iop_row_writer_end_row(struct iop_row_writer *rows, const char *type);

/* A whole row, with one value for each column. */
void iop_row_writer_add(struct iop_row_writer *rows, const char *type,
                        const struct iop_value *values);

#endif
