/* Finds what a mistyped word was meant to be. */
#ifndef IOP_RUNTIME_UTIL_NEAREST_H
#define IOP_RUNTIME_UTIL_NEAREST_H

#include <stddef.h>

/* Set `word`, leave the rest zero, and offer each valid word. `best` is NULL until then. */
struct iop_nearest {
    const char *word, *best;
    size_t distance;
};

void iop_nearest_offer(struct iop_nearest *nearest, const char *candidate);

#endif
