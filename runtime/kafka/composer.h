/* Gathers one reporter's records into numbered input messages of bounded size. */
#ifndef IOP_RUNTIME_KAFKA_COMPOSER_H
#define IOP_RUNTIME_KAFKA_COMPOSER_H

#include "schemas/input_message.h"

/* Set `send`, `context` and the envelope, and leave the rest zero. */
struct iop_composer {
    /* `fs` is NULL for a message that every partition needs. */
    void (*send)(void *context, const struct iop_name *fs, const struct iop_buffer *message);
    void *context;
    struct iop_envelope envelope;
    uint64_t *sequence; /* the last number given, which several composers may share */
    struct iop_batch batch;
    struct iop_buffer message;
};

/* Progress and an end are the last record of their message, so they send it. */
void iop_composer_add(struct iop_composer *composer, const struct iop_record *record);

/* Sends what has been gathered, if anything. */
void iop_composer_flush(struct iop_composer *composer);

void iop_composer_free(struct iop_composer *composer);

#endif
