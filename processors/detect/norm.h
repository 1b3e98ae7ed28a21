/* What is usual for one measure: the value that three in four of the last day or so stayed under.
 * A quantile, unlike a mean, is not moved by the very spikes that it is to tell. */
#ifndef IOP_PROCESSORS_DETECT_NORM_H
#define IOP_PROCESSORS_DETECT_NORM_H

#include "runtime/plugin/state.h"

/* Starts out zeroed. */
struct iop_norm {
    double sum, weight; /* toward the next value */
    uint64_t learned;   /* values so far */
    uint64_t held_for;  /* unusual values in a row */
    double usual;
    IOP_VECTOR(double) buckets; /* of their logarithms, with weights that fade */
};

static inline void iop_norm_add(struct iop_norm *norm, double sum, double weight) {
    norm->sum += sum;
    norm->weight += weight;
}

/* Learns the mean of what was added, if that weighs `least`. A mean above `limit` is unusual. */
void iop_norm_learn(struct iop_norm *norm, double least, double limit);

void iop_norm_persist(struct iop_norm *norm, struct iop_state *state);

#endif
