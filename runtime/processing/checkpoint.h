/* A checkpoint is a partition's state, stored in the compacted state topic. It is written as
 * chunks, and last a manifest with their checksum, so one that a kill cut short is never loaded. */
#ifndef IOP_RUNTIME_PROCESSING_CHECKPOINT_H
#define IOP_RUNTIME_PROCESSING_CHECKPOINT_H

#include "runtime/kafka/sender.h"
#include "runtime/kafka/topic_reader.h"
#include "runtime/processing/partition.h"

struct iop_checkpoint {
    int64_t offset;     /* of the next input message */
    int32_t partitions; /* that the input topic had */
    struct iop_buffer state;
};

/* The keys that one partition has in the topic. Starts out zeroed. */
struct iop_checkpoint_keys {
    char **item;
    size_t count, capacity;
};

/* Finds the highest whole one; `found->offset` stays 0 if there is none.  */
int iop_checkpoint_load(struct iop_topic_reader *reader, int32_t partition,
                        int32_t state_partitions, struct iop_checkpoint *found,
                        struct iop_checkpoint_keys *keys, struct iop_error *err);

/* Deletes the older ones only once the broker has all of this one. Sets its size in bytes. */
int iop_checkpoint_store(struct iop_sender *sender, int32_t partition, struct iop_partition *saved,
                         struct iop_checkpoint_keys *keys, size_t *size, struct iop_error *err);

void iop_checkpoint_keys_free(struct iop_checkpoint_keys *keys);

#endif
