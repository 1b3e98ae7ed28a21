/* Reads counts and times as people and spreadsheets write them. One cell can be ambiguous, as in
 * the order of day and month, so the conventions are those of its whole table. */
#ifndef IOP_RUNTIME_PARSING_CELL_FORMATS_H
#define IOP_RUNTIME_PARSING_CELL_FORMATS_H

#include "runtime/base/calendar.h"

enum iop_date_order { IOP_ANY_ORDER, IOP_DAY_FIRST, IOP_MONTH_FIRST };
enum iop_decimal_mark { IOP_ANY_MARK, IOP_DECIMAL_POINT, IOP_DECIMAL_COMMA };

struct iop_conventions {
    unsigned date_order, decimal_mark;
};

/* What the settings say, and else what the cells so far have shown. */
struct iop_cell_format {
    struct iop_conventions given, seen;
    bool rounded;        /* a count need not be exact */
    bool counts_seconds; /* a small time was seen that cannot be a spreadsheet's day */
    bool is_unclear;     /* a cell was refused that a setting would have made readable */
};

/* Whether the text stands for no value: empty, "-", "NA", "None" and the like. */
bool iop_spells_nothing(const char *text);

/* Whether the text could mean two things, and nothing so far has told which. */
bool iop_mark_is_in_doubt(const struct iop_cell_format *spelling, const char *text);
bool iop_date_order_is_in_doubt(const struct iop_cell_format *spelling, const char *text);

int iop_read_count(struct iop_cell_format *spelling, const char *text, uint64_t *count,
                   struct iop_error *err);

/* Returns whether it is a finite number. A percent sign after it is passed over. */
bool iop_read_real(struct iop_cell_format *spelling, const char *text, double *real);

int iop_read_moment(struct iop_cell_format *spelling, const char *text, struct iop_moment *moment,
                    struct iop_error *err);

#endif
