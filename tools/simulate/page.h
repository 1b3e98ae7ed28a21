/* The page that says which changed machines will do, and what they do to the jobs. */
#ifndef IOP_TOOLS_SIMULATE_PAGE_H
#define IOP_TOOLS_SIMULATE_PAGE_H

#include "tools/html/page.h"
#include "tools/simulate/comparison.h"

/* Its name in a report. */
#define IOP_SIMULATION_PAGE "simulation.html"

/* Once the machines have been compared. */
void iop_simulation_page(struct iop_page *page, const struct iop_comparison *comparison);

/* Says how to get one. */
void iop_page_without_simulation(struct iop_page *page);

#endif
