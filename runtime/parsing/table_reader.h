/* Turns the lines of a table into rows, however it was saved: past titles, comments, rules and
 * repeated headers, and across the line breaks in cells. */
#ifndef IOP_RUNTIME_PARSING_TABLE_READER_H
#define IOP_RUNTIME_PARSING_TABLE_READER_H

#include "runtime/base/cells.h"
#include "runtime/base/memory.h"
#include "runtime/parsing/cell_formats.h"
#include "runtime/parsing/table_header.h"
#include "runtime/plugin/contract.h"
#include "schemas/formats/buffer.h"

/* The most bytes in a row that goes on over several lines. */
enum { IOP_BROKEN_ROW_LIMIT = 4 << 20 };

/* Starts out zeroed but for the section [tables], which is filled in. */
struct iop_table_reader {
    const char *columns, *delimiter, *node, *fs;
    struct iop_cell_format spelling;

    struct iop_table_header header;
    bool has_header;
    bool lacks_last_delimiter;     /* a row was seen that is not from sacct -p */
    char announced[2];             /* in a line "sep=;" */
    IOP_VECTOR(size_t) cell_ends;  /* of columns of fixed width */
    struct iop_buffer row;         /* which the cells lie in */
    struct iop_cell_count partial; /* of that row, while `is_open` */
    bool is_open;
    struct iop_cells cells;
    uint64_t rows; /* up to and with the one at hand */

    const struct iop_table_form *form;
    const struct iop_producer_host *host; /* while a line is being read; may be NULL */
    bool sought_date_order, sought_decimal_mark;
};

/* The section [tables]. */
extern const struct iop_option iop_table_reader_options[];

/* Whether the line is a header, or a row that tables.columns describes and `fits` accepts. */
bool iop_table_reader_recognise(const struct iop_table_reader *settings,
                                const struct iop_table_form *form, const char *line,
                                bool (*fits)(struct iop_table_reader *reader));

/* Sets *has_row if the line ends a row, which may have too many cells. A failure can be that of the
 * row above, so there may be a row all the same. */
int iop_table_reader_read(struct iop_table_reader *reader, const struct iop_table_form *form,
                          const struct iop_producer_host *host, const char *line, bool *has_row,
                          struct iop_error *err);

/* What `parse` is to return for a row that has failed. */
static inline int iop_table_reader_fault(const struct iop_table_reader *reader) {
    return reader->spelling.is_unclear ? IOP_UNCLEAR : -1;
}

/* Shows the whole rows below the one at hand, each in a table reader of its own, while `visit`
 * wants more. */
void iop_table_reader_look_ahead(const struct iop_table_reader *reader,
                                 bool (*visit)(void *context, struct iop_table_reader *below),
                                 void *context);

/* Before a number is read. If it needs a decimal mark, this looks for one in the other rows. */
void iop_table_reader_settle_mark(struct iop_table_reader *reader, const char *number);

/* Whether the line can only be more of the free text that ended the last row. */
bool iop_table_reader_continues(const struct iop_table_reader *reader,
                                const struct iop_table_form *form, const char *line);

int iop_table_reader_check_width(const struct iop_table_reader *reader, struct iop_error *err);

/* Fails if the last row was left open. */
int iop_table_reader_finish(struct iop_table_reader *reader, struct iop_error *err);

void iop_table_reader_free(struct iop_table_reader *reader);

/* Without blanks around it. NULL if the table lacks the column or the cell is empty. */
char *iop_table_reader_cell(const struct iop_table_reader *reader, unsigned column);

/* A time whose date may have a column of its own. IOP_NO_TIME if there is none. Any row may settle
 * whether the day or the month comes first. */
int iop_table_reader_moment(struct iop_table_reader *reader, unsigned date_column, unsigned column,
                            struct iop_moment *moment, struct iop_error *err);

#endif
