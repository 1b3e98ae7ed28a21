#include "processors/profile/extremes.h"

#include "runtime/base/memory.h"

#include <math.h>

/* A binary tree in an array, with its root at 1. It holds only the rates above zero, so it need
 * not know how many nodes there are. */
struct iop_rate_range {
    double least, highest;
};

static const struct iop_rate_range empty = { INFINITY, 0 };

static struct iop_rate_range join(struct iop_rate_range a, struct iop_rate_range b) {
    return (struct iop_rate_range){ IOP_MIN(a.least, b.least), IOP_MAX(a.highest, b.highest) };
}

static void grow(struct iop_extremes *extremes, size_t node) {
    size_t leaves = 1;
    while (leaves <= node)
        leaves *= 2;
    struct iop_rate_range *tree = iop_alloc(2 * leaves * sizeof *tree);
    for (size_t i = 0; i < leaves; i++)
        tree[leaves + i] = i < extremes->leaves ? extremes->tree[extremes->leaves + i] : empty;
    for (size_t i = leaves - 1; i > 0; i--)
        tree[i] = join(tree[2 * i], tree[2 * i + 1]);
    free(extremes->tree);
    extremes->tree = tree;
    extremes->leaves = leaves;
}

void iop_extremes_set(struct iop_extremes *extremes, size_t node, double rate) {
    if (node >= extremes->leaves)
        grow(extremes, node);
    struct iop_rate_range *tree = extremes->tree;
    size_t at = extremes->leaves + node;
    extremes->nonzero += (size_t)(rate > 0) - (size_t)(tree[at].highest > 0);
    tree[at] = rate > 0 ? (struct iop_rate_range){ rate, rate } : empty;
    for (; at > 1; at /= 2) {
        struct iop_rate_range joined = join(tree[at], tree[at ^ 1]), *parent = &tree[at / 2];
        if (joined.least == parent->least && joined.highest == parent->highest)
            break;
        *parent = joined;
    }
}

double iop_extremes_least(const struct iop_extremes *extremes) {
    return extremes->nonzero > 0 ? extremes->tree[1].least : 0;
}

double iop_extremes_highest(const struct iop_extremes *extremes) {
    return extremes->nonzero > 0 ? extremes->tree[1].highest : 0;
}

void iop_extremes_free(struct iop_extremes *extremes) {
    free(extremes->tree);
}
