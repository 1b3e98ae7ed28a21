/* Finds the runs that have a part in one sample: by the job id that it carries, or else by who held
 * its node. It also notes why a part is in doubt, from which a profile's bounds follow. */
#ifndef IOP_PROCESSORS_ATTRIBUTE_SHARES_H
#define IOP_PROCESSORS_ATTRIBUTE_SHARES_H

#include "processors/attribute/lifecycle.h"
#include "processors/attribute/runs.h"

/* The id in a server's counters is what a client's process had in its environment, which does not
 * always name one run. The components of a heterogeneous job all have the first one's id, a
 * requeued job keeps its id, and Lustre charges mapped I/O to whoever last used the file. This
 * finds the other runs that a sample may be of. */

struct iop_candidates {
    struct iop_run **item;
    size_t count, capacity;
};

/* Room for the parts of one sample. Starts out zeroed. */
struct iop_shares {
    struct iop_share whole;
    IOP_VECTOR(struct iop_share) shares;
    IOP_VECTOR(struct iop_counters) parts;
    struct iop_candidates candidates;
};

/* Each sets the result's shares and its unattributed part, which are valid until the next call. */

/* No job feed has vouched for the time after `vouched`. */
void iop_share_by_time(struct iop_shares *room, struct iop_lifecycle *life,
                       const struct iop_processor_host *host, iop_time vouched,
                       struct iop_attribution *result);

/* With `infer`, a number is always a job. */
void iop_share_by_id(struct iop_shares *room, struct iop_lifecycle *life,
                     const struct iop_processor_host *host, bool infer,
                     struct iop_attribution *result);

void iop_shares_free(struct iop_shares *room);

#endif
