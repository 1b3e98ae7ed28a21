/* Computes how full a target or file system is from its levels, or NAN if they do not tell. */
#ifndef IOP_SCHEMAS_RECORDS_LEVELS_H
#define IOP_SCHEMAS_RECORDS_LEVELS_H

#include "schemas/records/input.h"

#include <math.h>

static inline double iop_level(const struct iop_counters *levels, uint64_t level) {
    return iop_counters_has(levels, level) ? (double)levels->value[level] : (double)NAN;
}

static inline double iop_share_of(double used, double whole) {
    return whole > 0 ? used / whole : (double)NAN;
}

/* As df has it: 1 when users can write no more, whatever is reserved. */
static inline double iop_bytes_share(const struct iop_counters *levels) {
    double used = iop_level(levels, IOP_BYTES_USED);
    return iop_share_of(used, iop_counters_has(levels, IOP_BYTES_AVAILABLE)
                                  ? used + iop_level(levels, IOP_BYTES_AVAILABLE)
                                  : iop_level(levels, IOP_BYTES_TOTAL));
}

static inline double iop_files_share(const struct iop_counters *levels) {
    return iop_share_of(iop_level(levels, IOP_FILES_USED), iop_level(levels, IOP_FILES_TOTAL));
}

#endif
