/* A batch is records of a replay, packed for another thread. Each is its type and then a copy that
 * needs nothing else, all in words of eight bytes. Samples and their attributions are most of them,
 * and are packed by hand. */
#ifndef IOP_RUNTIME_HOST_RECORD_BATCH_H
#define IOP_RUNTIME_HOST_RECORD_BATCH_H

#include "schemas/formats/buffer.h"
#include "schemas/records/record.h"

void iop_batch_pack(struct iop_buffer *batch, const struct iop_record *record);

/* Passes on all that was packed, which can be done only once. */
void iop_batch_deliver(struct iop_buffer *batch, struct iop_output out);

#endif
