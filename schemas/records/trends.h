/* These are the records of what the history of a file system's probes shows. Each field is defined
 * in schemas/analyses.md. */
#ifndef IOP_SCHEMAS_RECORDS_TRENDS_H
#define IOP_SCHEMAS_RECORDS_TRENDS_H

#include "schemas/records/input.h"

#include <string.h>

/* As both the motif and the operation: all of a file system's series, pooled. */
#define IOP_ALL_SERIES "all"

struct iop_series_name {
    const char *fs, *motif, *op;
};

static inline bool iop_is_pool(const struct iop_series_name *series) {
    return strcmp(series->op, IOP_ALL_SERIES) == 0;
}

/* How one attribute goes with the fraction of peak. */
struct iop_association {
    const char *attribute;
    uint64_t n;
    double r, p, slope;
    bool significant;
};

/* One series as a whole. */
struct iop_trend {
    struct iop_series_name series;
    iop_time start, end;
    uint64_t rows;
    double peak, mean; /* in bytes per second; unknown for a pool */
    double fraction;   /* the mean fraction of peak */
    double recent;     /* the last short average, over that mean */
    uint64_t regions, transients, explained;
    struct iop_list correlations; /* of struct iop_association; only of a pool */
};

/* From one crossover of the short average and the overall mean to the next. */
struct iop_shift {
    struct iop_series_name series;
    iop_time start, end; /* the end is unknown while it lasts */
    uint64_t rows;
    const char *side; /* "above" or "below" */
    double ratio;     /* its mean, over the overall one */
    const char *start_change, *end_change;
};

/* The probes between two crossovers of the short and the long average. */
struct iop_region {
    struct iop_series_name series;
    iop_time start, end;
    uint64_t rows;
    const char *side;
    double fraction;
};

struct iop_correlation {
    const char *fs;
    iop_time start, end;
    uint64_t rows;
    struct iop_association association;
};

/* One attribute of a transient, against the rest of its region. */
struct iop_attribute_test {
    const char *attribute;
    double value;
    bool flagged; /* the transient holds the worst value */
    uint64_t ties, measured;
    bool testable;
};

/* The slowest probe of a region. */
struct iop_transient {
    struct iop_series_name series;
    iop_time time, start, end;
    uint64_t rows;
    double rate, fraction;
    bool anomalous;
    struct iop_list causes; /* of const char * */
    struct iop_list tests;  /* of struct iop_attribute_test */
};

/* How often an attribute was a transient's cause. */
struct iop_cause {
    const char *fs; /* NULL for the sum of all */
    const char *attribute;
    iop_time end; /* the last probe */
    uint64_t tests, hits;
    double p;
    bool significant;
};

#endif
