/* Sets the limits of what a node can have done. One sample beyond them would swamp every sum that
 * it is part of. */
#ifndef IOP_SCHEMAS_RECORDS_PLAUSIBLE_H
#define IOP_SCHEMAS_RECORDS_PLAUSIBLE_H

#include "schemas/records/input.h"

#define IOP_IMPLAUSIBLE "a counter rose by more than 2^46 a second (64 TiB/s), or by more than 2^60"

/* The most that a counter can rise in so much time. */
static inline uint64_t iop_plausible_rise(iop_time duration) {
    iop_time seconds = duration / IOP_SECOND + 1;
    return seconds >= 1 << 14 ? UINT64_C(1) << 60 : (uint64_t)seconds << 46;
}

#endif
