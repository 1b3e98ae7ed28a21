/* A field of a record, found by its name in JSON, such as "write.bytes", or in SQL. */
#ifndef IOP_SCHEMAS_FIELDS_FIELD_PATH_H
#define IOP_SCHEMAS_FIELDS_FIELD_PATH_H

#include "schemas/fields/field.h"

struct iop_field_path {
    const struct iop_field *field; /* NULL if there is no number of that name */
    size_t base;
};

struct iop_field_path iop_field_path_named(enum iop_record_type type, const char *name);

/* NAN if it is unknown. True is 1. */
double iop_field_path_value(struct iop_field_path path, const void *body);

#endif
