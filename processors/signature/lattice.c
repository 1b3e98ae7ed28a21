#include "processors/signature/lattice.h"

/* Each at least doubles the requests. */
enum { MOST_DIMENSIONS = 64 };

struct dimension {
    uint64_t stride, count;
};

struct lattice {
    struct dimension item[MOST_DIMENSIONS];
    size_t count;
    uint64_t size;
};

static bool add_dimension(struct lattice *lattice, uint64_t stride, uint64_t count) {
    if (lattice->count == MOST_DIMENSIONS)
        return false;
    lattice->item[lattice->count++] = (struct dimension){ iop_distance(stride), count };
    return true;
}

/* Fails unless the piece is one request in loops. */
static bool add_loops(struct lattice *lattice, const struct iop_piece *piece) {
    struct iop_node spare;
    const struct iop_node *node = NULL;
    size_t count = iop_piece_nodes(piece, &spare, &node);
    for (; count > 1; count--, node++)
        if (node->span != count - 1 || !add_dimension(lattice, node[1].stride, node->amount))
            return false;
    lattice->size = count ? node->amount : 0;
    return lattice->size > 0;
}

static bool add_places(struct lattice *lattice, const struct iop_local *members, size_t count) {
    for (size_t every = 1, run = 1; every < count; every *= run) {
        uint64_t stride = members[every].piece.low - members->piece.low;
        for (run = 2; run * every < count &&
                      members[run * every].piece.low - members->piece.low == run * stride;)
            run++;
        if (count % (run * every) != 0 || !add_dimension(lattice, stride, run))
            return false;
        for (size_t i = every; i < count; i += every)
            if (i % (run * every) && members[i].piece.low - members[i - every].piece.low != stride)
                return false;
    }
    return true;
}

static int compare_strides(const void *a, const void *b) {
    return IOP_COMPARE(((const struct dimension *)a)->stride,
                       ((const struct dimension *)b)->stride);
}

/* A loop that goes on just where the one inside it ends is no dimension of its own. */
static void simplify(struct lattice *lattice) {
    size_t kept = 0;
    IOP_SORT(*lattice, compare_strides);
    for (size_t i = 0; i < lattice->count; i++) {
        struct dimension next = lattice->item[i], *inner = &lattice->item[kept ? kept - 1 : 0];
        if (kept > 0 && next.stride == inner->stride * inner->count)
            inner->count *= next.count;
        else
            lattice->item[kept++] = next;
    }
    lattice->count = kept;
}

static void give_nodes(const struct lattice *lattice, struct iop_piece *sum) {
    size_t repeats = lattice->item->stride == 0, moving = lattice->count - repeats;
    struct iop_node *node = sum->nodes = iop_alloc((lattice->count + 1) * sizeof *node);
    sum->count = lattice->count + 1;
    for (size_t i = 0; i < lattice->count; i++, node++) {
        const struct dimension *loop =
            &lattice->item[i < repeats ? 0 : lattice->count - 1 - i + repeats];
        node->amount = loop->count;
        node->span = lattice->count - i;
        node[1].stride = loop->stride;
    }
    node->amount = lattice->size;
    sum->repetitions = repeats ? lattice->item->count : 1;
    sum->step = node->stride;
    sum->is_even = moving == 1;
    sum->pattern = moving > 1                                  ? IOP_NESTED
                   : moving == 1 && sum->step != lattice->size ? IOP_STRIDED
                                                               : IOP_CONTIGUOUS;
}

bool iop_lattice_of(const struct iop_local *members, size_t count, struct iop_piece *sum) {
    struct lattice lattice = { .count = 0 };
    const struct iop_piece *first = &members->piece;
    for (size_t i = 1; i < count; i++) {
        const struct iop_piece *other = &members[i].piece;
        if (other->bytes != first->bytes || other->count != first->count ||
            other->requests != first->requests ||
            (first->count &&
             memcmp(other->nodes, first->nodes, first->count * sizeof *first->nodes) != 0))
            return false;
    }
    if (count < 2 || !add_loops(&lattice, first) || !add_places(&lattice, members, count))
        return false;
    simplify(&lattice);
    give_nodes(&lattice, sum);
    return true;
}
