/* The batcher gathers one reporter's records into input messages of bounded size. It numbers
 * them, so that a message that is sent twice can be recognised. */
#ifndef IOP_RUNTIME_PUBLISH_INPUT_BATCHER_H
#define IOP_RUNTIME_PUBLISH_INPUT_BATCHER_H

#include "schemas/formats/input_message.h"

/* Set `send`, `context` and the envelope, and leave the rest zero. */
struct iop_batcher {
    /* `fs` is NULL for a message that every partition needs. */
    void (*send)(void *context, const struct iop_name *fs, const struct iop_buffer *message);
    void *context;
    struct iop_envelope envelope;
    uint64_t *sequence; /* the last number given, which several batchers may share */
    struct iop_batch batch;
    struct iop_buffer message;
};

/* Progress and an end are the last record of their message, so they send it. */
void iop_batcher_add(struct iop_batcher *batcher, const struct iop_record *record);

/* Sends what has been gathered, if anything. */
void iop_batcher_flush(struct iop_batcher *batcher);

void iop_batcher_free(struct iop_batcher *batcher);

#endif
