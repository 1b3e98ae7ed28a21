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

/* As df has it: what users can fill, whatever is reserved. */
static inline double iop_bytes_capacity(const struct iop_counters *levels) {
    return iop_counters_has(levels, IOP_BYTES_AVAILABLE)
               ? iop_level(levels, IOP_BYTES_USED) + iop_level(levels, IOP_BYTES_AVAILABLE)
               : iop_level(levels, IOP_BYTES_TOTAL);
}

static inline double iop_bytes_share(const struct iop_counters *levels) {
    return iop_share_of(iop_level(levels, IOP_BYTES_USED), iop_bytes_capacity(levels));
}

static inline double iop_files_share(const struct iop_counters *levels) {
    return iop_share_of(iop_level(levels, IOP_FILES_USED), iop_level(levels, IOP_FILES_TOTAL));
}

#endif
