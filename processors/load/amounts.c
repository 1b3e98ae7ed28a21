#include "processors/load/amounts.h"

#include <math.h>

/* The values at their counters' numbers. */
struct spread_amounts {
    uint64_t present;
    double value[IOP_MOST_AMOUNTS];
};

static void spread(const struct iop_amounts *amounts, struct spread_amounts *out) {
    const double *value = amounts->value;
    *out = (struct spread_amounts){ .present = amounts->present };
    IOP_EACH_BIT (i, amounts->present)
        out->value[i] = *value++;
}

static double *place_of(const struct iop_amounts *amounts, uint64_t counter) {
    return amounts->value + iop_bit_count(amounts->present & (IOP_BIT(counter) - 1));
}

/* Adds those of the counters that it lacks, as zeros. */
static void widen(struct iop_amounts *amounts, uint64_t counters) {
    if (!(counters & ~amounts->present))
        return;
    struct iop_amounts narrow = *amounts;
    const double *value = narrow.value;
    amounts->present |= counters;
    amounts->room = iop_amounts_room(iop_bit_count(amounts->present));
    amounts->value = iop_alloc(amounts->room * sizeof *amounts->value);
    amounts->owns_value = true;
    IOP_EACH_BIT (i, narrow.present)
        *place_of(amounts, i) = *value++;
    iop_amounts_free(&narrow);
}

void iop_amounts_add_unlike(struct iop_amounts *sum, const struct iop_addend *addend,
                            double fraction) {
    widen(sum, addend->amounts.present);
    IOP_EACH_BIT (i, addend->nonzero)
        *place_of(sum, i) += (double)(int64_t)addend->counters->value[i] * fraction;
}

void iop_amounts_merge_unlike(struct iop_amounts *sum, const struct iop_amounts *more) {
    widen(sum, more->present);
    const double *from = more->value;
    double *to = sum->value;
    IOP_EACH_BIT (i, sum->present)
        *to++ += more->present & IOP_BIT(i) ? *from++ : 0;
}

static double sum_of(const struct spread_amounts *amounts, uint64_t counters) {
    double sum = 0;
    IOP_EACH_BIT (i, amounts->present & counters)
        sum += amounts->value[i];
    return amounts->present & counters ? sum : (double)NAN;
}

static double value_of(const struct spread_amounts *amounts, uint64_t counter) {
    return amounts->present & IOP_BIT(counter) ? amounts->value[counter] : (double)NAN;
}

struct iop_rates iop_amounts_rates(const struct iop_amounts *amounts, uint64_t counters,
                                   double seconds) {
    struct spread_amounts all;
    spread(amounts, &all);
    all.present = counters;
    struct iop_rates rates = {
        .bytes = { value_of(&all, IOP_READ_BYTES) / seconds,
                   value_of(&all, IOP_WRITE_BYTES) / seconds },
        .ops = { value_of(&all, IOP_READ_OPS) / seconds, value_of(&all, IOP_WRITE_OPS) / seconds },
        .opens = value_of(&all, IOP_OPENS) / seconds,
        .closes = value_of(&all, IOP_CLOSES) / seconds,
        .meta_ops = sum_of(&all, IOP_META_COUNTERS) / seconds,
    };
    IOP_EACH_BIT (i, IOP_META_COUNTERS)
        rates.meta[i] = value_of(&all, i) / seconds;
    return rates;
}

static double mean_seconds(double microseconds, double operations) {
    return operations > 0 ? microseconds / 1e6 / operations : (double)NAN;
}

struct iop_latency iop_amounts_latency(const struct iop_amounts *amounts) {
    struct spread_amounts all;
    spread(amounts, &all);
    struct iop_latency latency = {
        .read = mean_seconds(value_of(&all, IOP_READ_TIME), value_of(&all, IOP_READ_OPS)),
        .write = mean_seconds(value_of(&all, IOP_WRITE_TIME), value_of(&all, IOP_WRITE_OPS)),
        .meta = mean_seconds(value_of(&all, IOP_META_TIME), sum_of(&all, IOP_META_COUNTERS)),
    };
    IOP_EACH_BIT (i, IOP_OPERATIONS)
        latency.by_operation[i] = mean_seconds(value_of(&all, IOP_TIME_OF(i)), value_of(&all, i));
    return latency;
}

void iop_amounts_persist(struct iop_amounts *amounts, struct iop_state *state) {
    uint64_t present = amounts->present & IOP_ALL_COUNTERS;
    iop_state_u64(state, &present);
    present &= IOP_ALL_COUNTERS;
    if (state->version >= 4)
        iop_state_bool(state, &amounts->estimate);
    widen(amounts, present);
    double *value = amounts->value;
    IOP_EACH_BIT (i, amounts->present)
        iop_state_reals(state, value++, (present & IOP_BIT(i)) != 0);
}
