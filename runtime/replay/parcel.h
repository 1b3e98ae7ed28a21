/* Records on their way from one thread to another: copies that need nothing else. */
#ifndef IOP_RUNTIME_REPLAY_PARCEL_H
#define IOP_RUNTIME_REPLAY_PARCEL_H

#include "runtime/util/memory.h"
#include "schemas/buffer.h"
#include "schemas/record.h"

/* Where those that come for every sample are unpacked. Starts out zeroed. */
struct iop_unpacking {
    struct iop_sample sample;
    struct iop_attribution attribution;
    IOP_VECTOR(struct iop_counters) parts; /* free its `item` when done */
};

/* Appends any record of a replay. */
void iop_parcel_pack(struct iop_buffer *out, const struct iop_record *record);

/* Passes on all that was packed, which can be done only once. */
void iop_parcels_deliver(struct iop_buffer *parcels, struct iop_unpacking *room,
                         struct iop_output out);

#endif
