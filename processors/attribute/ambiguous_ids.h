/* The id in a server's counters is what a client's process had in its environment, which does not
 * always name one run. The components of a heterogeneous job all have the first one's id, a
 * requeued job keeps its id, and Lustre charges mapped I/O to whoever last used the file. This
 * finds the other runs that a sample may be of. */
#ifndef IOP_PROCESSORS_ATTRIBUTE_AMBIGUOUS_IDS_H
#define IOP_PROCESSORS_ATTRIBUTE_AMBIGUOUS_IDS_H

#include "processors/attribute/runs.h"

struct iop_candidates {
    struct iop_run **item;
    size_t count, capacity;
};

/* `named` is the run that the id names. Returns the one that gets the sample, sets its doubts, and
 * adds the other candidates to `others`. */
struct iop_run *iop_find_candidates(struct iop_runs *runs, struct iop_run *named,
                                    const struct iop_attribution *attribution,
                                    struct iop_candidates *others, uint32_t *doubts);

#endif
