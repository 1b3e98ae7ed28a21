/* Finds the patterns in one stream of requests. Each level looks a few items ahead, folds those
 * that repeat into a loop, and hands loops and the other items to the next level. So an item costs
 * a bounded time, and the levels are as many as the patterns are deep. */
#ifndef IOP_PROCESSORS_SIGNATURE_PATTERN_FINDER_H
#define IOP_PROCESSORS_SIGNATURE_PATTERN_FINDER_H

#include "processors/signature/pattern_joiner.h"

/* Starts out zeroed. */
struct iop_finder {
    struct iop_level_queue *first;
    struct iop_joiner *joiner; /* once it has been given anything */
};

void iop_finder_add(struct iop_finder *finder, const struct iop_request *request,
                    const struct iop_pattern_taker *out);

/* Gives all that it holds. After this it can only be freed. */
void iop_finder_finish(struct iop_finder *finder, const struct iop_pattern_taker *out);

void iop_finder_persist(struct iop_finder *finder, struct iop_state *state);
void iop_finder_free(struct iop_finder *finder);

#endif
