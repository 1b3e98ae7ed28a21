/* A machine as the model sees it. Rates are bytes a second, and all but the storage's are those of
 * one I/O node. */
#ifndef IOP_TOOLS_SIMULATE_MACHINE_H
#define IOP_TOOLS_SIMULATE_MACHINE_H

#include "schemas/records/results.h"

struct iop_model_machine {
    double compute_nodes, internal_link;
    double page_pool;
    double burst_buffer, buffer_rate; /* a size of 0 is no buffer */
    double link[IOP_DIRECTIONS];
    double storage[IOP_DIRECTIONS];
};

/* What a changed machine has in place of today's. NAN is as today, and the rate of no buffer. */
struct iop_model_change {
    double link, storage, burst_buffer, buffer_rate;
    double growth; /* its load over today's */
};

#endif
