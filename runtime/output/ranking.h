/* Computes the figures by which jobs and users are ranked: bytes, requests or metadata operations.
 * The views share these, so that they agree on who is first. */
#ifndef IOP_RUNTIME_OUTPUT_RANKING_H
#define IOP_RUNTIME_OUTPUT_RANKING_H

#include "schemas/records/results.h"

#include <math.h>

/* The sum of those that are known. */
static inline double iop_add_known(double a, double b) {
    return isnan(a) ? b : isnan(b) ? a : a + b;
}

/* What a ranking goes by. NAN if the source does not count it. */
double iop_ranked_rate(const struct iop_rates *rates, const char *side, enum iop_ranking ranking);
double iop_ranked_count(const struct iop_counters *counters, const char *side,
                        enum iop_ranking ranking);

/* The mean seconds of all metadata operations that were timed, opens and closes too. NAN if none
 * was. */
double iop_metadata_latency(const struct iop_rates *rates, const struct iop_latency *latency);

#endif
