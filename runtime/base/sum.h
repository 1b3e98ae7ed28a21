/* Keeps a running sum with its rounding errors, so that adding and later removing a large term
 * leaves the small ones intact, whatever the order. */
#ifndef IOP_RUNTIME_BASE_SUM_H
#define IOP_RUNTIME_BASE_SUM_H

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

/* The sum of the rates that are in effect: exactly zero when there are none. */
struct iop_rate_sum {
    struct iop_sum sum;
    long terms;
};

/* `sign` is 1 to add a rate, and -1 to take the same rate away again. */
static inline void iop_rate_sum_change(struct iop_rate_sum *rates, double rate, int sign) {
    if (rate == 0)
        return;
    rates->terms += sign;
    if (rates->terms == 0)
        rates->sum = (struct iop_sum){ 0, 0 };
    else
        iop_sum_add(&rates->sum, sign * rate);
}

#endif
