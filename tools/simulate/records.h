/* A simulation's results as JSON lines, or as one CSV table with the columns of all chosen types.
 */
#ifndef IOP_TOOLS_SIMULATE_RECORDS_H
#define IOP_TOOLS_SIMULATE_RECORDS_H

#include "tools/simulate/comparison.h"

#include <stdio.h>

enum iop_simulation_type {
    IOP_SIMULATION_FIT,
    IOP_SIMULATION_VERIFICATION,
    IOP_SIMULATION_JOB,
    IOP_SIMULATION_SUMMARY,
    IOP_SIMULATION_TYPES
};

/* The mask of the types that a list names. It may be NULL. */
int iop_simulation_types(const char *list, uint64_t *types, struct iop_error *err);

/* Compares the machines, and prints the records as they come. */
void iop_print_simulation_records(FILE *file, struct iop_comparison *comparison, uint64_t types,
                                  bool csv);

#endif
