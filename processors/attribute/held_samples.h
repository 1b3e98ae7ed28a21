/* Samples that wait until the job feed has told of all jobs up to their end. */
#ifndef IOP_PROCESSORS_ATTRIBUTE_HELD_SAMPLES_H
#define IOP_PROCESSORS_ATTRIBUTE_HELD_SAMPLES_H

#include "runtime/base/heap.h"
#include "runtime/plugin/fs_side.h"

/* The queue is ordered by `from`, so its least key is how far the watermark may go. */
void iop_held_add(struct iop_heap *held, const struct iop_sample *sample, iop_time from);

/* Takes the first sample out if it ends by `until`. The caller frees its `job`. */
bool iop_held_take(struct iop_heap *held, const struct iop_fs_side *fs_side, iop_time until,
                   struct iop_sample *sample);

void iop_held_persist(struct iop_heap *held, struct iop_state *state);
void iop_held_free(struct iop_heap *held);

#endif
