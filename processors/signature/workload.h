/* The requests that a layout is rated by: all those of a file's part, or what stands in for them.
 */
#ifndef IOP_PROCESSORS_SIGNATURE_WORKLOAD_H
#define IOP_PROCESSORS_SIGNATURE_WORKLOAD_H

#include "processors/signature/trace.h"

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

#endif
