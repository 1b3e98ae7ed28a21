#include "runtime/trends/moving_average.h"

#include <math.h>

/* Averages that differ by less are equal but for rounding, as on a level stretch. */
#define ROUNDING 1e-13

/* A centred window on its way along the points. */
struct average_window {
    iop_time width;
    size_t first, end;
};

static double average_at(const struct iop_curve *curve, const struct iop_sum *sums,
                         struct average_window *window, iop_time time) {
    while (2 * (time - curve->point[window->first].probe->time) > window->width)
        window->first++;
    while (window->end < curve->count &&
           2 * (curve->point[window->end].probe->time - time) < window->width)
        window->end++;
    return iop_sum_since(sums[window->end], sums[window->first]) /
           (double)(window->end - window->first);
}

static void add_averages(struct iop_curve *curve, const struct iop_trend_settings *settings) {
    struct iop_sum *sums = iop_alloc((curve->count + 1) * sizeof *sums);
    struct average_window narrow = { .width = settings->short_width },
                          wide = { .width = settings->long_width };
    for (size_t i = 0; i < curve->count; i++) {
        sums[i + 1] = sums[i];
        iop_sum_add(&sums[i + 1], curve->point[i].fraction);
    }
    for (struct iop_curve_point *point = curve->point; point < curve->point + curve->count;
         point++) {
        point->short_average = average_at(curve, sums, &narrow, point->probe->time);
        point->long_average = average_at(curve, sums, &wide, point->probe->time);
    }
    curve->mean = iop_sum_value(sums[curve->count]) / (double)IOP_MAX(curve->count, 1);
    free(sums);
}

static int compare_points(const void *a, const void *b) {
    const struct iop_past_probe *x = ((const struct iop_curve_point *)a)->probe,
                                *y = ((const struct iop_curve_point *)b)->probe;
    return x->time != y->time ? IOP_COMPARE(x->time, y->time) : IOP_COMPARE(x->rate, y->rate);
}

/* Returns the peak. */
static double add_series(struct iop_curve *curve, const struct iop_probe_series *series) {
    double peak = 0;
    IOP_EACH (probe, series->probes)
        peak = fmax(peak, probe->rate);
    IOP_EACH (probe, series->probes)
        curve->point[curve->count++] =
            (struct iop_curve_point){ probe, .fraction = peak > 0 ? probe->rate / peak : 0 };
    return peak;
}

struct iop_curve iop_curve_of(const struct iop_probe_history *history,
                              const struct iop_probe_series *series,
                              const struct iop_trend_settings *settings) {
    struct iop_curve curve = {
        history, series, { history->fs, IOP_ALL_SERIES, IOP_ALL_SERIES }, .peak = NAN
    };
    size_t count = series ? series->probes.count : iop_probe_history_size(history);
    curve.point = iop_alloc((count + 1) * sizeof *curve.point);
    if (series) {
        curve.name = (struct iop_series_name){ history->fs, series->motif, series->op };
        curve.peak = add_series(&curve, series);
    } else {
        IOP_EACH (each, history->series)
            add_series(&curve, each);
        qsort(curve.point, curve.count, sizeof *curve.point, compare_points);
    }
    add_averages(&curve, settings);
    return curve;
}

static bool is_above(const struct iop_curve *curve, enum iop_reference reference,
                     const struct iop_curve_point *point) {
    double level = reference == IOP_LONG_AVERAGE ? point->long_average : curve->mean;
    return point->short_average > level + ROUNDING;
}

static const struct iop_curve_point *crossover_after(const struct iop_curve *curve,
                                                     enum iop_reference reference,
                                                     const struct iop_curve_point *point) {
    bool side = is_above(curve, reference, point);
    while (point < curve->point + curve->count && is_above(curve, reference, point) == side)
        point++;
    return point;
}

bool iop_next_stretch(const struct iop_curve *curve, enum iop_reference reference,
                      struct iop_stretch *stretch) {
    const struct iop_curve_point *end = curve->point + curve->count;
    stretch->first = stretch->end ? stretch->end : crossover_after(curve, reference, curve->point);
    if (stretch->first == end)
        return false;
    stretch->end = crossover_after(curve, reference, stretch->first);
    stretch->is_above = is_above(curve, reference, stretch->first);
    stretch->is_open = stretch->end == end;
    return true;
}

double iop_stretch_mean(struct iop_stretch stretch) {
    double sum = 0;
    for (const struct iop_curve_point *point = stretch.first; point < stretch.end; point++)
        sum += point->fraction;
    return sum / (double)iop_stretch_rows(stretch);
}
