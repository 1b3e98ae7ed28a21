/* Turns the lines of a table into rows, however it was saved: past titles, comments, rules and
 * repeated headers, and across the line breaks in cells. */
#ifndef IOP_RUNTIME_TABLES_SHEET_H
#define IOP_RUNTIME_TABLES_SHEET_H

#include "runtime/plugin/plugin.h"
#include "runtime/tables/layout.h"
#include "runtime/tables/spelling.h"
#include "runtime/util/cells.h"
#include "runtime/util/memory.h"
#include "schemas/buffer.h"

/* The most bytes in a row that goes on over several lines. */
enum { IOP_BROKEN_ROW_LIMIT = 4 << 20 };

/* Starts out zeroed but for the section [tables], which is filled in. */
struct iop_sheet {
    const char *columns, *delimiter, *node, *fs;
    struct iop_spelling spelling;

    struct iop_layout layout;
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
extern const struct iop_option iop_sheet_options[];

/* Whether the line is a header, or a row that tables.columns describes and `fits` accepts. */
bool iop_sheet_recognise(const struct iop_sheet *settings, const struct iop_table_form *form,
                         const char *line, bool (*fits)(struct iop_sheet *sheet));

/* Sets *has_row if the line ends a row, which may have too many cells. A failure can be that of the
 * row above, so there may be a row all the same. */
int iop_sheet_read(struct iop_sheet *sheet, const struct iop_table_form *form,
                   const struct iop_producer_host *host, const char *line, bool *has_row,
                   struct iop_error *err);

/* What `parse` is to return for a row that has failed. */
static inline int iop_sheet_fault(const struct iop_sheet *sheet) {
    return sheet->spelling.is_unclear ? IOP_UNCLEAR : -1;
}

/* Shows the whole rows below the one at hand, each in a sheet of its own, while `visit` wants more.
 */
void iop_sheet_look_ahead(const struct iop_sheet *sheet,
                          bool (*visit)(void *context, struct iop_sheet *below), void *context);

/* Before a number is read. If it needs a decimal mark, this looks for one in the other rows. */
void iop_sheet_settle_mark(struct iop_sheet *sheet, const char *number);

/* Whether the line can only be more of the free text that ended the last row. */
bool iop_sheet_continues(const struct iop_sheet *sheet, const struct iop_table_form *form,
                         const char *line);

int iop_sheet_check_width(const struct iop_sheet *sheet, struct iop_error *err);

/* Fails if the last row was left open. */
int iop_sheet_finish(struct iop_sheet *sheet, struct iop_error *err);

void iop_sheet_free(struct iop_sheet *sheet);

/* Without blanks around it. NULL if the table lacks the column or the cell is empty. */
char *iop_sheet_cell(const struct iop_sheet *sheet, unsigned column);

/* A time whose date may have a column of its own. IOP_NO_TIME if there is none. Any row may settle
 * whether the day or the month comes first. */
int iop_sheet_moment(struct iop_sheet *sheet, unsigned date_column, unsigned column,
                     struct iop_moment *moment, struct iop_error *err);

#endif
