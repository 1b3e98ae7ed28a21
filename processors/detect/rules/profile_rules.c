#include "processors/detect/rules.h"

#include "runtime/base/units.h"
#include "schemas/records/metadata.h"

#include <math.h>

static const double well_observed = 0.9, nearly_as_long = 0.8;

/* In bytes per second. Below both, a job that writes all the time still does not wait for it. */
static const double trickle_of_node = 2 << 20, trickle_of_job = 50 << 20;

struct outcome {
    const struct iop_step_sums *step_sums;
    const struct iop_profile *profile;
    const char *who;
    struct iop_rule rule;
    struct iop_evaluation it;
};

static double known(uint64_t count) {
    return count == IOP_NO_COUNT ? 0 : (double)count;
}

/* Returns whether the alert is to be fired. It resolves with the job's end, which has come. */
static bool accuse(struct outcome *outcome, enum iop_rule_number number, double value,
                   double threshold, const char *unit) {
    const struct iop_profile *profile = outcome->profile;
    struct iop_evaluation *it = &outcome->it;
    outcome->rule = outcome->step_sums->fs_state->rule[number];
    outcome->rule.duration = 0;
    *it = (struct iop_evaluation){ outcome->step_sums,
                                   &outcome->rule,
                                   { .run = &outcome->step_sums->runs->item[profile->slot] },
                                   .seen = { iop_side_named(profile->side), profile->run.start,
                                             profile->run.end, IOP_TROUBLE } };
    if (iop_run_has_flag(it->subject.run, outcome->step_sums->fs_state->key.fs,
                         outcome->rule.name) ||
        !iop_evaluation_judge(it, number, value))
        return false;
    it->alert.threshold = threshold;
    it->alert.unit = unit;
    it->alert.share = profile->coverage.bytes;
    return true;
}

static void judge_intensity(struct outcome *outcome) {
    const struct iop_profile *profile = outcome->profile;
    const struct iop_rule *rule = &outcome->step_sums->fs_state->rule[IOP_IO_BOUND];
    double intensity = profile->pattern.activity.intensity;
    double bytes =
        known(profile->transfer[IOP_READ].bytes) + known(profile->transfer[IOP_WRITE].bytes);
    double busy = intensity * profile->seconds;
    /* On average a burst looks one sample longer than it was. */
    double blur = known(profile->pattern.bursts) * profile->interval;
    double trickle = fmin(trickle_of_node * fmax(1, known(profile->run.nodes)), trickle_of_job);
    if (busy - blur > rule->threshold * profile->seconds &&
        bytes >= fmax(rule->floor, trickle * busy) &&
        profile->seconds >= iop_seconds(rule->duration) &&
        accuse(outcome, IOP_IO_BOUND, intensity, rule->threshold, "share"))
        iop_evaluation_fire(
            &outcome->it,
            "The job would gain more from faster I/O, such as larger requests or wider "
            "striping, than from more cores.",
            "%s did I/O on %s for %s of its time, %s in all.", outcome->who, profile->fs,
            iop_percent_label(intensity).text, iop_size_label(bytes).text);
}

static void judge_bursts(struct outcome *outcome) {
    const struct iop_rule *rule = &outcome->step_sums->fs_state->rule[IOP_BURSTY];
    const struct iop_pattern *pattern = &outcome->profile->transfer[IOP_WRITE].pattern;
    if (known(pattern->bursts) >= rule->count && pattern->burst_bytes > rule->threshold &&
        pattern->activity.intensity <= rule->share &&
        pattern->burst_bytes >= rule->floor * pattern->burst_seconds &&
        accuse(outcome, IOP_BURSTY, pattern->burst_bytes, rule->threshold, "B"))
        iop_evaluation_fire(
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

struct oddity {
    double factor, now, before;
    enum iop_trait trait;
};

/* By how much the run is surely off, beyond the earlier ones' range and what its size explains. */
static struct oddity oddity_of(const struct iop_lineage *lineage, const double *now,
                               enum iop_trait trait, double floor) {
    struct spread low = spread_of(lineage, trait),
                  high = spread_of(lineage, trait + IOP_TRAIT_AT_MOST),
                  seconds = spread_of(lineage, IOP_TRAIT_SECONDS);
    double least = now[trait], most = now[trait + IOP_TRAIT_AT_MOST];
    double size = now[IOP_TRAIT_SECONDS] / seconds.median *
                  (now[IOP_TRAIT_NODES] / spread_of(lineage, IOP_TRAIT_NODES).median);
    double more = least / fmax(high.median, floor / 100),
           less = low.median / fmax(most, floor / 100);
    if (least >= floor && least > 3 * high.most && more > 3 * size)
        return (struct oddity){ more, least, high.median, trait };
    /* A run that was cut short may not have come to its output. */
    if (now[IOP_TRAIT_SECONDS] >= nearly_as_long * seconds.least && low.least >= floor &&
        3 * most < low.least && less * size > 3)
        return (struct oddity){ less, most, low.median, trait };
    return (struct oddity){ 0 };
}

static void compare_with(struct outcome *outcome, const struct iop_lineage *lineage,
                         const double *now) {
    static const char *const verbs[] = { "read", "wrote", "did" };
    const struct iop_rule *rule = &outcome->step_sums->fs_state->rule[IOP_UNUSUAL_RUN];
    struct oddity odd = { 0 };
    for (enum iop_trait trait = IOP_TRAIT_READ; trait <= IOP_TRAIT_META; trait++) {
        struct oddity one =
            oddity_of(lineage, now, trait, trait == IOP_TRAIT_META ? rule->ops_floor : rule->floor);
        odd = one.factor > odd.factor ? one : odd;
    }
    bool is_meta = odd.trait == IOP_TRAIT_META;
    struct iop_label (*label)(double) = is_meta ? iop_count_label : iop_size_label;
    if (odd.factor >= rule->threshold &&
        accuse(outcome, IOP_UNUSUAL_RUN, odd.factor, rule->threshold, "times"))
        iop_evaluation_fire(
            &outcome->it,
            "Check whether a change of input, settings or code explains the difference.",
            "%s %s %s%s on %s, against %s or %s in most earlier runs of \"%s\".", outcome->who,
            verbs[odd.trait], label(odd.now).text, is_meta ? " metadata operations" : "",
            outcome->profile->fs, label(odd.before).text, odd.now > odd.before ? "less" : "more",
            outcome->profile->run.name);
}

static void measure_traits(const struct iop_profile *profile, double *trait) {
    double meta = fmax(0, iop_metadata_count(&profile->counters, iop_side_of(profile->side)));
    bool is_sure = iop_profile_is_sure(profile);
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        const struct iop_transfer *transfer = &profile->transfer[d];
        /* Only runs that were well observed come here, so little can be missing. */
        double unbounded = is_sure ? known(transfer->bytes) : (double)INFINITY;
        trait[IOP_TRAIT_READ + d] = known(transfer->bytes_low);
        trait[IOP_TRAIT_READ + d + IOP_TRAIT_AT_MOST] =
            transfer->bytes_high == IOP_NO_COUNT ? unbounded : (double)transfer->bytes_high;
    }
    trait[IOP_TRAIT_META] = is_sure ? meta : 0;
    trait[IOP_TRAIT_META + IOP_TRAIT_AT_MOST] = is_sure ? meta : (double)INFINITY;
    trait[IOP_TRAIT_SECONDS] = profile->seconds;
    trait[IOP_TRAIT_NODES] = fmax(1, known(profile->run.nodes));
}

static void judge_lineage(struct outcome *outcome, struct iop_history *history) {
    const struct iop_profile *profile = outcome->profile;
    const struct iop_rule *rule = &outcome->step_sums->fs_state->rule[IOP_UNUSUAL_RUN];
    if (!rule->enabled || !profile->run.user || !profile->run.name ||
        !(profile->observed >= well_observed) || profile->seconds <= 0)
        return;
    double now[IOP_TRAITS];
    measure_traits(profile, now);
    char *key = iop_format("%s\n%s\n%s\n%s", profile->side, profile->fs, profile->run.user,
                           profile->run.name);
    struct iop_lineage *lineage = iop_history_get(history, key);
    if ((double)lineage->runs >= fmax(rule->count, 1))
        compare_with(outcome, lineage, now);
    memcpy(lineage->trait[lineage->runs++ % IOP_RUNS_KEPT], now, sizeof now);
    free(key);
}

void iop_judge_outcome(const struct iop_step_sums *step_sums, struct iop_history *history,
                       const struct iop_profile *profile) {
    char *who = iop_run_title(&profile->run);
    struct outcome outcome = { step_sums, profile, .who = who };
    if (iop_profile_is_sure(profile)) {
        judge_intensity(&outcome);
        judge_bursts(&outcome);
    }
    if (history)
        judge_lineage(&outcome, history);
    free(who);
}
