#include "processors/detect/overload.h"

#include "processors/detect/contributors.h"
#include "runtime/base/units.h"
#include "schemas/records/losses.h"

#include <math.h>

static const char *const load_names[IOP_LOADS] = { "traffic", "requests", "metadata operations" };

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
    char *blame = iop_name_contributors(it, worst, place, true);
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
    if (which >= IOP_DIRECTIONS || requests <= 0)
        return 1;
    return 1 + (which == IOP_WRITE ? written : rate[IOP_MEASURE_BYTES] - written) / requests /
                   IOP_BREAK_EVEN_BYTES;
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

void iop_learn_baselines(struct iop_detect_step *step) {
    bool ends_value = step->to / step->length % IOP_STEPS_PER_VALUE == 0;
    struct iop_side_state *side_state = step->side_state;
    const struct iop_rule *rule = step->fs_state->rule;
    iop_remember_loads(step, ends_value);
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
