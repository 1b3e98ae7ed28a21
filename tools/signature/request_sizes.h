/* The sizes of each rank's requests, in order, for comparing two runs of one program. */
#ifndef IOP_TOOLS_SIGNATURE_REQUEST_SIZES_H
#define IOP_TOOLS_SIGNATURE_REQUEST_SIZES_H

#include "runtime/base/map.h"
#include "runtime/base/memory.h"
#include "schemas/records/record.h"

/* Starts out zeroed. */
struct iop_request_sizes {
    IOP_VECTOR(struct iop_size_sequence *) sequences;
    struct iop_map by_owner;
    const char *job;
    bool has_several_jobs;
};

void iop_request_sizes_add(struct iop_request_sizes *sizes, const struct iop_access *access);

/* Once, after the last. */
void iop_request_sizes_sort(struct iop_request_sizes *sizes);

/* The requests of `sizes` that have another size in `other`, or are not there. Unknown if that has
 * nothing of the layer. */
uint64_t iop_count_variable(const struct iop_request_sizes *sizes,
                            const struct iop_request_sizes *other, enum iop_layer layer,
                            enum iop_direction direction);

void iop_request_sizes_free(struct iop_request_sizes *sizes);

#endif
