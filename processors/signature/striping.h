/* How evenly a striping spreads requests over the servers, and into how many pieces it cuts them.
 */
#ifndef IOP_PROCESSORS_SIGNATURE_STRIPING_H
#define IOP_PROCESSORS_SIGNATURE_STRIPING_H

#include "processors/signature/trace.h"

/* Set the first two, and leave the rest zero. Free `requests.item` when done. */
struct iop_workload {
    uint64_t servers;
    uint64_t files; /* that are used like this at the same time, each from its own first server */
    IOP_VECTOR(struct iop_weighted_request) requests;
};

/* Replaces its requests with those of the locals, or with an even sample of them. Unless `actor`
 * is NULL, it takes only that one's. */
void iop_workload_set(struct iop_workload *workload, const struct iop_local *locals, size_t count,
                      const struct iop_actor *actor);

/* Sets *used, unless that is NULL, to the number of servers that get any of one file. */
struct iop_rating iop_workload_rate(const struct iop_workload *workload, uint64_t stripe_size,
                                    uint64_t stripe_count, uint64_t *used);

/* By balance and then by pieces, in steps too coarse for a ragged end or the sampling to decide. */
int iop_compare_merit(const struct iop_rating *a, const struct iop_rating *b);

/* The same, and then the fewest servers and the smallest stripe. */
int iop_compare_ratings(const void *a, const void *b);

#endif
