#include "processors/detect/overload.h"

#include "runtime/base/units.h"

#include <math.h>

enum { CONTRIBUTORS = 5 };

static const char *const load_names[IOP_LOADS] = { "traffic", "requests", "metadata operations" };

/* A request of this many bytes is taken to need as long for its transfer as for all else. */
static const double break_even = 256 * 1024;

void iop_worst_consider(struct iop_worst *worst, size_t which, double value, double limit,
                        double usual) {
    if (worst->verdict == IOP_UNSEEN || value * worst->limit > worst->value * limit)
        *worst = (struct iop_worst){ which, value, limit, usual, iop_verdict_on(value, limit) };
}

double iop_floor_for(const struct iop_rule *rule, size_t measure) {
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

static struct iop_party party_of(const struct iop_detect_step *step,
                                 const struct iop_load_source *source, size_t measure,
                                 int64_t place, double whole) {
    struct iop_party party = { source->id, source->user, 0 };
    if (source->kind == IOP_LOAD_SOURCE_RUN)
        party.job = iop_run_at(step->runs, source->number)->facts.job;
    IOP_EACH_SAMPLE_OF (rated, source)
        if (party.job && whole > 0 && (place == IOP_EVERYWHERE || rated->place == place))
            party.share += rated->rate[measure] * iop_own_part(step, rated) / whole;
    return party;
}

char *iop_name_contributors(struct iop_evaluation *it, size_t measure, int64_t place,
                            double whole) {
    const struct iop_detect_step *step = it->step;
    struct iop_party *parties = iop_alloc((step->sources.count + 1) * sizeof *parties);
    struct iop_buffer text = { 0 };
    size_t count = 0;
    for (size_t i = 0; i < step->sources.count; i++)
        parties[i] = party_of(step, step->sources.item[i], measure, place, whole);
    qsort(parties, step->sources.count, sizeof *parties, compare_parties);
    for (; count < IOP_MIN(step->sources.count, CONTRIBUTORS) && parties[count].share >= 0.005;
         count++)
        iop_buffer_printf(&text, "%s%s (%s)", count ? ", " : " The load comes mostly from ",
                          parties[count].job, iop_percent_label(parties[count].share).text);
    iop_buffer_puts(&text, count ? "." : "");
    it->alert.contributors = (struct iop_list){ parties, count };
    return iop_buffer_text(&text);
}

/* Whoever has an alert of their own, or is exempt from one, need not wake anyone twice. */
static bool is_explained(const struct iop_detect_step *step, struct iop_worst worst) {
    static const enum iop_rule_number rules[IOP_LOADS] = { IOP_HEAVY_IO, IOP_SMALL_IO,
                                                           IOP_METADATA_STORM };
    double rate[2] = { 0, 0 };
    bool has_heavy = false;
    IOP_EACH (item, step->fs_state->episodes.all) {
        const struct iop_episode *episode = *item;
        for (size_t side = 0; side < 2; side++) {
            rate[side] += episode->mark == rules[worst.which] && episode->side[side].since
                              ? episode->side[side].value
                              : 0;
            has_heavy |= episode->mark == IOP_HEAVY_IO && episode->side[side].since;
        }
    }
    return fmax(rate[0], rate[1]) >= worst.value / 2 ||
           (has_heavy && worst.which == IOP_MEASURE_OPS);
}

void iop_report_load(struct iop_evaluation *it, struct iop_worst worst, int64_t place,
                     const char *advice) {
    const struct iop_detect_step *step = it->step;
    char *blame = iop_name_contributors(it, worst.which, place, worst.value);
    bool has_cache_hits = it->seen.side == IOP_CLIENT && worst.which != IOP_MEASURE_META;
    it->alert.threshold = worst.limit;
    it->alert.unit = worst.which == IOP_MEASURE_BYTES ? "B/s" : "ops/s";
    it->alert.share = worst.value / step->rate[worst.which];
    if (is_explained(step, worst))
        it->alert.severity = iop_severities[IOP_INFO];
    iop_evaluation_fire(it, advice, "%s has %s of %s%s, where up to %s is usual.%s",
                        it->alert.node ? it->alert.node : it->alert.fs,
                        load_label(worst.which, worst.value).text, load_names[worst.which],
                        has_cache_hits ? " (cache hits included)" : "",
                        load_label(worst.which, worst.usual).text, blame);
    free((void *)it->alert.contributors.items);
    free(blame);
}

bool iop_judge_target(struct iop_evaluation *it, enum iop_rule_number rule, uint32_t place,
                      struct iop_worst worst) {
    const struct iop_name *target = iop_step_place(it->step, place);
    it->subject = (struct iop_subject){ NULL, "target", target->text };
    bool is_due = iop_evaluation_judge_step(it, rule, worst.verdict, worst.value);
    if (it->episode)
        it->episode->side[IOP_SERVER].required_node = target;
    it->alert.node = target->text;
    return is_due;
}

double iop_bulk_of(const double *rate, size_t which) {
    double requests = rate[IOP_MEASURE_TIMED + which], written = rate[IOP_MEASURE_WRITTEN];
    if (which == IOP_DIRECTIONS || requests <= 0)
        return 1;
    return 1 + (which == IOP_WRITE ? written : rate[IOP_MEASURE_BYTES] - written) / requests /
                   break_even;
}

static void add_to_baselines(struct iop_baselines *baselines, const double *rate) {
    for (size_t i = 0; i < IOP_LOADS; i++)
        iop_baseline_add(&baselines->load[i], rate[i], 1);
    for (size_t i = 0; i < IOP_TIMED_MEASURES; i++)
        iop_baseline_add(&baselines->latency[i], rate[IOP_MEASURE_TIME + i] / iop_bulk_of(rate, i),
                         rate[IOP_MEASURE_TIMED + i]);
}

static void learn(const struct iop_detect_step *step, struct iop_baselines *baselines,
                  const struct iop_rule *rule, bool is_seen) {
    const struct iop_rule *slow = &step->fs_state->rule[IOP_SLOW_SERVER];
    for (size_t i = 0; i < IOP_LOADS; i++)
        iop_baseline_learn(
            &baselines->load[i], is_seen ? 1 : (double)INFINITY,
            iop_limit_by(step, &baselines->load[i], rule->threshold, iop_floor_for(rule, i)));
    for (size_t i = 0; i < IOP_TIMED_MEASURES; i++)
        iop_baseline_learn(&baselines->latency[i], slow->ops_floor,
                           iop_limit_by(step, &baselines->latency[i], slow->threshold, 0));
}

void iop_learn_baselines(struct iop_detect_step *step, bool ends_value) {
    struct iop_side_state *side_state = step->side_state;
    const struct iop_rule *rule = step->fs_state->rule;
    add_to_baselines(&side_state->baselines, step->rate);
    if (ends_value)
        learn(step, &side_state->baselines, &rule[IOP_LOAD_SPIKE], iop_step_is_seen(step));
    for (size_t t = 0; t < step->targets.count; t++) {
        add_to_baselines(&side_state->target_baselines.item[t], step->targets.item[t].rate);
        if (ends_value)
            learn(step, &side_state->target_baselines.item[t], &rule[IOP_HOT_TARGET],
                  iop_heard_span_covers(&side_state->presence.places.item[t], step->from));
    }
}
