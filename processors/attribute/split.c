#include "processors/attribute/split.h"

#include "runtime/base/memory.h"

__extension__ typedef unsigned __int128 wide_count;

const char *const iop_strategies[] = { "weighted", "linear", "simple", "discard", "double", NULL };

/* Each run's share is its weight over the whole. */
static iop_time weight_of(enum iop_strategy strategy, const struct iop_sample *sample,
                          const struct iop_share *share, size_t count) {
    switch (strategy) {
    case IOP_SIMPLE:
        return share->end == sample->t1;
    case IOP_DISCARD:
        return count == 1;
    case IOP_DOUBLE:
        return 1;
    default:
        return share->end - share->begin;
    }
}

static iop_time whole_of(enum iop_strategy strategy, const struct iop_sample *sample,
                         iop_time weights) {
    if (strategy == IOP_DOUBLE || weights == 0)
        return 1;
    return strategy == IOP_LINEAR ? IOP_MAX(weights, sample->t1 - sample->t0) : weights;
}

/* The part of each counter between two running sums of weights. Rounding the running sums, rather
 * than the parts, keeps every part within 1 and makes them add up exactly. */
static const struct iop_counters *part_between(const struct iop_counters *counters, iop_time from,
                                               iop_time to, iop_time whole,
                                               struct iop_counters *part) {
    if (to - from == whole)
        return counters;
    part->present = counters->present;
    IOP_EACH_BIT (i, counters->present) {
        wide_count value = counters->value[i], half = (uint64_t)whole / 2;
        part->value[i] = (uint64_t)((value * (uint64_t)to + half) / (uint64_t)whole -
                                    (value * (uint64_t)from + half) / (uint64_t)whole);
    }
    return part;
}

const struct iop_counters *iop_split(enum iop_strategy strategy, const struct iop_sample *sample,
                                     struct iop_share *shares, size_t count,
                                     struct iop_counters *parts) {
    iop_time weights = 0, given = 0;
    for (size_t i = 0; i < count; i++)
        weights += weight_of(strategy, sample, &shares[i], count);
    iop_time whole = whole_of(strategy, sample, weights);
    bool by_time = strategy == IOP_WEIGHTED || strategy == IOP_LINEAR;

    for (size_t i = 0; i < count; i++) {
        struct iop_share *share = &shares[i];
        iop_time weight = weight_of(strategy, sample, share, count);
        iop_time from = strategy == IOP_DOUBLE ? 0 : given;
        given = from + weight;
        share->fraction = (double)weight / (double)whole;
        share->divisor = by_time ? whole : weight * whole * (share->end - share->begin);
        share->counters = part_between(&sample->counters, from, given, whole, &parts[i]);
    }
    return given == whole ? NULL
                          : part_between(&sample->counters, given, whole, whole, &parts[count]);
}
