/* Parameters and cells as libpq takes and gives them. */
#ifndef IOP_RUNTIME_DATABASE_POSTGRES_VALUES_H
#define IOP_RUNTIME_DATABASE_POSTGRES_VALUES_H

#include "runtime/database/connection.h"
#include "schemas/fields/columns.h"

#include <libpq-fe.h>

enum { IOP_MAX_PARAMETERS = IOP_MAX_COLUMNS + 1 };

/* Numbers go in binary, which is exact. Texts are not copied. */
struct iop_postgres_parameters {
    int count;
    size_t bytes;
    Oid type[IOP_MAX_PARAMETERS];
    const char *value[IOP_MAX_PARAMETERS];
    int length[IOP_MAX_PARAMETERS], format[IOP_MAX_PARAMETERS];
    uint64_t word[IOP_MAX_PARAMETERS];
};

void iop_postgres_encode(struct iop_values values, struct iop_postgres_parameters *parameters);

Oid iop_postgres_type(enum iop_value_kind kind);

/* With $1, $2 in place of ? and ?2. To be freed. */
char *iop_postgres_spelling(const char *sql);

/* Of the first row. A text lies in the result. */
struct iop_value iop_postgres_cell(const PGresult *result, int column);

#endif
