/* Amounts are counters that have been divided among intervals. Every interval has a set for every
 * active job, so a set holds only the counters that are there, side by side in the order of their
 * numbers. Two sets of the same counters then add up as plain vectors. */
#ifndef IOP_PROCESSORS_LOAD_AMOUNTS_H
#define IOP_PROCESSORS_LOAD_AMOUNTS_H

#include "runtime/plugin/contract.h"
#include "schemas/records/flows.h"

/* A set has room for whole blocks of values, aligned as pairs, and those left over are zero. */
typedef double iop_amount_pair __attribute__((vector_size(16), may_alias));
enum { IOP_AMOUNT_BLOCK = 8, IOP_MOST_AMOUNTS = 64 };

/* Starts out zeroed. */
struct iop_amounts {
    uint64_t present;
    double *value;
    uint32_t room;   /* in values */
    bool owns_value; /* or else they lie in a tally's block */
    bool estimate;   /* some of it may be somebody else's */
};

/* A sample's counters, made ready once for all the sets that get a part of them. */
struct iop_addend {
    const struct iop_counters *counters;
    uint64_t nonzero;
    struct iop_amounts amounts; /* has no values if all are zero */
    _Alignas(iop_amount_pair) double value[IOP_MOST_AMOUNTS + IOP_AMOUNT_BLOCK];
};

static inline uint32_t iop_amounts_room(size_t count) {
    return (uint32_t)(count + IOP_AMOUNT_BLOCK - 1) / IOP_AMOUNT_BLOCK * IOP_AMOUNT_BLOCK;
}

static inline void iop_addend_of(const struct iop_counters *counters, uint64_t nonzero,
                                 struct iop_addend *addend) {
    size_t count = 0;
    IOP_EACH_BIT (i, nonzero ? counters->present : 0)
        addend->value[count++] = (double)(int64_t)counters->value[i];
    memset(addend->value + count, 0, sizeof(double[IOP_AMOUNT_BLOCK]));
    addend->counters = counters;
    addend->nonzero = nonzero;
    addend->amounts =
        (struct iop_amounts){ counters->present, addend->value, .room = iop_amounts_room(count) };
}

/* Both have the same counters. */
static inline void iop_amounts_add_alike(struct iop_amounts *sum, const struct iop_amounts *more,
                                         double fraction) {
    iop_amount_pair *to = (iop_amount_pair *)sum->value;
    const iop_amount_pair *from = (const iop_amount_pair *)more->value;
    for (uint32_t left = more->room; left > 0; left -= IOP_AMOUNT_BLOCK) {
#pragma GCC unroll 4
        for (size_t i = 0; i < IOP_AMOUNT_BLOCK / 2; i++)
            *to++ += *from++ * fraction;
    }
}

void iop_amounts_add_unlike(struct iop_amounts *sum, const struct iop_addend *addend,
                            double fraction);

static inline void iop_amounts_add(struct iop_amounts *sum, const struct iop_addend *addend,
                                   double fraction) {
    if (sum->present == addend->amounts.present)
        iop_amounts_add_alike(sum, &addend->amounts, fraction);
    else
        iop_amounts_add_unlike(sum, addend, fraction);
}

void iop_amounts_merge_unlike(struct iop_amounts *sum, const struct iop_amounts *more);

static inline void iop_amounts_merge(struct iop_amounts *sum, const struct iop_amounts *more) {
    sum->estimate |= more->estimate;
    if (sum->present == more->present)
        iop_amounts_add_alike(sum, more, 1);
    else
        iop_amounts_merge_unlike(sum, more);
}

/* Those of `counters` that it lacks are zero, and all others are unknown. */
struct iop_rates iop_amounts_rates(const struct iop_amounts *amounts, uint64_t counters,
                                   double seconds);
struct iop_latency iop_amounts_latency(const struct iop_amounts *amounts);

void iop_amounts_persist(struct iop_amounts *amounts, struct iop_state *state);

static inline void iop_amounts_free(struct iop_amounts *amounts) {
    if (amounts->owns_value)
        free(amounts->value);
}

#endif
