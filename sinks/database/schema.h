/* The tables, which docs/database.md describes. Their columns are the records' fields. */
#ifndef IOP_SINKS_DATABASE_SCHEMA_H
#define IOP_SINKS_DATABASE_SCHEMA_H

#include "schemas/record.h"

struct iop_table {
    const char *name;
    /* A new row is dropped if one of its rivals is better, and otherwise replaces them all.
     * In both conditions, :name is a column of the new row. */
    const char *rival, *better;
    /* An indexed column that is no later than a row's end, and whether it was over before ?1. */
    const char *clock, *expired;
};

/* NULL for a type that is not stored. */
const struct iop_table *iop_table_of(enum iop_record_type type);

/* The mask of those that are. */
uint64_t iop_stored_types(void);

/* Whatever else is made as soon as it is missing. The list ends with an entry without a name. */
struct iop_schema_object {
    const char *name, *create;
};

extern const struct iop_schema_object iop_schema_objects[];

/* The query behind the view `totals`. */
extern const char iop_totals_view[];

/* The first step leads from version 1 to 2, and the list ends with NULL. Steps are for what the
 * catalog cannot tell, such as a column's new meaning. They run before what is missing is added.
 * A new database takes none. */
extern const char *const iop_schema_steps[];

#endif
