/* Joins the patterns that the processes of a job have in one file into global ones, such as the
 * interleaved blocks of all ranks. */
#ifndef IOP_PROCESSORS_SIGNATURE_GLOBAL_PATTERNS_H
#define IOP_PROCESSORS_SIGNATURE_GLOBAL_PATTERNS_H

#include "processors/signature/trace.h"

struct iop_global_taker {
    void (*take)(void *context, const struct iop_piece *piece, const struct iop_local *members,
                 size_t count);
    void *context;
};

/* Each of the locals, whose order changes, is a member of exactly one global pattern. */
void iop_combine(struct iop_locals *locals, const struct iop_global_taker *out);

#endif
