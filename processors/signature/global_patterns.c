#include "processors/signature/global_patterns.h"

#include "processors/signature/trace.h"

/* The one pattern that like patterns make when they lie at regular distances. */

/* Each at least doubles the requests. */
enum { MOST_DIMENSIONS = 64 };

struct pattern_dimension {
    uint64_t stride, count;
};

struct lattice {
    struct pattern_dimension item[MOST_DIMENSIONS];
    size_t count;
    uint64_t size;
};

static bool add_dimension(struct lattice *lattice, uint64_t stride, uint64_t count) {
    if (lattice->count == MOST_DIMENSIONS)
        return false;
    lattice->item[lattice->count++] = (struct pattern_dimension){ iop_distance(stride), count };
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
    return IOP_COMPARE(((const struct pattern_dimension *)a)->stride,
                       ((const struct pattern_dimension *)b)->stride);
}

/* A loop that goes on just where the one inside it ends is no dimension of its own. */
static void simplify(struct lattice *lattice) {
    size_t kept = 0;
    IOP_SORT(*lattice, compare_strides);
    for (size_t i = 0; i < lattice->count; i++) {
        struct pattern_dimension next = lattice->item[i],
                                 *inner = &lattice->item[kept ? kept - 1 : 0];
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
        const struct pattern_dimension *loop =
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

/* The members are in order of `low`, and `sum` has their sums. If they make one pattern, gives
 * that to `sum`, in order of offset, and returns true. */
static bool lattice_of(const struct iop_local *members, size_t count, struct iop_piece *sum) {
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

struct combining {
    const struct iop_global_taker *out;
    struct iop_locals left[IOP_SPATIALS]; /* those that make no pattern with others */
};

static bool is_random(const struct iop_local *local) {
    return local->piece.pattern == IOP_RANDOM;
}

static int compare_places(const void *a, const void *b) {
    const struct iop_local *x = a, *y = b;
    if (is_random(x) != is_random(y))
        return IOP_COMPARE(is_random(x), is_random(y));
    if (x->piece.low != y->piece.low)
        return IOP_COMPARE(x->piece.low, y->piece.low);
    return x->piece.start != y->piece.start ? IOP_COMPARE(x->piece.start, y->piece.start)
                                            : IOP_COMPARE(x->piece.tiling, y->piece.tiling);
}

static bool are_alike(const struct iop_local *a, const struct iop_local *b) {
    return a->piece.bytes == b->piece.bytes &&
           iop_piece_shape(&a->piece) == iop_piece_shape(&b->piece);
}

static int compare_shapes(const void *a, const void *b) {
    const struct iop_local *x = a, *y = b;
    uint64_t first = iop_piece_shape(&x->piece), second = iop_piece_shape(&y->piece);
    return first != second ? IOP_COMPARE(first, second) : compare_places(a, b);
}

static bool has_several_owners(const struct iop_local *members, size_t count) {
    for (size_t i = 1; i < count; i++)
        if (members[i].owner != members->owner)
            return true;
    return false;
}

static struct iop_piece sum_of(const struct iop_local *members, size_t count) {
    struct iop_piece sum = members->piece;
    for (const struct iop_local *next = members + 1; next < members + count; next++) {
        iop_piece_add(&sum, &next->piece);
        sum.gaps.count += next->piece.gaps.count;
        sum.gaps.sum += next->piece.gaps.sum;
        sum.gaps.squares += next->piece.gaps.squares;
    }
    sum.offset = sum.low;
    sum.repetitions = 1;
    sum.is_even = false;
    sum.nodes = NULL;
    sum.count = 0;
    return sum;
}

/* A shuffle may touch every block once, and is random all the same. */
static bool are_orderly(const struct iop_local *members, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (is_random(&members[i]) && !members[i].piece.is_ascending)
            return false;
    return true;
}

/* Gives the one pattern that several threads make together, or returns false. */
static bool give_joint(const struct combining *combining, const struct iop_local *members,
                       size_t count) {
    if (!has_several_owners(members, count))
        return false;
    struct iop_piece sum = sum_of(members, count);
    bool tiles = are_orderly(members, count) && iop_piece_tiles(&sum);
    bool is_lattice = (tiles || sum.requests > 2) && lattice_of(members, count, &sum);
    if (tiles && (!is_lattice || sum.pattern != IOP_CONTIGUOUS)) {
        iop_piece_drop_nodes(&sum);
        sum.pattern = IOP_CONTIGUOUS;
        sum.repetitions = sum.bytes / (sum.high - sum.low);
    }
    if (tiles || is_lattice)
        combining->out->take(combining->out->context, &sum, members, count);
    free(sum.nodes);
    return tiles || is_lattice;
}

static void give_each(const struct combining *combining, const struct iop_local *members,
                      size_t count) {
    for (size_t i = 0; i < count; i++)
        combining->out->take(combining->out->context, &members[i].piece, &members[i], 1);
}

static void give_by_shape(struct combining *combining, struct iop_local *members, size_t count) {
    qsort(members, count, sizeof *members, compare_shapes);
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (end++; end < count && are_alike(&members[first], &members[end]);)
            end++;
        if (!give_joint(combining, members + first, end - first))
            for (size_t i = first; i < end; i++)
                *IOP_PUSH(combining->left[members[i].piece.pattern]) = members[i];
    }
}

/* Those that are woven into each other, or are other threads' parts of the same whole. */
static size_t count_cluster(const struct iop_local *members, size_t count) {
    uint64_t high = members->piece.high;
    size_t end = 1;
    for (; end < count; high = IOP_MAX(high, members[end].piece.high), end++) {
        const struct iop_local *next = &members[end], *last = next - 1;
        bool abuts = next->piece.low == high && next->piece.usual == last->piece.usual;
        if (next->piece.low >= high &&
            (next->owner == last->owner || !(abuts || are_alike(last, next))))
            break;
    }
    return end;
}

static void give_left(const struct combining *combining, const struct iop_locals *left) {
    if (left->count < 2) {
        give_each(combining, left->item, left->count);
        return;
    }
    struct iop_piece sum = sum_of(left->item, left->count);
    sum.is_even = sum.pattern == IOP_STRIDED;
    sum.step = left->item->piece.step;
    IOP_EACH (member, *left)
        sum.is_even &= member->piece.step == sum.step;
    combining->out->take(combining->out->context, &sum, left->item, left->count);
}

void iop_combine(struct iop_locals *locals, const struct iop_global_taker *out) {
    struct combining combining = { .out = out };
    struct iop_local *all = locals->item;
    size_t regular = 0;
    IOP_SORT(*locals, compare_places);
    while (regular < locals->count && !is_random(&all[regular]))
        regular++;
    size_t random = locals->count - regular;
    /* Uneven parts look random to each rank, and may still fit together. */
    if (locals->count == 0 ||
        (has_several_owners(all + regular, random) && give_joint(&combining, all, locals->count)))
        return;
    for (size_t first = 0, count = 0; first < regular; first += count) {
        count = count_cluster(all + first, regular - first);
        if (!has_several_owners(all + first, count))
            give_each(&combining, all + first, count);
        else if (!give_joint(&combining, all + first, count))
            give_by_shape(&combining, all + first, count);
    }
    if (random > 0 && !give_joint(&combining, all + regular, random))
        give_by_shape(&combining, all + regular, random);
    for (size_t i = 0; i < IOP_SPATIALS; i++) {
        give_left(&combining, &combining.left[i]);
        free(combining.left[i].item);
    }
}
