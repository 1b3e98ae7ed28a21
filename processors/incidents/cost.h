/* Adds up what an incident cost: the runs that it delayed, and the node-hours that they lost. */
#ifndef IOP_PROCESSORS_INCIDENTS_COST_H
#define IOP_PROCESSORS_INCIDENTS_COST_H

#include "processors/incidents/delay.h"
#include "schemas/formats/msgpack_tree.h"

struct iop_call_histories {
    struct iop_call_history **item;
    size_t count, capacity;
};

/* Sets the affected jobs and their sums, in `zone`, and adds a sentence about them to the summary.
 * It also sets each history's `is_delayed`. The culprits must be set. `basis` has the norms of the
 * settled bins, and `is_timed` says which sides count the time that calls take. */
void iop_reckon_cost(struct iop_incident *incident, const struct iop_call_histories *histories,
                     const struct iop_run_table *runs, struct iop_delay_basis *basis,
                     const bool is_timed[2], msgpack_zone *zone);

#endif
