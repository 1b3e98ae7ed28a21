/* Tells whether successive requests, or loops of them, repeat at a regular stride, and folds those
 * that do into a loop. This is the step that the pattern finder takes at each level. */
#ifndef IOP_PROCESSORS_SIGNATURE_LOOPS_H
#define IOP_PROCESSORS_SIGNATURE_LOOPS_H

#include "processors/signature/request_run.h"

/* The most items in one turn of a loop. */
enum { IOP_WIDEST_TURN = 8 };

/* A request, or a finished loop. Of that, `request` has the offset, and the shape for a size. */
struct iop_item {
    struct iop_request request;
    struct iop_piece *loop; /* owned */
};

struct iop_loop {
    struct iop_piece piece;
    iop_time turn_start;
    struct iop_piece first_turn; /* its sums alone */
    uint32_t width;              /* items in a turn */
};

static inline bool iop_items_alike(const struct iop_item *a, const struct iop_item *b) {
    if (a->request.size != b->request.size || !a->loop != !b->loop)
        return false;
    return !a->loop ||
           (a->loop->count == b->loop->count &&
            !memcmp(a->loop->nodes, b->loop->nodes, a->loop->count * sizeof(struct iop_node)));
}

/* Three turns, in which each item may have a stride of its own. */
bool iop_repeats_thrice(const struct iop_item *items, size_t width);

/* Two turns, in which all items move alike. */
bool iop_repeats_twice(const struct iop_item *items, size_t width);

/* Makes a loop of no turns yet from the first two, or returns NULL if it would be too large. */
struct iop_loop *iop_loop_open(const struct iop_item *items, size_t width);

/* If the items are its next turn, takes them and returns true. */
bool iop_loop_extend(struct iop_loop *loop, struct iop_item *items);

/* Frees the loop. */
struct iop_item iop_loop_close(struct iop_loop *loop);

void iop_item_free(struct iop_item *item);

#endif
