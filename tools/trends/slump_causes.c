#include "tools/trends/slump_causes.h"

#include "runtime/trends/statistics.h"

#define SIGNIFICANT_P 1e-5
#define LEAST_CHANGE 0.05
enum { FEWEST_PROBES = 5 };

/* Seconds from the start of the shift, and values. */
struct points {
    struct iop_point *item;
    size_t count, capacity;
};

static void gather(struct points *points, const struct iop_probe_history *history,
                   const struct iop_shift *shift, size_t attribute, iop_time from, iop_time to) {
    IOP_EACH (series, history->series) {
        if (!iop_is_pool(&shift->series) && (strcmp(series->motif, shift->series.motif) != 0 ||
                                             strcmp(series->op, shift->series.op) != 0))
            continue;
        IOP_EACH (probe, series->probes)
            if (probe->time >= from && probe->time < to && !isnan(iop_past_value(probe, attribute)))
                *IOP_PUSH(*points) = (struct iop_point){ iop_seconds(probe->time - shift->start),
                                                         iop_past_value(probe, attribute) };
    }
}

/* The first `earlier` points are from before the shift. What rose steadily even then, such as an
 * uptime, must have risen by more than that. */
static bool got_worse(struct points *points, size_t earlier, double bad_sign,
                      struct iop_slump_cause *cause) {
    struct iop_fit before, during, step;
    if (earlier < FEWEST_PROBES || points->count - earlier < FEWEST_PROBES)
        return false;
    iop_fit_points(points->item, earlier, &before);
    iop_fit_points(points->item + earlier, points->count - earlier, &during);
    double drift = before.p < SIGNIFICANT_P && bad_sign * before.slope > 0 ? before.slope : 0;
    for (size_t i = 0; i < points->count; i++)
        points->item[i] =
            (struct iop_point){ i >= earlier, points->item[i].y - drift * points->item[i].x };
    iop_fit_points(points->item, points->count, &step);
    cause->before = before.mean.y;
    cause->during = during.mean.y;
    cause->p = step.p;
    return step.p < SIGNIFICANT_P &&
           bad_sign * step.slope > LEAST_CHANGE * fmax(fabs(cause->before), fabs(cause->during));
}

static int compare_surest_first(const void *a, const void *b) {
    const struct iop_slump_cause *left = a, *right = b;
    int order = IOP_COMPARE(left->p, right->p);
    return order ? order : strcmp(left->attribute, right->attribute);
}

/* A shift begins up to half of the short average's width from the change itself. */
struct iop_slump_causes iop_find_slump_causes(const struct iop_findings *findings,
                                              const struct iop_shift *shift) {
    struct iop_slump_causes causes = { 0 };
    const struct iop_probe_history *history = findings->histories.item;
    iop_time unchanged = shift->start - findings->settings.short_width / 2;
    while (strcmp(history->fs, shift->series.fs) != 0)
        history++;
    for (size_t i = 0; i < history->attributes.count; i++) {
        const struct iop_known_attribute *known = &history->attributes.item[i];
        struct iop_slump_cause cause = { .attribute = known->name };
        struct points points = { 0 };
        gather(&points, history, shift, i, unchanged - findings->settings.long_width, unchanged);
        size_t earlier = points.count;
        gather(&points, history, shift, i, shift->start,
               shift->end == IOP_NO_TIME ? INT64_MAX : shift->end);
        if (got_worse(&points, earlier, iop_bad_sign(known), &cause))
            *IOP_PUSH(causes) = cause;
        free(points.item);
    }
    IOP_SORT(causes, compare_surest_first);
    return causes;
}
