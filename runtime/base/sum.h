/* Keeps a running sum with its rounding errors, so that adding and later removing a large term
 * leaves the small ones intact, whatever the order. */
#ifndef IOP_RUNTIME_BASE_SUM_H
#define IOP_RUNTIME_BASE_SUM_H

#include <stdint.h>

struct iop_sum {
    double high, low;
};

static inline void iop_sum_add(struct iop_sum *sum, double term) {
    double high = sum->high + term, taken = high - sum->high;
    sum->low += (sum->high - (high - taken)) + (term - taken);
    sum->high = high;
}

static inline double iop_sum_value(struct iop_sum sum) {
    return sum.high + sum.low;
}

static inline double iop_sum_since(struct iop_sum now, struct iop_sum before) {
    return (now.high - before.high) + (now.low - before.low);
}

/* Two numbers that are computed with one instruction, such as the rates of reading and of writing.
 * A comparison of two pairs gives a mask. */
typedef double iop_pair __attribute__((vector_size(16), may_alias));
typedef int64_t iop_pair_mask __attribute__((vector_size(16)));

static inline iop_pair iop_pair_where(iop_pair_mask mask, iop_pair pair) {
    return (iop_pair)((iop_pair_mask)pair & mask);
}

/* Two sums of the rates that are in effect. Each is exactly zero when it has no terms. */
struct iop_rate_sums {
    iop_pair high, low, terms;
};

static inline void iop_rate_sums_add(struct iop_rate_sums *sums, iop_pair term) {
    iop_pair high = sums->high + term, taken = high - sums->high;
    sums->low += (sums->high - (high - taken)) + (term - taken);
    sums->high = high;
}

/* Takes out rates that were put in before, and puts in others. Returns the sums. */
static inline iop_pair iop_rate_sums_replace(struct iop_rate_sums *sums, iop_pair less,
                                             iop_pair more) {
    const iop_pair one = { 1, 1 };
    struct iop_rate_sums next = *sums;
    iop_rate_sums_add(&next, -less);
    iop_rate_sums_add(&next, more);
    next.terms += iop_pair_where(more != 0, one) - iop_pair_where(less != 0, one);
    next.high = iop_pair_where(next.terms != 0, next.high);
    next.low = iop_pair_where(next.terms != 0, next.low);
    *sums = next;
    return next.high + next.low;
}

#endif
