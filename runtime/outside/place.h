/* Any field of a record, by its exact name in JSON: "user", "write.bytes", "jobs.0.user". */
#ifndef IOP_RUNTIME_OUTSIDE_PLACE_H
#define IOP_RUNTIME_OUTSIDE_PLACE_H

#include "schemas/shape.h"

struct iop_place {
    const struct iop_field *field; /* NULL if there is none of that name */
    const char *base;              /* NULL past the end of a list */
};

struct iop_place iop_place_named(const struct iop_record *record, const char *name);

#endif
