/* What is usual for one measure: the value that three in four of the last day or so stayed under.
 * A quantile, unlike a mean, is not moved by the very spikes that it is to tell. */
#ifndef IOP_PROCESSORS_DETECT_BASELINE_H
#define IOP_PROCESSORS_DETECT_BASELINE_H

#include "runtime/plugin/state.h"

/* Starts out zeroed. */
struct iop_baseline {
    double sum, weight; /* toward the next value */
    uint64_t learned;   /* values so far */
    uint64_t held_for;  /* unusual values in a row */
    double usual;
    IOP_VECTOR(double) buckets; /* of their logarithms, with weights that fade */
};

static inline void iop_baseline_add(struct iop_baseline *baseline, double sum, double weight) {
    baseline->sum += sum;
    baseline->weight += weight;
}

/* Learns the mean of what was added, if that weighs `least`. A mean above `limit` is unusual. */
void iop_baseline_learn(struct iop_baseline *baseline, double least, double limit);

void iop_baseline_persist(struct iop_baseline *baseline, struct iop_state *state);

#endif
