/* Finds the valid word that is nearest to a mistyped one, so that an error can suggest it. */
#ifndef IOP_RUNTIME_BASE_DID_YOU_MEAN_H
#define IOP_RUNTIME_BASE_DID_YOU_MEAN_H

#include <stdbool.h>
#include <stddef.h>

/* Set `word`, leave the rest zero, and offer each valid word. `best` is NULL until then. */
struct iop_suggestion {
    const char *word, *best;
    size_t distance;
};

void iop_suggestion_offer(struct iop_suggestion *nearest, const char *candidate);

/* Whether `best` is so like the word that it was probably meant. */
bool iop_suggestion_is_near(const struct iop_suggestion *nearest);

#endif
