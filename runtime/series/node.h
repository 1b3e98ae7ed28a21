/* Declares what a set of series keeps of one node. Only this folder sees it. */
#ifndef IOP_RUNTIME_SERIES_NODE_H
#define IOP_RUNTIME_SERIES_NODE_H

#include "runtime/base/memory.h"
#include "runtime/series/auxiliary_counters.h"

struct iop_spacing {
    iop_time last_span, interval;
};

struct iop_plain_series {
    const struct iop_name *fs, *part;
    enum iop_side side;
    iop_time time; /* of the baseline */
    struct iop_spacing spacing;
    uint64_t rank, epoch;
    iop_time age;
    bool restarted, is_busy_mount;
    uint8_t reads, cuts; /* up to 3; and the readings in a row that were dropped as cut */
    uint64_t missing;    /* the counters whose lines have been missing for longer than that */
    char job[IOP_JOB_ID_LIMIT + 1];
    uint64_t present, value[IOP_COUNTER_LIMIT];
};

struct iop_series_node {
    IOP_VECTOR(struct iop_plain_series) series;
    size_t last_found;          /* among those */
    IOP_VECTOR(uint32_t) keyed; /* places in the set's */
    iop_time latest;            /* of its readings and resets */
    iop_time previous;          /* of the read before the latest, or 0 */
    iop_time reset;             /* the latest logged one, or IOP_NO_TIME */
    bool is_seen, is_new;       /* in the live read under way */
};

static inline uint64_t iop_auxiliary_of(const struct iop_plain_series *series, uint64_t which) {
    return series->present & IOP_BIT(which) ? series->value[which] : 0;
}

#endif
