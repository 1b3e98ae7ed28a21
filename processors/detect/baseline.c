#include "processors/detect/baseline.h"

#include <math.h>

/* Four to a doubling, from a microsecond to several terabytes per second. Bucket 0 is for less. */
enum { PER_OCTAVE = 4, LOWEST_OCTAVE = -20, BUCKETS = 64 * PER_OCTAVE };

/* In values, which are minutes unless the step was changed. */
enum { FADE_EVERY = 60, REVIEW_EVERY = 10, LONGEST_HOLD = 360 };

static const double quantile = 0.75, fading = 0.97, unusual_weight = 0.1;

static size_t bucket_of(double value) {
    double place = value > 0 ? ceil((log2(value) - LOWEST_OCTAVE) * PER_OCTAVE - 1e-6) : 0;
    return (size_t)fmin(fmax(place, 0), BUCKETS - 1);
}

static void review(struct iop_baseline *baseline) {
    double total = 0, below = 0;
    size_t bucket = 0;
    IOP_EACH (weight, baseline->buckets)
        total += *weight;
    while (bucket + 1 < baseline->buckets.count &&
           (below += baseline->buckets.item[bucket]) < quantile * total)
        bucket++;
    baseline->usual = bucket ? exp2((double)bucket / PER_OCTAVE + LOWEST_OCTAVE) : 0;
}

/* While the trouble lasts the baseline holds still, or it would end the alert by itself. After some
 * hours the trouble is the new normal. */
void iop_baseline_learn(struct iop_baseline *baseline, double least, double limit) {
    double value = baseline->sum / baseline->weight;
    bool is_known = baseline->weight >= least && baseline->weight > 0;
    baseline->sum = baseline->weight = 0;
    if (!is_known)
        return;
    size_t bucket = bucket_of(value);
    baseline->held_for = value > limit ? baseline->held_for + 1 : 0;
    bool holds = baseline->held_for > 0 && baseline->held_for <= LONGEST_HOLD;
    IOP_AT(baseline->buckets, bucket) += holds ? unusual_weight : 1;
    if (++baseline->learned % FADE_EVERY == 0)
        IOP_EACH (weight, baseline->buckets)
            *weight *= fading;
    if (!holds && (baseline->learned < FADE_EVERY || baseline->learned % REVIEW_EVERY == 0))
        review(baseline);
}

void iop_baseline_persist(struct iop_baseline *baseline, struct iop_state *state) {
    iop_state_reals(state, &baseline->sum, 1);
    iop_state_reals(state, &baseline->weight, 1);
    iop_state_u64(state, &baseline->learned);
    iop_state_u64(state, &baseline->held_for);
    iop_state_reals(state, &baseline->usual, 1);
    IOP_STATE_LENGTH(state, baseline->buckets);
    iop_state_reals(state, baseline->buckets.item, baseline->buckets.count);
}
