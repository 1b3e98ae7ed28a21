/* A simulation's results for a terminal. */
#ifndef IOP_TOOLS_SIMULATE_TEXT_H
#define IOP_TOOLS_SIMULATE_TEXT_H

#include "tools/simulate/records.h"

/* Compares the machines, and prints the tables of these types, or without any an overview. */
void iop_print_simulation(FILE *file, struct iop_comparison *comparison, uint64_t types);

#endif
