/* Defines what "metadata" means in every list, chart, hint and rule. Opens and closes are in. A
 * client's getxattr is out, since Linux asks for one before each write and the cache answers it.
 * The stored `meta_ops` is another sum: it has getxattr, and neither opens nor closes. */
#ifndef IOP_SCHEMAS_RECORDS_METADATA_H
#define IOP_SCHEMAS_RECORDS_METADATA_H

#include "schemas/records/results.h"

#include <math.h>

static inline enum iop_side iop_side_of(const char *name) {
    return name && strcmp(name, "server") == 0 ? IOP_SERVER : IOP_CLIENT;
}

static inline uint64_t iop_metadata_counters(enum iop_side side) {
    return IOP_OPERATIONS & ~(side == IOP_CLIENT ? IOP_BIT(IOP_GETXATTR) : 0);
}

/* NAN if the source counts no operation. */
static inline double iop_metadata_count(const struct iop_counters *counters, enum iop_side side) {
    double sum = counters->present & IOP_OPERATIONS ? 0 : (double)NAN;
    IOP_EACH_BIT (i, counters->present & iop_metadata_counters(side))
        sum += (double)counters->value[i];
    return sum;
}

/* The same from stored sums, each of which may be NAN. */
static inline double iop_metadata_of_sums(double opens, double closes, double meta_ops,
                                          double getxattr, enum iop_side side) {
    if (isnan(opens) && isnan(closes) && isnan(meta_ops))
        return NAN;
    double cached = side == IOP_CLIENT ? fmax(getxattr, 0) : 0;
    return fmax(opens, 0) + fmax(closes, 0) + fmax(meta_ops - cached, 0);
}

static inline double iop_metadata_rate(const struct iop_rates *rates, enum iop_side side) {
    return iop_metadata_of_sums(rates->opens, rates->closes, rates->meta_ops,
                                rates->meta[IOP_GETXATTR], side);
}

/* The microseconds spent in opens, closes and all other metadata operations, or NAN if none is
 * timed. Lustre's MDS times an open that creates its file as an open and again as a create. Which
 * creates those were is not known, so on a server only the longer of the two times counts. A
 * client's getxattr is out here too, since the write that asks for it has its time. */
static inline double iop_metadata_time(const struct iop_counters *counters, enum iop_side side) {
    if (!(counters->present & (IOP_OPERATION_TIMES | IOP_BIT(IOP_META_TIME))))
        return NAN;
    double opens = (double)iop_counters_get(counters, IOP_TIME_OF(IOP_OPENS), 0);
    double closes = (double)iop_counters_get(counters, IOP_TIME_OF(IOP_CLOSES), 0);
    double creates = (double)iop_counters_get(counters, IOP_TIME_OF(IOP_CREATE), 0);
    double others = (double)iop_counters_get(counters, IOP_META_TIME, 0);
    double attributes = (double)iop_counters_get(counters, IOP_TIME_OF(IOP_GETXATTR), 0);
    double twice = side == IOP_SERVER ? fmin(opens, creates) : attributes;
    return opens + closes + fmax(others - twice, 0);
}

/* In calls of all kinds, or NAN if none is timed. */
static inline double iop_wait_seconds(const struct iop_wait *wait) {
    if (isnan(wait->read) && isnan(wait->write) && isnan(wait->meta))
        return NAN;
    return fmax(wait->read, 0) + fmax(wait->write, 0) + fmax(wait->meta, 0);
}

#endif
