/* Runs the model of today's machine and compares its counters with the log that drives it. The
 * errors tell a reader how far to trust the predictions. */
#ifndef IOP_TOOLS_SIMULATE_VERIFICATION_H
#define IOP_TOOLS_SIMULATE_VERIFICATION_H

#include "tools/simulate/demand.h"
#include "tools/simulate/machine.h"

/* The model's counters are below the page pool. An interval's error is the difference between the
 * model's count and the log's, over the larger of the two. */
struct iop_counter_error {
    uint64_t intervals, wrong; /* those that have the counter, and those where it differs */
    double sum;
};

struct iop_verification {
    uint64_t intervals;
    uint64_t late; /* at their end, compute nodes were still waiting */
    struct iop_counter_error bytes[IOP_DIRECTIONS], ops[IOP_DIRECTIONS];
};

struct iop_verification iop_verify_model(const struct iop_demand *demand,
                                         const struct iop_model_machine *machine);

/* NAN without the counter. */
double iop_mean_error(const struct iop_counter_error *error);

#endif
