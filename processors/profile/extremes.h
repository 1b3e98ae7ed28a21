/* The least and the highest rate among a job's nodes, kept up to date in logarithmic time. */
#ifndef IOP_PROCESSORS_PROFILE_EXTREMES_H
#define IOP_PROCESSORS_PROFILE_EXTREMES_H

#include <stddef.h>

/* Starts out zeroed, with every rate zero. */
struct iop_extremes {
    struct iop_rate_range *tree;
    size_t leaves, nonzero;
};

void iop_extremes_set(struct iop_extremes *extremes, size_t node, double rate);

/* Of the rates above zero, or 0. */
double iop_extremes_least(const struct iop_extremes *extremes);
double iop_extremes_highest(const struct iop_extremes *extremes);

void iop_extremes_free(struct iop_extremes *extremes);

#endif
