/* Finds which column of a table is where, from its header or from the setting tables.columns. */
#ifndef IOP_RUNTIME_PARSING_TABLE_HEADER_H
#define IOP_RUNTIME_PARSING_TABLE_HEADER_H

#include <stdbool.h>
#include <stddef.h>

enum { IOP_LAYOUT_COLUMNS = 112, IOP_LAYOUT_FREE_TEXTS = 16, IOP_DELIMITER_SIZE = 16 };

/* Matches without regard to case, blanks, underscores and hyphens. Of two titles for one column,
 * the first in its list wins. A list ends with an entry without a text. */
struct iop_title {
    const char *text;
    unsigned column;
    bool is_free_text; /* may hold delimiters and line breaks that nobody has quoted */
};

struct iop_table_header {
    char delimiter[IOP_DELIMITER_SIZE]; /* empty until it is known */
    bool quoting;
    size_t width, titled, known; /* cells: all, up to the last with a title, and those we read */
    size_t place[IOP_LAYOUT_COLUMNS]; /* 1 + the index of the column's cell, or 0 */
    size_t free_text[IOP_LAYOUT_FREE_TEXTS], free_texts; /* places, from left to right */
    char foreign_title[48]; /* one of a number, with a unit that is not the number's own */
};

/* One kind of table. */
struct iop_table_form {
    const struct iop_title *titles[2]; /* the second may be NULL */
    bool (*suffices)(const struct iop_table_header *header);
    unsigned first_number; /* the columns from this one on hold numbers; 0 if none do */
    bool takes_units;      /* in brackets, after the titles of those */
};

/* Returns whether the line is a header of this form. `delimiter` is tried first, unless NULL. */
bool iop_table_header_parse(const struct iop_table_form *form, const char *line,
                            const char *delimiter, struct iop_table_header *header);

/* For a table without a header: returns whether the titles in `columns` are of this form, and `row`
 * has a cell for each. `delimiter` is guessed from the row if it is NULL. */
bool iop_table_header_from_list(const struct iop_table_form *form, const char *columns,
                                const char *row, const char *delimiter,
                                struct iop_table_header *header);

bool iop_table_header_is_free_text(const struct iop_table_header *header, size_t place);

#endif
