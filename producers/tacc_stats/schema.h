/* The "!" lines of a raw file, which name the columns of each type's rows, and the values in such a
 * row. Version 3 of HPCPerfStats has other names for the same columns. */
#ifndef IOP_PRODUCERS_TACC_STATS_SCHEMA_H
#define IOP_PRODUCERS_TACC_STATS_SCHEMA_H

#include "runtime/base/error.h"
#include "runtime/base/memory.h"
#include "schemas/records/counters.h"

/* Starts out zeroed. Free `columns.item` when done. */
struct iop_tacc_schema {
    IOP_VECTOR(struct iop_tacc_column) columns;
    bool has_times; /* in the columns of operations, in place of their counts */
};

/* `keys` is what follows the type. `is_version_1` is of the collector that wrote the file. */
void iop_tacc_read_schema(struct iop_tacc_schema *schema, char *keys, bool is_version_1);

/* `values` is what follows the device. */
int iop_tacc_read_values(struct iop_tacc_schema *schema, char *values,
                         struct iop_counters *counters, struct iop_error *err);

#endif
