#include "processors/detect/rules.h"
#include "runtime/base/units.h"

#include <math.h>

enum { CONTRIBUTORS = 5, LATENCIES = 3, EVERYWHERE = -1 };

static const char *const load_names[IOP_LOADS] = { "traffic", "requests", "metadata operations" };
static const char *const latency_names[LATENCIES] = { "read", "write", "metadata" };

/* A request of this many bytes is taken to need as long for its transfer as for all else. */
static const double break_even = 256 * 1024;

/* A metadata server answers from memory or flash, so it is slow long before a disk is. */
static const double metadata_floor_share = 0.25;

/* The measure that is furthest over its limit. */
struct worst {
    size_t which;
    double value, limit, usual;
    enum iop_verdict verdict;
};

double iop_limit_by(const struct iop_step_sums *step_sums, const struct iop_baseline *baseline,
                    double factor, double floor) {
    return baseline->learned >= step_sums->warm_after ? fmax(factor * baseline->usual, floor)
                                                      : (double)INFINITY;
}

static void consider(struct worst *worst, size_t which, double value, double limit, double usual) {
    if (worst->verdict == IOP_UNSEEN || value * worst->limit > worst->value * limit)
        *worst = (struct worst){ which, value, limit, usual, iop_verdict_on(value, limit) };
}

static double floor_for(const struct iop_rule *rule, size_t measure) {
    return measure == IOP_MEASURE_BYTES ? rule->floor : rule->ops_floor;
}

static struct iop_label load_label(size_t measure, double rate) {
    struct iop_label label =
        measure == IOP_MEASURE_BYTES ? iop_rate_label(rate) : iop_count_label(rate);
    if (measure != IOP_MEASURE_BYTES)
        strncat(label.text, "/s", sizeof label.text - strlen(label.text) - 1);
    return label;
}

static int compare_parties(const void *a, const void *b) {
    const struct iop_party *x = a, *y = b;
    int order = IOP_COMPARE(llround(y->share * 1e9), llround(x->share * 1e9));
    return order ? order : iop_compare_text(x->job, y->job);
}

static struct iop_party party_of(const struct iop_step_sums *step_sums,
                                 const struct iop_load_source *load_source, size_t measure,
                                 int64_t place, double whole) {
    struct iop_party party = { load_source->id, load_source->user, 0 };
    if (load_source->kind == IOP_LOAD_SOURCE_RUN)
        party.job = step_sums->runs->item[load_source->number].facts.job;
    IOP_EACH (sample_rates, load_source->rate_list)
        if (party.job && whole > 0 && (*sample_rates)->is_own &&
            (place == EVERYWHERE || (*sample_rates)->place == place))
            party.share += (*sample_rates)->rate[measure] * (*sample_rates)->own_part / whole;
    return party;
}

/* Sets the alert's contributors, whose items the caller frees, and returns a sentence about them.
 */
static char *name_contributors(struct iop_evaluation *it, size_t measure, int64_t place,
                               double whole) {
    const struct iop_step_sums *step_sums = it->step_sums;
    struct iop_party *parties = iop_alloc((step_sums->load_sources.count + 1) * sizeof *parties);
    struct iop_buffer text = { 0 };
    size_t count = 0;
    for (size_t i = 0; i < step_sums->load_sources.count; i++)
        parties[i] = party_of(step_sums, step_sums->load_sources.item[i], measure, place, whole);
    qsort(parties, step_sums->load_sources.count, sizeof *parties, compare_parties);
    for (; count < IOP_MIN(step_sums->load_sources.count, CONTRIBUTORS) &&
           parties[count].share >= 0.005;
         count++)
        iop_buffer_printf(&text, "%s%s (%s)", count ? ", " : " The load comes mostly from ",
                          parties[count].job, iop_percent_label(parties[count].share).text);
    iop_buffer_puts(&text, count ? "." : "");
    it->alert.contributors = (struct iop_list){ parties, count };
    return iop_buffer_text(&text);
}

/* Whoever has an alert of their own, or is exempt from one, need not wake anyone twice. */
static bool is_explained(const struct iop_step_sums *step_sums, struct worst worst) {
    static const enum iop_rule_number rules[IOP_LOADS] = { IOP_HEAVY_IO, IOP_SMALL_IO,
                                                           IOP_METADATA_STORM };
    double rate[2] = { 0, 0 };
    bool has_heavy = false;
    IOP_EACH (item, step_sums->fs_state->incidents.all) {
        const struct iop_incident *incident = *item;
        for (size_t side = 0; side < 2; side++) {
            rate[side] += incident->mark == rules[worst.which] && incident->side[side].since
                              ? incident->side[side].value
                              : 0;
            has_heavy |= incident->mark == IOP_HEAVY_IO && incident->side[side].since;
        }
    }
    return fmax(rate[0], rate[1]) >= worst.value / 2 ||
           (has_heavy && worst.which == IOP_MEASURE_OPS);
}

static void report_load(struct iop_evaluation *it, struct worst worst, int64_t place,
                        const char *advice) {
    const struct iop_step_sums *step_sums = it->step_sums;
    char *blame = name_contributors(it, worst.which, place, worst.value);
    bool has_cache_hits = it->seen.side == IOP_CLIENT && worst.which != IOP_MEASURE_META;
    it->alert.threshold = worst.limit;
    it->alert.unit = worst.which == IOP_MEASURE_BYTES ? "B/s" : "ops/s";
    it->alert.share = worst.value / step_sums->rate[worst.which];
    if (is_explained(step_sums, worst))
        it->alert.severity = iop_severities[IOP_INFO];
    iop_evaluation_fire(it, advice, "%s has %s of %s%s, where up to %s is usual.%s",
                        it->alert.node ? it->alert.node : it->alert.fs,
                        load_label(worst.which, worst.value).text, load_names[worst.which],
                        has_cache_hits ? " (cache hits included)" : "",
                        load_label(worst.which, worst.usual).text, blame);
    free((void *)it->alert.contributors.items);
    free(blame);
}

static const struct iop_name *busiest_place(const struct iop_step_sums *step_sums, size_t measure) {
    const struct iop_sample_rates *busiest = NULL;
    IOP_EACH_SAMPLE_RATES(sample_rates, step_sums->side_state->load_sources)
    iop_step_sums_compare(step_sums, &busiest, *sample_rates, measure);
    return busiest ? iop_step_sums_place(step_sums, busiest->place) : NULL;
}

static void judge_spike(struct iop_step_sums *step_sums) {
    const struct iop_rule *rule = &step_sums->fs_state->rule[IOP_LOAD_SPIKE];
    struct iop_evaluation it = { step_sums, .subject = { NULL, "fs", "" } };
    struct worst worst = { .verdict = IOP_UNSEEN };
    for (size_t i = 0; i < IOP_LOADS; i++) {
        const struct iop_baseline *baseline = &step_sums->side_state->baselines.load[i];
        consider(&worst, i, step_sums->rate[i],
                 iop_limit_by(step_sums, baseline, rule->threshold, floor_for(rule, i)),
                 baseline->usual);
    }
    if (worst.verdict > IOP_UNSEEN &&
        iop_evaluation_judge_step(&it, IOP_LOAD_SPIKE, worst.verdict, worst.value))
        report_load(&it, worst, EVERYWHERE,
                    "Ask the owners of the jobs named whether this load is meant, and to spread it "
                    "over time if it is.");
    if (it.incident && worst.verdict == IOP_TROUBLE)
        it.incident->side[it.seen.side].required_node = busiest_place(step_sums, worst.which);
}

/* Returns whether the incident is due to fire. */
static bool judge_target(struct iop_evaluation *it, enum iop_rule_number rule, uint32_t place,
                         struct worst worst) {
    const struct iop_name *target = iop_step_sums_place(it->step_sums, place);
    it->subject = (struct iop_subject){ NULL, "target", target->text };
    bool is_due = iop_evaluation_judge_step(it, rule, worst.verdict, worst.value);
    if (it->incident)
        it->incident->side[IOP_SERVER].required_node = target;
    it->alert.node = target->text;
    return is_due;
}

/* A target is hot only against the others of its kind. If all are, that is a spike. */
static void judge_hot_targets(struct iop_step_sums *step_sums) {
    const struct iop_rule *rule = &step_sums->fs_state->rule[IOP_HOT_TARGET];
    const struct iop_heard_span *places = step_sums->side_state->presence.places.item;
    double sum[2][IOP_LOADS] = { 0 }, count[2] = { 0, 0 };
    for (size_t t = 0; t < step_sums->targets.count; t++) {
        count[places[t].is_metadata_target] += iop_heard_span_covers(&places[t], step_sums->from);
        for (size_t i = 0; i < IOP_LOADS; i++)
            sum[places[t].is_metadata_target][i] += step_sums->targets.item[t].rate[i];
    }
    for (uint32_t t = 0; t < step_sums->targets.count; t++) {
        const double *rate = step_sums->targets.item[t].rate,
                     others = count[places[t].is_metadata_target] - 1;
        struct worst worst = { .verdict = IOP_UNSEEN };
        struct iop_evaluation it = { .step_sums = step_sums };
        for (size_t i = 0; i < IOP_LOADS && others > 0; i++) {
            const struct iop_baseline *baseline =
                &step_sums->side_state->target_baselines.item[t].load[i];
            double mean = (sum[places[t].is_metadata_target][i] - rate[i]) / others;
            consider(&worst, i, rate[i],
                     iop_limit_by(step_sums, baseline, rule->threshold,
                                  fmax(floor_for(rule, i), rule->threshold * mean)),
                     baseline->usual);
        }
        if (worst.verdict > IOP_UNSEEN && judge_target(&it, IOP_HOT_TARGET, t, worst))
            report_load(&it, worst, t,
                        "Stripe the busy files, or spread the busy folders, over more targets.");
    }
}

/* How many times as long as a tiny request the mean one should take. The baselines of latency are
 * those of tiny requests, or a turn to larger ones would look like a fault. */
static double bulk_of(const double *rate, size_t which) {
    double requests = rate[IOP_MEASURE_TIMED + which], written = rate[IOP_MEASURE_WRITTEN];
    if (which == IOP_DIRECTIONS || requests <= 0)
        return 1;
    return 1 + (which == IOP_WRITE ? written : rate[IOP_MEASURE_BYTES] - written) / requests /
                   break_even;
}

static double latency_limit(const struct iop_step_sums *step_sums,
                            const struct iop_baselines *baselines, size_t which, double bulk) {
    const struct iop_rule *rule = &step_sums->fs_state->rule[IOP_SLOW_SERVER];
    bool is_quick = which == IOP_DIRECTIONS && step_sums->side_state->side == IOP_SERVER;
    return iop_limit_by(step_sums, &baselines->latency[which], rule->threshold * bulk,
                        rule->floor * (is_quick ? metadata_floor_share : 1));
}

/* Without enough requests there is no telling: a server that hangs completes none. */
static struct worst worst_latency(const struct iop_step_sums *step_sums,
                                  const struct iop_baselines *baselines, const double *rate) {
    const struct iop_rule *rule = &step_sums->fs_state->rule[IOP_SLOW_SERVER];
    struct worst worst = { .verdict = IOP_UNSEEN };
    for (size_t i = 0; i < LATENCIES; i++)
        if (rate[IOP_MEASURE_TIMED + i] >= rule->ops_floor && rate[IOP_MEASURE_TIMED + i] > 0)
            consider(&worst, i, rate[IOP_MEASURE_TIME + i] / rate[IOP_MEASURE_TIMED + i],
                     latency_limit(step_sums, baselines, i, bulk_of(rate, i)),
                     baselines->latency[i].usual * bulk_of(rate, i));
    return worst;
}

static void report_latency(struct iop_evaluation *it, struct worst worst, int64_t place) {
    const double *rate =
        place == EVERYWHERE ? it->step_sums->rate : it->step_sums->targets.item[place].rate;
    size_t measure = worst.which < IOP_DIRECTIONS ? IOP_MEASURE_OPS : IOP_MEASURE_META;
    char *blame = name_contributors(it, measure, place, rate[measure]);
    it->alert.threshold = worst.limit;
    it->alert.unit = "s";
    it->alert.operation = latency_names[worst.which];
    it->alert.share = rate[measure] / it->step_sums->rate[measure];
    iop_evaluation_fire(
        it,
        "Look at the servers for a failed disk, a rebuild or a network fault; if there "
        "is none, the load is the cause.",
        "%s takes %s for a %s request, where up to %s is usual.%s",
        it->alert.node ? it->alert.node : it->alert.fs, iop_duration_label(worst.value).text,
        it->alert.operation, iop_duration_label(worst.usual).text, blame);
    free((void *)it->alert.contributors.items);
    free(blame);
}

static iop_time grain_of(const struct iop_side_state *side_state) {
    iop_time grain = 0;
    IOP_EACH_SAMPLE_RATES(sample_rates, side_state->load_sources)
    grain = IOP_MAX(grain, (*sample_rates)->end - (*sample_rates)->begin);
    return grain;
}

/* If most targets are slow it is one alert, for the file system. */
static void judge_latency(struct iop_step_sums *step_sums) {
    struct iop_side_state *side_state = step_sums->side_state;
    struct iop_evaluation whole = { step_sums, .subject = { NULL, "fs", "" } };
    size_t slow = 0, known = 0;
    for (size_t t = 0; t < step_sums->targets.count; t++) {
        enum iop_verdict verdict = worst_latency(step_sums, &side_state->target_baselines.item[t],
                                                 step_sums->targets.item[t].rate)
                                       .verdict;
        slow += verdict > IOP_UNSEEN;
        known += verdict != IOP_UNSEEN;
    }
    bool is_general = side_state->side == IOP_CLIENT || (slow > 2 && 2 * slow > known);
    struct worst worst = worst_latency(step_sums, &side_state->baselines, step_sums->rate);
    if (worst.verdict == IOP_UNSEEN || (is_general && worst.verdict != IOP_CALM))
        if (iop_evaluation_judge_step(&whole, IOP_SLOW_SERVER, worst.verdict, worst.value) &&
            (side_state->side == IOP_SERVER ||
             !iop_evaluation_must_yield(&whole, 1e-9, grain_of(side_state))))
            report_latency(&whole, worst, EVERYWHERE);
    bool is_covered = is_general && (worst.verdict == IOP_TROUBLE ||
                                     (whole.incident && whole.incident->is_firing));
    for (uint32_t t = 0; t < step_sums->targets.count; t++) {
        struct iop_evaluation it = { .step_sums = step_sums };
        worst = worst_latency(step_sums, &side_state->target_baselines.item[t],
                              step_sums->targets.item[t].rate);
        if (worst.verdict == IOP_TROUBLE && is_covered)
            worst.verdict = IOP_LINGERING;
        if (worst.verdict != IOP_CALM && judge_target(&it, IOP_SLOW_SERVER, t, worst))
            report_latency(&it, worst, t);
    }
}

static void add_to_baselines(struct iop_baselines *baselines, const double *rate) {
    for (size_t i = 0; i < IOP_LOADS; i++)
        iop_baseline_add(&baselines->load[i], rate[i], 1);
    for (size_t i = 0; i < LATENCIES; i++)
        iop_baseline_add(&baselines->latency[i], rate[IOP_MEASURE_TIME + i] / bulk_of(rate, i),
                         rate[IOP_MEASURE_TIMED + i]);
}

static void learn(const struct iop_step_sums *step_sums, struct iop_baselines *baselines,
                  const struct iop_rule *rule, bool is_seen) {
    const struct iop_rule *slow = &step_sums->fs_state->rule[IOP_SLOW_SERVER];
    for (size_t i = 0; i < IOP_LOADS; i++)
        iop_baseline_learn(
            &baselines->load[i], is_seen ? 1 : (double)INFINITY,
            iop_limit_by(step_sums, &baselines->load[i], rule->threshold, floor_for(rule, i)));
    for (size_t i = 0; i < LATENCIES; i++)
        iop_baseline_learn(&baselines->latency[i], slow->ops_floor,
                           iop_limit_by(step_sums, &baselines->latency[i], slow->threshold, 0));
}

void iop_judge_strain(struct iop_step_sums *step_sums, bool learns) {
    struct iop_side_state *side_state = step_sums->side_state;
    const struct iop_rule *rule = step_sums->fs_state->rule;
    IOP_EXTEND(side_state->target_baselines, step_sums->targets.count);
    judge_spike(step_sums);
    judge_hot_targets(step_sums);
    judge_latency(step_sums);

    add_to_baselines(&side_state->baselines, step_sums->rate);
    if (learns)
        learn(step_sums, &side_state->baselines, &rule[IOP_LOAD_SPIKE],
              iop_step_sums_is_seen(step_sums));
    for (size_t t = 0; t < step_sums->targets.count; t++) {
        add_to_baselines(&side_state->target_baselines.item[t], step_sums->targets.item[t].rate);
        if (learns)
            learn(step_sums, &side_state->target_baselines.item[t], &rule[IOP_HOT_TARGET],
                  iop_heard_span_covers(&side_state->presence.places.item[t], step_sums->from));
    }
}
