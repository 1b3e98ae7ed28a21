/* Keeps the distribution of any number of values in bounded memory, by counting them in buckets of
 * logarithmic width. A survey takes its percentiles from it, and so need not keep every job. */
#ifndef IOP_TOOLS_SURVEY_DISTRIBUTION_H
#define IOP_TOOLS_SURVEY_DISTRIBUTION_H

#include <stdint.h>

enum { IOP_SPREAD_OCTAVES = 112 };

/* Starts out zeroed. */
struct iop_spread {
    uint64_t count, zeros;
    double sum;
    struct iop_spread_bucket *octave[IOP_SPREAD_OCTAVES];
};

/* What is unknown, negative or infinite is passed over. */
void iop_spread_add(struct iop_spread *spread, double value);

/* One of the values, which this percentage of them do not exceed. It is at most 1/256 above the
 * least such. NAN without values. */
double iop_spread_percentile(const struct iop_spread *spread, unsigned percent);

/* The share of the sum that the highest values hold; their number is rounded up. */
double iop_spread_top_share(const struct iop_spread *spread, unsigned percent);

void iop_spread_free(struct iop_spread *spread);

#endif
