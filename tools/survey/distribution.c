#include "tools/survey/distribution.h"

#include "runtime/base/memory.h"

#include <math.h>

enum { STEPS = 256, LEAST_EXPONENT = -40, BUCKETS = IOP_SPREAD_OCTAVES * STEPS };

struct iop_spread_bucket {
    uint64_t count;
    double sum, highest;
};

void iop_spread_add(struct iop_spread *spread, double value) {
    if (!isfinite(value) || value < 0)
        return;
    spread->count++;
    spread->sum += value;
    if (value == 0) {
        spread->zeros++;
        return;
    }
    int exponent = 0;
    int step = (int)(frexp(value, &exponent) * 2 * STEPS) - STEPS;
    int index = IOP_MIN(IOP_MAX((exponent - LEAST_EXPONENT) * STEPS + step, 0), BUCKETS - 1);
    struct iop_spread_bucket **octave = &spread->octave[index / STEPS];
    if (!*octave)
        *octave = iop_alloc(STEPS * sizeof **octave);
    struct iop_spread_bucket *bucket = &(*octave)[index % STEPS];
    bucket->count++;
    bucket->sum += value;
    bucket->highest = IOP_MAX(bucket->highest, value);
}

static struct iop_spread_bucket bucket_at(const struct iop_spread *spread, int index) {
    const struct iop_spread_bucket *octave = spread->octave[index / STEPS];
    return octave ? octave[index % STEPS] : (struct iop_spread_bucket){ 0 };
}

static uint64_t so_many(const struct iop_spread *spread, unsigned percent) {
    return (spread->count * percent + 99) / 100;
}

double iop_spread_percentile(const struct iop_spread *spread, unsigned percent) {
    uint64_t seen = spread->zeros, wanted = so_many(spread, percent);
    double value = spread->count > 0 ? 0 : NAN;
    for (int i = 0; i < BUCKETS && seen < wanted; i++) {
        struct iop_spread_bucket bucket = bucket_at(spread, i);
        seen += bucket.count;
        value = bucket.highest;
    }
    return value;
}

double iop_spread_top_share(const struct iop_spread *spread, unsigned percent) {
    uint64_t left = so_many(spread, percent);
    double sum = 0;
    for (int i = BUCKETS - 1; i >= 0 && left > 0; i--) {
        struct iop_spread_bucket bucket = bucket_at(spread, i);
        uint64_t taken = IOP_MIN(left, bucket.count);
        sum += taken > 0 ? bucket.sum * (double)taken / (double)bucket.count : 0;
        left -= taken;
    }
    return spread->sum > 0 ? fmin(sum / spread->sum, 1) : NAN;
}

void iop_spread_free(struct iop_spread *spread) {
    for (size_t i = 0; i < IOP_SPREAD_OCTAVES; i++)
        free(spread->octave[i]);
}
