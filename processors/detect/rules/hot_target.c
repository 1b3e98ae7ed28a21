/* One target has far more load than is usual for it, and than the others have. */
#include "processors/detect/overload.h"
#include "runtime/base/units.h"

#include <math.h>

static const char *advice_for(const double *rate, size_t measure) {
    const double large_request = 512 << 10;
    if (measure == IOP_MEASURE_META)
        return "Spread the busy folders over more targets, or make fewer metadata operations.";
    if (rate[IOP_MEASURE_BYTES] < large_request * rate[IOP_MEASURE_OPS])
        return "The requests are small. Make them larger, or read a file that many nodes need once "
               "and broadcast it.";
    return "Stripe the busy files over more targets.";
}

/* A target is hot only against the others of its kind. If all are, that is a spike. */
static void judge(struct iop_detect_step *step) {
    const struct iop_rule *rule = &step->fs_state->rule[IOP_HOT_TARGET];
    const struct iop_heard_span *places = step->side_state->presence.places.item;
    double sum[2][IOP_LOADS] = { 0 }, count[2] = { 0, 0 };
    for (size_t t = 0; t < step->targets.count; t++) {
        count[places[t].is_metadata_target] += iop_heard_span_covers(&places[t], step->from);
        for (size_t i = 0; i < IOP_LOADS; i++)
            sum[places[t].is_metadata_target][i] += step->targets.item[t].rate[i];
    }
    for (uint32_t t = 0; t < step->targets.count; t++) {
        const double *rate = step->targets.item[t].rate,
                     others = count[places[t].is_metadata_target] - 1;
        struct iop_worst worst = { .verdict = IOP_UNSEEN };
        struct iop_evaluation it = { .step = step };
        for (size_t i = 0; i < IOP_LOADS && others > 0; i++) {
            const struct iop_baseline *baseline =
                &step->side_state->target_baselines.item[t].load[i];
            double mean = (sum[places[t].is_metadata_target][i] - rate[i]) / others;
            iop_worst_consider(&worst, i, rate[i],
                               iop_limit_by(step, baseline, rule->threshold,
                                            fmax(iop_floor_for(rule, i), rule->threshold * mean)),
                               baseline->usual);
        }
        if (worst.verdict > IOP_UNSEEN && iop_judge_target(&it, IOP_HOT_TARGET, t, worst))
            iop_report_load(&it, worst, t, advice_for(rate, worst.which));
    }
}

const struct iop_detect_rule iop_rule_hot_target = {
    .kind = { "hot_target", "threshold=4 floor=100MiB/s ops_floor=2000/s duration=5m calm=5m",
              "One target has `threshold` times its usual load, and as many times the load of"
              " the other targets." },
    .judge_step = judge,
};
