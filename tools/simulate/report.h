/* Writes the results of a simulation: as text or a page for people, and as records for programs. It
 * says which changed machines will do, what they do to the jobs, and how well the model fits
 * today's machine. */
#ifndef IOP_TOOLS_SIMULATE_REPORT_H
#define IOP_TOOLS_SIMULATE_REPORT_H

#include "runtime/output/row_writer.h"
#include "tools/html/page.h"
#include "tools/simulate/comparison.h"

/* The page's name in a report. */
#define IOP_SIMULATION_PAGE "simulation.html"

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
void iop_print_simulation_records(struct iop_comparison *comparison, uint64_t types,
                                  enum iop_format format);

/* Compares the machines, and prints the tables of these types, or without any an overview. */
void iop_print_simulation(struct iop_comparison *comparison, uint64_t types);

/* The machines must have been compared. */
void iop_simulation_page(struct iop_page *page, const struct iop_comparison *comparison);

/* A page that says how to get one. */
void iop_page_without_simulation(struct iop_page *page);

#endif
