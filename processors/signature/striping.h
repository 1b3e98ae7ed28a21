/* How evenly a striping spreads requests over the servers, and into how many pieces it cuts them.
 */
#ifndef IOP_PROCESSORS_SIGNATURE_STRIPING_H
#define IOP_PROCESSORS_SIGNATURE_STRIPING_H

#include "processors/signature/workload.h"

/* Sets *used, unless that is NULL, to the number of servers that get any of one file. */
struct iop_rating iop_workload_rate(const struct iop_workload *workload, uint64_t stripe_size,
                                    uint64_t stripe_count, uint64_t *used);

/* By balance, and then by pieces. Balances that differ by no more than the share `tolerance` are
 * equal. */
bool iop_is_better(const struct iop_rating *a, const struct iop_rating *b, double tolerance);

/* Puts the better first, and of equals the smallest stripe and then the fewest servers. */
void iop_rank(struct iop_rating *ratings, size_t count, double tolerance);

#endif
