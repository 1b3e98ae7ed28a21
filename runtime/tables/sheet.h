/* Turns the lines of a table into rows, however it was saved: past titles, comments, rules and
 * repeated headers, and across the line breaks in cells. */
#ifndef IOP_RUNTIME_TABLES_SHEET_H
#define IOP_RUNTIME_TABLES_SHEET_H

#include "runtime/plugin/option.h"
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
};

/* The section [tables]. */
extern const struct iop_option iop_sheet_options[];

/* Whether the line is a header, or a row that tables.columns describes and `fits` accepts. */
bool iop_sheet_recognise(const struct iop_sheet *settings, const struct iop_table_form *form,
                         const char *line, bool (*fits)(struct iop_sheet *sheet));

/* Sets *has_row if the line ends a row, which may have too many cells. A failure can be that of the
 * row above, so there may be a row all the same. */
int iop_sheet_read(struct iop_sheet *sheet, const struct iop_table_form *form, const char *line,
                   bool *has_row, struct iop_error *err);

/* Whether the line can only be more of the free text that ended the last row. */
bool iop_sheet_continues(const struct iop_sheet *sheet, const struct iop_table_form *form,
                         const char *line);

int iop_sheet_check_width(const struct iop_sheet *sheet, struct iop_error *err);

/* Fails if the last row was left open. */
int iop_sheet_finish(struct iop_sheet *sheet, struct iop_error *err);

void iop_sheet_free(struct iop_sheet *sheet);

/* Without blanks around it. NULL if the table lacks the column or the cell is empty. */
char *iop_sheet_cell(const struct iop_sheet *sheet, unsigned column);

/* A time whose date may have a column of its own. IOP_NO_TIME if there is none. */
int iop_sheet_moment(struct iop_sheet *sheet, unsigned date_column, unsigned column,
                     struct iop_moment *moment, struct iop_error *err);

#endif
