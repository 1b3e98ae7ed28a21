/* Makes whole patterns of the loops and single requests that the finder gives. It joins those
 * that go on where the last one ended, or at the same stride, whatever their sizes. What is left,
 * and what chance would explain, it gathers into random runs. */
#ifndef IOP_PROCESSORS_SIGNATURE_PATTERN_JOINER_H
#define IOP_PROCESSORS_SIGNATURE_PATTERN_JOINER_H

#include "processors/signature/request_run.h"

/* The taker gets the piece's nodes. */
struct iop_pattern_taker {
    void (*take)(void *context, struct iop_piece *piece);
    void *context;
};

/* Starts out zeroed. A piece without requests is none. */
struct iop_joiner {
    struct iop_piece random, chain;
    struct iop_piece second; /* a single request after a single one; a third may make a stride */
    bool has_given;
};

/* Takes the piece's nodes. */
void iop_joiner_add(struct iop_joiner *joiner, const struct iop_piece *piece,
                    const struct iop_pattern_taker *out);
void iop_joiner_finish(struct iop_joiner *joiner, const struct iop_pattern_taker *out);
void iop_joiner_persist(struct iop_joiner *joiner, struct iop_state *state);
void iop_joiner_free(struct iop_joiner *joiner);

#endif
