/* The tables, which docs/database.md describes. Their columns are the records' fields. */
#ifndef IOP_SINKS_DATABASE_SCHEMA_H
#define IOP_SINKS_DATABASE_SCHEMA_H

#include "sinks/database/connection.h"

/* A new row is dropped if one of its rivals is better, and otherwise replaces them all.
 * In both conditions, :name is a column of the new row. */
struct iop_table {
    const char *name;
    const char *rival, *better;
};

/* NULL for a type that is not stored. */
const struct iop_table *iop_table_of(enum iop_record_type type);

/* The mask of those that are. */
uint64_t iop_stored_types(void);

/* With `create`, an empty database gets the tables. */
int iop_schema_check(const struct iop_database *db, bool create, struct iop_error *err);

#endif
