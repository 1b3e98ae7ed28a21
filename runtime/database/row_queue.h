/* Hands batches of rows to a thread that runs their statements. Making a row's texts takes about as
 * long as storing it, so with two cores a long series of rows takes half the time. */
#ifndef IOP_RUNTIME_DATABASE_ROW_QUEUE_H
#define IOP_RUNTIME_DATABASE_ROW_QUEUE_H

#include "runtime/base/error.h"
#include "schemas/formats/buffer.h"

struct iop_row_queue;

typedef int iop_rows_storer(void *context, struct iop_buffer *rows, struct iop_error *err);

/* NULL if no thread can be had. */
struct iop_row_queue *iop_row_queue_start(iop_rows_storer *store, void *context);

/* Takes the rows, and leaves an empty buffer. Fails if an earlier batch has failed, after which
 * no other is stored. */
int iop_row_queue_add(struct iop_row_queue *queue, struct iop_buffer *rows, struct iop_error *err);

/* Waits for all rows, and frees the queue. */
int iop_row_queue_finish(struct iop_row_queue *queue, struct iop_error *err);

#endif
