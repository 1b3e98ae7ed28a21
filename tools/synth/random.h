/* Draws seeded random numbers (SplitMix64). They are the same on every machine, which those of the
 * C library are not. */
#ifndef IOP_TOOLS_SYNTH_RANDOM_H
#define IOP_TOOLS_SYNTH_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

struct iop_random {
    uint64_t state;
};

/* From `low` to `high`, both included. */
static inline int64_t iop_random_between(struct iop_random *random, int64_t low, int64_t high) {
    uint64_t bits = random->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return low + (int64_t)((bits ^ bits >> 31) % (uint64_t)(high - low + 1));
}

static inline bool iop_random_one_in(struct iop_random *random, int64_t chances) {
    return iop_random_between(random, 1, chances) == 1;
}

/* From `low` to `low` times 2^doublings, with each doubling as likely as the next. */
static inline int64_t iop_random_scale(struct iop_random *random, int64_t low, int doublings) {
    low <<= iop_random_between(random, 0, doublings - 1);
    return iop_random_between(random, low, 2 * low);
}

#endif
