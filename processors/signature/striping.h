/* Rates a stripe layout by a file's requests: how evenly it spreads them over the servers, and into
 * how many pieces it cuts them. */
#ifndef IOP_PROCESSORS_SIGNATURE_STRIPING_H
#define IOP_PROCESSORS_SIGNATURE_STRIPING_H

#include "processors/signature/trace.h"

/* The requests that a layout is rated by: all those of a file's part, or what stands in for them.
 */

struct iop_weighted_request {
    uint64_t offset, size;
    double weight;
};

/* Set the first four, and leave the rest zero. Free `requests.item` when done. */
struct iop_workload {
    const struct iop_trace *trace;
    const struct iop_file *file;
    uint64_t servers;
    uint64_t files; /* that are used like this at the same time, each from its own first server */
    IOP_VECTOR(struct iop_weighted_request) requests;
    double error; /* of a balance, as a share of it; 0 if the requests are all the real ones */
};

/* Replaces its requests with those of the locals. Unless `actor` is NULL, it takes only that
 * one's. */
void iop_workload_set(struct iop_workload *workload, const struct iop_local *locals, size_t count,
                      const struct iop_traced_process *actor);

/* Sets *used, unless that is NULL, to the number of servers that get any of one file. */
struct iop_rating iop_workload_rate(const struct iop_workload *workload, uint64_t stripe_size,
                                    uint64_t stripe_count, uint64_t *used);

/* By balance, and then by pieces. Balances that differ by no more than the share `tolerance` are
 * equal. */
bool iop_is_better(const struct iop_rating *a, const struct iop_rating *b, double tolerance);

/* Puts the better first, and of equals the smallest stripe and then the fewest servers. */
void iop_rank(struct iop_rating *ratings, size_t count, double tolerance);

#endif
