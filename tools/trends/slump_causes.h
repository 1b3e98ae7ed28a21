/* Finds what else changed when a file system became slower. The study of trends correlates within
 * each region, and so it misses an attribute that stepped once and then stayed. This compares a
 * slump's probes with those before it. */
#ifndef IOP_TOOLS_TRENDS_SLUMP_CAUSES_H
#define IOP_TOOLS_TRENDS_SLUMP_CAUSES_H

#include "tools/trends/results.h"

struct iop_slump_cause {
    const char *attribute;
    double during, before; /* means */
    double p;
};

struct iop_slump_causes {
    struct iop_slump_cause *item;
    size_t count, capacity;
};

/* The attributes that were significantly worse during the shift, the surest first. The caller frees
 * `item`. */
struct iop_slump_causes iop_find_slump_causes(const struct iop_findings *findings,
                                              const struct iop_shift *shift);

#endif
