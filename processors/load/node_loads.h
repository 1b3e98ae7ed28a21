/* Adds up what each node did in one interval of load, to list the busiest. On the client side that
 * is the sample's node, and on the server side the host that its job id names. Nodes far outnumber
 * jobs, so they get five sums and not every counter, and an interval that is kept for late data
 * keeps only those that it has listed. */
#ifndef IOP_PROCESSORS_LOAD_NODE_LOADS_H
#define IOP_PROCESSORS_LOAD_NODE_LOADS_H

#include "processors/load/tally.h"

/* Starts out zeroed. */
struct iop_node_loads {
    struct iop_tally tally;
    bool is_cut; /* it has forgotten some nodes, so it takes no new one: its sum could be too low */
};

/* Each adds the part of a sample. `subject` is where the caller keeps that of the sample's node for
 * all intervals; it starts as NULL, and the caller releases it. */
void iop_node_loads_add_client(struct iop_node_loads *nodes, struct iop_load_subject **subject,
                               const struct iop_attribution *attribution, double part);
void iop_node_loads_add_host(struct iop_node_loads *nodes,
                             const struct iop_attribution *attribution, double part);

/* The first `top` of each ranking, as struct iop_node_totals. `counters` are those that the source
 * has. With `cuts`, it forgets the others if they are many. Free the items after use. */
struct iop_list iop_node_loads_top(struct iop_node_loads *nodes, size_t top, uint64_t counters,
                                   bool cuts);

void iop_node_loads_persist(struct iop_node_loads *nodes, struct iop_state *state);

#endif
