#include "runtime/trends/analysis.h"

#include "runtime/trends/statistics.h"
#include "runtime/trends/versions.h"

#include <math.h>

/* The paper's limits. An attribute that follows the rate perfectly is the rate by another name. */
#define SIGNIFICANT_P 1e-5
#define TAUTOLOGY_R 0.9999
#define SIGNIFICANT_CAUSE_P 0.01

struct study {
    const struct iop_probe_history *history;
    const struct iop_trend_settings *settings;
    const struct iop_output *out;
    struct iop_cause *causes; /* by attribute */
    struct iop_trend sums;    /* over the series */
};

static const char *side_of(struct iop_stretch stretch) {
    return stretch.is_above ? "above" : "below";
}

/* Returns whether there is one. */
static bool associate(const struct study *study, struct iop_stretch stretch, size_t attribute,
                      struct iop_association *found) {
    const struct iop_known_attribute *known = &study->history->attributes.item[attribute];
    struct iop_point *points = iop_alloc(iop_stretch_rows(stretch) * sizeof *points);
    struct iop_fit fit;
    size_t count = 0;
    for (const struct iop_curve_point *at = stretch.first; at < stretch.end; at++) {
        points[count] = (struct iop_point){ at->fraction, iop_past_value(at->probe, attribute) };
        count += isnan(points[count].y) ? 0 : 1;
    }
    bool exists = iop_fit_points(points, count, &fit);
    *found = (struct iop_association){ known->name, count,
                                       fit.r,       fit.p,
                                       fit.slope,   fit.p < SIGNIFICANT_P && fit.r < TAUTOLOGY_R };
    free(points);
    return exists;
}

static void tell_correlations(const struct study *study, const struct iop_region *region,
                              struct iop_stretch stretch) {
    struct iop_correlation found = { region->series.fs, region->start, region->end,
                                     .rows = region->rows };
    for (size_t i = 0; i < study->history->attributes.count; i++)
        if (associate(study, stretch, i, &found.association) &&
            (found.association.significant || study->settings->all))
            iop_emit(study->out, IOP_CORRELATION, &found);
}

static struct iop_attribute_test test_attribute(const struct study *study,
                                                struct iop_stretch stretch, size_t attribute,
                                                const struct iop_past_probe *slowest) {
    const struct iop_known_attribute *known = &study->history->attributes.item[attribute];
    struct iop_attribute_test test = { known->name, .value = iop_past_value(slowest, attribute) };
    double worst = -INFINITY;
    for (const struct iop_curve_point *at = stretch.first; at < stretch.end; at++) {
        double badness = iop_bad_sign(known) * iop_past_value(at->probe, attribute);
        test.measured += isnan(badness) ? 0 : 1;
        test.ties = badness > worst ? 1 : test.ties + (badness == worst);
        worst = fmax(worst, badness);
    }
    test.flagged = iop_bad_sign(known) * test.value == worst;
    test.testable = 10 * test.ties < test.measured;
    return test;
}

static void tell_transient(struct study *study, const struct iop_region *region,
                           struct iop_stretch stretch, struct iop_trend *trend) {
    const struct iop_curve_point *slowest = stretch.first;
    for (const struct iop_curve_point *at = stretch.first; at < stretch.end; at++)
        slowest = at->fraction < slowest->fraction ? at : slowest;
    struct iop_transient found = { region->series,
                                   slowest->probe->time,
                                   region->start,
                                   region->end,
                                   region->rows,
                                   slowest->probe->rate,
                                   .fraction = slowest->fraction };
    IOP_VECTOR(struct iop_attribute_test) tests = { 0 };
    IOP_VECTOR(const char *) causes = { 0 };
    for (size_t i = 0; i < study->history->attributes.count; i++) {
        struct iop_attribute_test test = test_attribute(study, stretch, i, slowest->probe);
        if (test.measured > 0)
            *IOP_PUSH(tests) = test;
        if (test.testable && test.flagged)
            *IOP_PUSH(causes) = test.attribute;
        found.anomalous |= test.testable;
        study->causes[i].tests += test.testable;
        study->causes[i].hits += test.testable && test.flagged;
    }
    found.tests = iop_known_list(tests.item, tests.count);
    found.causes = iop_known_list(causes.item, causes.count);
    trend->transients += found.anomalous;
    trend->explained += causes.count > 0;
    if (found.anomalous || study->settings->all)
        iop_emit(study->out, IOP_TRANSIENT, &found);
    free(tests.item);
    free(causes.item);
}

/* Of the regions that begin after *told and end by `until`. Moves *told on. */
static void tell_regions(struct study *study, const struct iop_curve *curve, iop_time *told,
                         iop_time until, struct iop_trend *trend) {
    for (struct iop_stretch stretch = { 0 }; iop_next_stretch(curve, IOP_LONG_AVERAGE, &stretch) &&
                                             !stretch.is_open &&
                                             stretch.end->probe->time <= until;) {
        if (stretch.first->probe->time <= *told)
            continue;
        struct iop_region region = { curve->name,
                                     stretch.first->probe->time,
                                     stretch.end[-1].probe->time,
                                     iop_stretch_rows(stretch),
                                     side_of(stretch),
                                     iop_stretch_mean(stretch) };
        *told = region.end;
        trend->regions++;
        iop_emit(study->out, IOP_REGION, &region);
        if (curve->series)
            tell_transient(study, &region, stretch, trend);
        else
            tell_correlations(study, &region, stretch);
    }
}

/* The short average crosses up to half of its width from the step that moves it. */
static char *change_at(const struct study *study, const struct iop_curve *curve, iop_time time) {
    iop_time reach = study->settings->short_width / 2;
    return iop_version_changes(study->history, curve->series, time - reach, time + reach);
}

/* One that is shorter than the average is wide is noise, unless a version changed with it. */
static void tell_shifts(const struct study *study, const struct iop_curve *curve) {
    for (struct iop_stretch stretch = { 0 }; iop_next_stretch(curve, IOP_OVERALL_MEAN, &stretch);) {
        iop_time start = stretch.first->probe->time,
                 end = stretch.end[stretch.is_open ? -1 : 0].probe->time;
        char *before = change_at(study, curve, start),
             *after = stretch.is_open ? NULL : change_at(study, curve, end);
        if (end - start >= study->settings->short_width || stretch.is_open || before)
            iop_emit(study->out, IOP_SHIFT,
                     &(struct iop_shift){ curve->name, start, stretch.is_open ? IOP_NO_TIME : end,
                                          iop_stretch_rows(stretch), side_of(stretch),
                                          iop_stretch_mean(stretch) / curve->mean, before, after });
        free(before);
        free(after);
    }
}

static void tell_curve(struct study *study, const struct iop_probe_series *series) {
    struct iop_curve curve = iop_curve_of(study->history, series, study->settings);
    const struct iop_stretch whole = { curve.point, .end = curve.point + curve.count };
    IOP_VECTOR(struct iop_association) overall = { 0 };
    struct iop_trend trend = series ? (struct iop_trend){ 0 } : study->sums;
    trend.series = curve.name;
    trend.start = whole.first->probe->time;
    trend.end = whole.end[-1].probe->time;
    trend.rows = curve.count;
    trend.peak = curve.peak;
    trend.mean = curve.peak * curve.mean;
    trend.fraction = curve.mean;
    /* While the short average holds every probe, it is the mean and tells nothing. */
    bool has_past = trend.end - trend.start >= study->settings->short_width && curve.mean > 0;
    trend.recent = has_past ? whole.end[-1].short_average / curve.mean : (double)NAN;
    tell_regions(study, &curve, &(iop_time){ IOP_NO_TIME }, INT64_MAX, &trend);
    if (has_past)
        tell_shifts(study, &curve);
    for (size_t i = 0; !series && i < study->history->attributes.count; i++) {
        struct iop_association found;
        if (associate(study, whole, i, &found))
            *IOP_PUSH(overall) = found;
    }
    if (!series)
        trend.correlations = iop_known_list(overall.item, overall.count);
    iop_emit(study->out, IOP_TREND, &trend);
    study->sums.transients += trend.transients;
    study->sums.explained += trend.explained;
    study->sums.end = trend.end;
    free(overall.item);
    free(curve.point);
}

void iop_judge_cause(struct iop_cause *cause) {
    cause->p = iop_binomial_tail(cause->hits, cause->tests, IOP_CHANCE_OF_CAUSE);
    cause->significant = cause->p < SIGNIFICANT_CAUSE_P;
}

static struct study begin_study(const struct iop_probe_history *history,
                                const struct iop_trend_settings *settings,
                                const struct iop_output *out) {
    return (struct study){ history, settings, out,
                           .causes = iop_alloc((history->attributes.count + 1) *
                                               sizeof(struct iop_cause)) };
}

void iop_analyse_probes(const struct iop_probe_history *history,
                        const struct iop_trend_settings *settings, const struct iop_output *out) {
    if (history->series.count == 0)
        return;
    struct study study = begin_study(history, settings, out);
    IOP_EACH (series, history->series)
        tell_curve(&study, series);
    tell_curve(&study, NULL);
    for (size_t i = 0; i < history->attributes.count; i++) {
        struct iop_cause *cause = &study.causes[i];
        cause->fs = history->fs;
        cause->attribute = history->attributes.item[i].name;
        cause->end = study.sums.end;
        iop_judge_cause(cause);
        if (cause->tests > 0)
            iop_emit(out, IOP_CAUSE, cause);
    }
    free(study.causes);
}

static void tell_settled(struct study *study, const struct iop_probe_series *series,
                         iop_time *told) {
    struct iop_curve curve = iop_curve_of(study->history, series, study->settings);
    iop_time latest = curve.point[curve.count - 1].probe->time;
    /* Averages that reach back to forgotten probes are wrong. */
    if (study->history->forgotten != IOP_NO_TIME)
        *told = IOP_MAX(*told, study->history->forgotten + study->settings->long_width / 2);
    tell_regions(study, &curve, told, latest - study->settings->long_width / 2, &study->sums);
    free(curve.point);
}

void iop_analyse_settled_probes(struct iop_probe_history *history,
                                const struct iop_trend_settings *settings,
                                const struct iop_output *out) {
    if (history->series.count == 0)
        return;
    struct study study = begin_study(history, settings, out);
    IOP_EACH (series, history->series)
        tell_settled(&study, series, &series->told);
    tell_settled(&study, NULL, &history->told);
    free(study.causes);
}
