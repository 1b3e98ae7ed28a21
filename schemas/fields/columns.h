/* Makes records into rows, for CSV and SQL. Nested names are joined with "_", and a list is one
 * cell. */
#ifndef IOP_SCHEMAS_FIELDS_COLUMNS_H
#define IOP_SCHEMAS_FIELDS_COLUMNS_H

#include "schemas/fields/field.h"
#include "schemas/formats/buffer.h"

enum { IOP_MAX_COLUMNS = 192 };

struct iop_column {
    char name[48];
    const struct iop_field *field;
    size_t base; /* where in the record the struct that has `field` lies */
};

struct iop_columns {
    size_t count;
    struct iop_column column[IOP_MAX_COLUMNS];
};

void iop_columns_of(enum iop_record_type type, bool detail, struct iop_columns *columns);

/* NULL if there is none. */
const struct iop_column *iop_column_named(const struct iop_columns *columns, const char *name);

/* A text is valid UTF-8, and lies in `scratch`. */
struct iop_value iop_column_get(const struct iop_column *column, const void *body,
                                struct iop_buffer *scratch);

/* The same, but a text is added to what `texts` holds. */
struct iop_value iop_column_append(const struct iop_column *column, const void *body,
                                   struct iop_buffer *texts);

#endif
