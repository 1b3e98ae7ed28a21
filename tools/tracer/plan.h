/* A plan says what to read ahead. `iopulse trace` hands it to the library of its own build as a
 * head, the patterns by path and first offset, their terms, and their paths. */
#ifndef IOP_TOOLS_TRACER_PLAN_H
#define IOP_TOOLS_TRACER_PLAN_H

#include "tools/tracer/recorder.h"

struct iop_prefetch_head {
    uint64_t size;   /* of the whole plan */
    uint64_t window; /* the most bytes to be ahead by */
    uint64_t pattern_count, term_count;
};

struct iop_prefetch_pattern {
    uint64_t path; /* its place among the paths, which patterns of one file have in common */
    uint64_t first_offset;
    uint64_t term; /* a loop of one turn around all the others */
};

/* A request, or a loop over the terms inside it, which come next. */
struct iop_prefetch_term {
    uint64_t inside;             /* how many terms, at all depths; 0 for a request */
    uint64_t requests, turn;     /* how many in all, and in one turn */
    uint64_t stride;             /* with each turn of the loop around it; modulo 2^64 */
    struct iop_byte_range first; /* of a request */
};

/* `number` is below the loop's `requests`. */
static inline struct iop_byte_range iop_prefetch_request(const struct iop_prefetch_term *term,
                                                         uint64_t number) {
    uint64_t shift = 0;
    while (term->inside > 0) {
        uint64_t turn = number / term->turn;
        number %= term->turn;
        for (term++; number >= term->requests; term += 1 + term->inside)
            number -= term->requests;
        shift += turn * term->stride;
    }
    return (struct iop_byte_range){ term->first.offset + shift, term->first.size };
}

#endif
