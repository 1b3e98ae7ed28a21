/* Records on their way from one thread to another: copies that need nothing else. */
#ifndef IOP_RUNTIME_HOST_RECORD_BATCH_H
#define IOP_RUNTIME_HOST_RECORD_BATCH_H

#include "runtime/base/memory.h"
#include "schemas/formats/buffer.h"
#include "schemas/records/record.h"

/* Where those that come for every sample are unpacked. Starts out zeroed. */
struct iop_unpacking {
    struct iop_sample sample;
    struct iop_attribution attribution;
    IOP_VECTOR(struct iop_counters) parts; /* free its `item` when done */
};

/* Appends any record of a replay. */
void iop_record_batch_pack(struct iop_buffer *out, const struct iop_record *record);

/* Passes on all that was packed, which can be done only once. */
void iop_record_batch_deliver(struct iop_buffer *record_batch, struct iop_unpacking *room,
                              struct iop_output out);

#endif
