#include "processors/detect/rules.h"

#include "runtime/util/units.h"

#include <math.h>

static const double well_observed = 0.9;

struct outcome {
    const struct iop_scene *scene;
    const struct iop_profile *profile;
    const char *who;
    struct iop_rule rule;
    struct iop_case it;
};

static double known(uint64_t count) {
    return count == IOP_NO_COUNT ? 0 : (double)count;
}

/* Returns whether the alert is to be fired. It resolves with the job's end, which has come. */
static bool accuse(struct outcome *outcome, enum iop_rule_number number, double value,
                   double threshold, const char *unit) {
    const struct iop_profile *profile = outcome->profile;
    struct iop_case *it = &outcome->it;
    outcome->rule = outcome->scene->watch->rule[number];
    outcome->rule.duration = 0;
    *it = (struct iop_case){ outcome->scene,
                             &outcome->rule,
                             { .run = &outcome->scene->runs->item[profile->slot] },
                             .seen = { iop_side_named(profile->side), profile->run.start,
                                       profile->run.end, IOP_TROUBLE } };
    if (!iop_case_judge(it, number, value))
        return false;
    it->alert.threshold = threshold;
    it->alert.unit = unit;
    it->alert.share = profile->coverage.bytes;
    return true;
}

static void judge_intensity(struct outcome *outcome) {
    const struct iop_profile *profile = outcome->profile;
    const struct iop_rule *rule = &outcome->scene->watch->rule[IOP_IO_BOUND];
    double intensity = profile->pattern.activity.intensity;
    double bytes =
        known(profile->transfer[IOP_READ].bytes) + known(profile->transfer[IOP_WRITE].bytes);
    if (intensity > rule->threshold && bytes >= rule->floor &&
        profile->seconds >= iop_seconds(rule->duration) &&
        accuse(outcome, IOP_IO_BOUND, intensity, rule->threshold, "share"))
        iop_case_fire(&outcome->it,
                      "The job would gain more from faster I/O, such as larger requests or wider "
                      "striping, than from more cores.",
                      "%s did I/O on %s for %s of its time, %s in all.", outcome->who, profile->fs,
                      iop_percent_label(intensity).text, iop_size_label(bytes).text);
}

static void judge_bursts(struct outcome *outcome) {
    const struct iop_rule *rule = &outcome->scene->watch->rule[IOP_BURSTY];
    const struct iop_pattern *pattern = &outcome->profile->transfer[IOP_WRITE].pattern;
    if (known(pattern->bursts) >= rule->count && pattern->burst_bytes > rule->threshold &&
        pattern->activity.intensity <= rule->share &&
        pattern->burst_bytes >= rule->floor * pattern->burst_seconds &&
        accuse(outcome, IOP_BURSTY, pattern->burst_bytes, rule->threshold, "B"))
        iop_case_fire(
            &outcome->it,
            "A burst buffer, or writing in the background, would hide these bursts from the job.",
            "%s wrote to %s in %.0f bursts of %s and %s each.", outcome->who, outcome->profile->fs,
            known(pattern->bursts), iop_size_label(pattern->burst_bytes).text,
            iop_duration_label(pattern->burst_seconds).text);
}

static int compare_reals(const void *a, const void *b) {
    return IOP_COMPARE(*(const double *)a, *(const double *)b);
}

struct spread {
    double least, median, most;
};

static struct spread spread_of(const struct iop_lineage *lineage, enum iop_trait trait) {
    double value[IOP_RUNS_KEPT];
    size_t count = IOP_MIN(lineage->runs, IOP_RUNS_KEPT);
    for (size_t i = 0; i < count; i++)
        value[i] = lineage->trait[i][trait];
    qsort(value, count, sizeof *value, compare_reals);
    return (struct spread){ value[0], value[count / 2], value[count - 1] };
}

/* The factor by which the run is off, beyond the earlier ones' range and what its size explains. */
static double oddity_of(const struct iop_lineage *lineage, const double *now, enum iop_trait trait,
                        double floor) {
    struct spread before = spread_of(lineage, trait);
    double size = now[IOP_TRAIT_SECONDS] / spread_of(lineage, IOP_TRAIT_SECONDS).median *
                  (now[IOP_TRAIT_NODES] / spread_of(lineage, IOP_TRAIT_NODES).median);
    double factor = fmax(now[trait], floor / 100) / fmax(before.median, floor / 100);
    if (now[trait] >= floor && now[trait] > 3 * before.most && factor > 3 * size)
        return factor;
    if (before.least >= floor && 3 * now[trait] < before.least && 3 * factor < size)
        return 1 / factor;
    return 0;
}

static void compare_with(struct outcome *outcome, const struct iop_lineage *lineage,
                         const double *now) {
    static const char *const verbs[] = { "read", "wrote", "did" };
    const struct iop_rule *rule = &outcome->scene->watch->rule[IOP_UNUSUAL_RUN];
    enum iop_trait odd = IOP_TRAIT_READ;
    double oddity = 0;
    for (enum iop_trait trait = IOP_TRAIT_READ; trait <= IOP_TRAIT_META; trait++) {
        double factor =
            oddity_of(lineage, now, trait, trait == IOP_TRAIT_META ? rule->ops_floor : rule->floor);
        odd = factor > oddity ? trait : odd;
        oddity = fmax(oddity, factor);
    }
    struct iop_label (*label)(double) = odd == IOP_TRAIT_META ? iop_count_label : iop_size_label;
    if (oddity >= rule->threshold &&
        accuse(outcome, IOP_UNUSUAL_RUN, oddity, rule->threshold, "times"))
        iop_case_fire(&outcome->it,
                      "Check whether a change of input, settings or code explains the difference.",
                      "%s %s %s%s on %s, against %s in earlier runs of \"%s\".", outcome->who,
                      verbs[odd], label(now[odd]).text,
                      odd == IOP_TRAIT_META ? " metadata operations" : "", outcome->profile->fs,
                      label(spread_of(lineage, odd).median).text, outcome->profile->run.name);
}

static void judge_lineage(struct outcome *outcome, struct iop_history *history) {
    const struct iop_profile *profile = outcome->profile;
    const struct iop_rule *rule = &outcome->scene->watch->rule[IOP_UNUSUAL_RUN];
    const struct iop_counters *counters = &profile->counters;
    if (!rule->enabled || !profile->run.user || !profile->run.name ||
        !(profile->observed >= well_observed) || profile->seconds <= 0)
        return;
    const double now[IOP_TRAITS] = {
        known(profile->transfer[IOP_READ].bytes), known(profile->transfer[IOP_WRITE].bytes),
        (double)(iop_counters_meta(counters, 0) + iop_counters_get(counters, IOP_OPENS, 0)),
        profile->seconds, fmax(1, known(profile->run.nodes))
    };
    char *key = iop_format("%s\n%s\n%s\n%s", profile->side, profile->fs, profile->run.user,
                           profile->run.name);
    struct iop_lineage *lineage = iop_history_get(history, key);
    if ((double)lineage->runs >= fmax(rule->count, 1))
        compare_with(outcome, lineage, now);
    memcpy(lineage->trait[lineage->runs++ % IOP_RUNS_KEPT], now, sizeof now);
    free(key);
}

void iop_judge_outcome(const struct iop_scene *scene, struct iop_history *history,
                       const struct iop_profile *profile) {
    if (!iop_profile_is_sure(profile))
        return;
    char *who = iop_run_title(&profile->run);
    struct outcome outcome = { scene, profile, .who = who };
    judge_intensity(&outcome);
    judge_bursts(&outcome);
    judge_lineage(&outcome, history);
    free(who);
}
