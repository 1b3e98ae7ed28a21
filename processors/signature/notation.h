/* A piece as a record, and in the notation of Yin et al. */
#ifndef IOP_PROCESSORS_SIGNATURE_NOTATION_H
#define IOP_PROCESSORS_SIGNATURE_NOTATION_H

#include "processors/signature/trace.h"

struct iop_spelled {
    struct iop_signature signature; /* its scope, number and owners are left to fill in */
    struct iop_buffer trace_text, pattern_text;
    IOP_VECTOR(struct iop_term) terms;
};

void iop_spell(struct iop_spelled *spelled, const struct iop_trace *trace,
               const struct iop_file *file, enum iop_direction direction,
               const struct iop_piece *piece);
void iop_spelled_free(struct iop_spelled *spelled);

/* That of the outermost loop that moves, or 0 if the piece has none that is all its own. */
uint64_t iop_piece_stride(const struct iop_piece *piece);

#endif
