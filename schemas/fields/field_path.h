/* Finds a field of a record by its name. Plugins from outside use the exact names of JSON, such as
 * "user", "write.bytes" or "jobs.0.user". A site's rules name a number once, before there is any
 * record, and may also spell it as SQL does: "write_bytes", in either case. */
#ifndef IOP_SCHEMAS_FIELDS_FIELD_PATH_H
#define IOP_SCHEMAS_FIELDS_FIELD_PATH_H

#include "schemas/fields/field.h"

struct iop_field_path {
    const struct iop_field *field; /* NULL if there is none of that name */
    /* The struct that has the field. Its address is NULL without a record, or past the end of a
     * list. Its offset in the record's body means nothing within a list. */
    const char *base;
    size_t offset;
};

/* Any field of this record, by its exact name. */
struct iop_field_path iop_field_path_in(const struct iop_record *record, const char *name);

/* A number outside of lists, in any record of this type, by either spelling. */
struct iop_field_path iop_field_path_named(enum iop_record_type type, const char *name);

/* The number at `offset` in a record's body. NAN if it is unknown. True is 1. */
double iop_field_path_value(struct iop_field_path path, const void *body);

#endif
