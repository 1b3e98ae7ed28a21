/* One series, or a file system's pool, as fractions of peak with their moving averages. */
#ifndef IOP_RUNTIME_TRENDS_MOVING_AVERAGE_H
#define IOP_RUNTIME_TRENDS_MOVING_AVERAGE_H

#include "runtime/trends/history.h"

struct iop_curve_point {
    const struct iop_past_probe *probe;
    double fraction, short_average, long_average;
};

/* Valid until the history changes. */
struct iop_curve {
    const struct iop_probe_history *history;
    const struct iop_probe_series *series; /* NULL for the pool */
    struct iop_series_name name;
    struct iop_curve_point *point;
    size_t count;
    double peak; /* NAN for the pool */
    double mean; /* of the fractions */
};

/* `series` is NULL for the pool. Free `point` when done. */
struct iop_curve iop_curve_of(const struct iop_probe_history *history,
                              const struct iop_probe_series *series,
                              const struct iop_trend_settings *settings);

enum iop_reference { IOP_LONG_AVERAGE, IOP_OVERALL_MEAN };

/* The points from one crossover up to, and without, the next. */
struct iop_stretch {
    const struct iop_curve_point *first, *end;
    bool is_above;
    bool is_open; /* no crossover ends it */
};

/* Moves on to the next stretch, and returns whether there is one. *stretch starts out zeroed. */
bool iop_next_stretch(const struct iop_curve *curve, enum iop_reference reference,
                      struct iop_stretch *stretch);

static inline size_t iop_stretch_rows(struct iop_stretch stretch) {
    return (size_t)(stretch.end - stretch.first);
}

/* The mean of its fractions. */
double iop_stretch_mean(struct iop_stretch stretch);

#endif
