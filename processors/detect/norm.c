#include "processors/detect/norm.h"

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

static void review(struct iop_norm *norm) {
    double total = 0, below = 0;
    size_t bucket = 0;
    IOP_EACH (weight, norm->buckets)
        total += *weight;
    while (bucket + 1 < norm->buckets.count &&
           (below += norm->buckets.item[bucket]) < quantile * total)
        bucket++;
    norm->usual = bucket ? exp2((double)bucket / PER_OCTAVE + LOWEST_OCTAVE) : 0;
}

/* While the trouble lasts the norm holds still, or it would end the alert by itself. After some
 * hours the trouble is the new normal. */
void iop_norm_learn(struct iop_norm *norm, double least, double limit) {
    double value = norm->sum / norm->weight;
    bool is_known = norm->weight >= least && norm->weight > 0;
    norm->sum = norm->weight = 0;
    if (!is_known)
        return;
    size_t bucket = bucket_of(value);
    norm->held_for = value > limit ? norm->held_for + 1 : 0;
    bool holds = norm->held_for > 0 && norm->held_for <= LONGEST_HOLD;
    IOP_AT(norm->buckets, bucket) += holds ? unusual_weight : 1;
    if (++norm->learned % FADE_EVERY == 0)
        IOP_EACH (weight, norm->buckets)
            *weight *= fading;
    if (!holds && (norm->learned < FADE_EVERY || norm->learned % REVIEW_EVERY == 0))
        review(norm);
}

void iop_norm_persist(struct iop_norm *norm, struct iop_state *state) {
    iop_state_reals(state, &norm->sum, 1);
    iop_state_reals(state, &norm->weight, 1);
    iop_state_u64(state, &norm->learned);
    iop_state_u64(state, &norm->held_for);
    iop_state_reals(state, &norm->usual, 1);
    IOP_STATE_LENGTH(state, norm->buckets);
    iop_state_reals(state, norm->buckets.item, norm->buckets.count);
}
