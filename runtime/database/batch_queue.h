/* Hands batches of bytes to a thread that stores them, in order. A long series of rows goes through
 * two such queues, so that making their texts, inserting them and writing the pages overlap. */
#ifndef IOP_RUNTIME_DATABASE_BATCH_QUEUE_H
#define IOP_RUNTIME_DATABASE_BATCH_QUEUE_H

#include "runtime/base/error.h"
#include "schemas/formats/buffer.h"

struct iop_batch_queue;

typedef int iop_batch_storer(void *context, struct iop_buffer *batch, struct iop_error *err);

/* NULL if no thread can be had. */
struct iop_batch_queue *iop_batch_queue_start(iop_batch_storer *store, void *context);

/* Takes the batch, and leaves an empty buffer. Fails if an earlier batch has failed, after which
 * no other is stored. */
int iop_batch_queue_add(struct iop_batch_queue *queue, struct iop_buffer *batch,
                        struct iop_error *err);

/* Returns when all batches are stored. */
int iop_batch_queue_wait(struct iop_batch_queue *queue, struct iop_error *err);

/* The same, and frees the queue. */
int iop_batch_queue_finish(struct iop_batch_queue *queue, struct iop_error *err);

#endif
