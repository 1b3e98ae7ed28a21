#include "processors/signature/loops.h"

enum { MOST_NODES = 256 };

static uint64_t move_of(const struct iop_item *item, size_t width) {
    return item[width].request.offset - item->request.offset;
}

bool iop_repeats_thrice(const struct iop_item *items, size_t width) {
    for (const struct iop_item *item = items; item < items + width; item++)
        if (move_of(item, width) != move_of(item + width, width) ||
            !iop_items_alike(item, item + width) || !iop_items_alike(item, item + 2 * width))
            return false;
    return true;
}

bool iop_repeats_twice(const struct iop_item *items, size_t width) {
    for (size_t i = width; i-- > 0;)
        if (move_of(items + i, width) != move_of(items, width) ||
            !iop_items_alike(items + i, items + i + width))
            return false;
    return true;
}

static size_t count_nodes(const struct iop_item *item) {
    return item->loop ? item->loop->count : 1;
}

struct iop_loop *iop_loop_open(const struct iop_item *items, size_t width) {
    size_t count = 1;
    for (size_t i = 0; i < width; i++)
        count += count_nodes(&items[i]);
    if (count > MOST_NODES)
        return NULL;
    struct iop_loop *loop = iop_alloc(sizeof *loop);
    struct iop_node *node = iop_alloc(count * sizeof *node);
    loop->width = (uint32_t)width;
    loop->piece =
        (struct iop_piece){ .offset = items->request.offset, .nodes = node, .count = count };
    node++->span = count - 1;
    for (const struct iop_item *item = items; item < items + width; node += count_nodes(item++)) {
        if (item->loop)
            memcpy(node, item->loop->nodes, item->loop->count * sizeof *node);
        else
            node->amount = item->request.size;
        node->offset = item->request.offset - items->request.offset;
        node->stride = move_of(item, width);
    }
    return loop;
}

static bool has_same_inside(const struct iop_node *a, const struct iop_node *b) {
    return a->span == b->span && a->amount == b->amount &&
           memcmp(a + 1, b + 1, a->span * sizeof *a) == 0;
}

static bool is_next_turn(const struct iop_piece *loop, const struct iop_item *item) {
    IOP_EACH_NODE (node, loop->nodes + 1, loop->nodes + loop->count) {
        if (item->request.offset !=
            loop->offset + node->offset + loop->nodes->amount * node->stride)
            return false;
        if (item->loop ? !has_same_inside(node, item->loop->nodes)
                       : node->span || node->amount != item->request.size)
            return false;
        item++;
    }
    return true;
}

static void add_item(struct iop_piece *loop, struct iop_item *item) {
    struct iop_piece next = item->loop ? *item->loop : iop_piece_of(&item->request);
    if (loop->requests > 0) {
        iop_piece_add(loop, &next);
    } else {
        next.nodes = loop->nodes;
        next.count = loop->count;
        *loop = next;
    }
    iop_item_free(item);
}

bool iop_loop_extend(struct iop_loop *loop, struct iop_item *items) {
    struct iop_piece *piece = &loop->piece;
    if (!is_next_turn(piece, items))
        return false;
    bool is_first = piece->nodes->amount++ == 0;
    if (!is_first && !items->request.same_call)
        iop_gaps_add(&piece->gaps, items->request.start - loop->turn_start);
    loop->turn_start = items->request.start;
    for (size_t i = 0; i < loop->width; i++)
        add_item(piece, &items[i]);
    if (is_first) {
        loop->first_turn = *piece;
        loop->first_turn.nodes = NULL;
        loop->first_turn.count = 0;
        piece->gaps = (struct iop_gaps){ 0 };
    }
    return true;
}

static bool is_same_again(const struct iop_node *body, size_t half) {
    IOP_EACH_NODE (node, body, body + half) {
        const struct iop_node *other = node + half;
        if (node + node->span >= body + half || !has_same_inside(node, other) ||
            node->stride != body->stride || other->stride != body->stride ||
            other->offset - node->offset != body[half].offset)
            return false;
    }
    return true;
}

/* Two of anything show no stride until the loop around them is found, so inner loops of two turns
 * are made only now. Each takes the place of the second half of the turn. */
static void fold_pairs(struct iop_piece *piece) {
    for (struct iop_node *loop = piece->nodes;; loop++) {
        struct iop_node *body = loop + 1;
        size_t half = loop->span / 2;
        if (loop->span % 2 || !is_same_again(body, half))
            return;
        struct iop_node pair = { 0, body->stride, 2, half };
        uint64_t stride = body[half].offset;
        for (size_t i = 0; i < half; i += body[i].span + 1)
            body[i].stride = stride;
        memmove(body + 1, body, half * sizeof *body);
        *body = pair;
        for (struct iop_node *outer = piece->nodes; outer <= loop; outer++)
            outer->span -= half - 1;
        piece->count -= half - 1;
    }
}

static bool stays_in_place(const struct iop_piece *piece) {
    IOP_EACH_NODE (node, piece->nodes + 1, piece->nodes + piece->count)
        if (node->stride != 0)
            return false;
    return true;
}

static enum iop_spatial pattern_of(const struct iop_piece *piece) {
    return piece->is_dense ? IOP_CONTIGUOUS : piece->is_even ? IOP_STRIDED : IOP_NESTED;
}

/* What is done again and again has the pattern of one turn. */
static void name_repetition(struct iop_piece *piece, const struct iop_loop *loop) {
    const struct iop_piece *turn = &loop->first_turn;
    bool has_loops = piece->count > 1 + loop->width || piece->nodes[1].span > 0;
    piece->repetitions = piece->nodes->amount;
    piece->pattern = loop->width == 1 ? turn->pattern : pattern_of(turn);
    if (!has_loops && !turn->is_dense && (!turn->is_even || turn->requests == 2))
        piece->pattern = IOP_RANDOM;
    piece->step = turn->step;
    piece->is_even = false;
    if (turn->gaps.count > piece->gaps.count)
        piece->gaps = turn->gaps;
}

struct iop_item iop_loop_close(struct iop_loop *loop) {
    struct iop_piece *piece = iop_alloc(sizeof *piece);
    *piece = loop->piece;
    fold_pairs(piece);
    piece->longest = piece->requests;
    piece->pattern = pattern_of(piece);
    if (stays_in_place(piece))
        name_repetition(piece, loop);
    free(loop);
    return (struct iop_item){ { piece->offset, iop_piece_shape(piece), piece->start, piece->end,
                                piece->routine, piece->same_call },
                              piece };
}

void iop_item_free(struct iop_item *item) {
    if (!item->loop)
        return;
    free(item->loop->nodes);
    free(item->loop);
    item->loop = NULL;
}
