/* A whole file system's bytes, requests or metadata operations are far above their baseline,
 * whoever causes that. */
#include "processors/detect/overload.h"
#include "runtime/base/units.h"

static const struct iop_name *busiest_place(const struct iop_detect_step *step, size_t measure) {
    const struct iop_rated_sample *busiest = NULL;
    IOP_EACH_RATED_SAMPLE (rated, step->side_state->sources)
        iop_step_compare(step, &busiest, rated, measure);
    return busiest ? iop_step_place(step, busiest->place) : NULL;
}

static void judge(struct iop_detect_step *step) {
    const struct iop_rule *rule = &step->fs_state->rule[IOP_LOAD_SPIKE];
    struct iop_evaluation it = { step, .subject = { NULL, "fs", "" } };
    struct iop_worst worst = { .verdict = IOP_UNSEEN };
    for (size_t i = 0; i < IOP_LOADS; i++) {
        const struct iop_baseline *baseline = &step->side_state->baselines.load[i];
        iop_worst_consider(&worst, i, step->rate[i],
                           iop_limit_by(step, baseline, rule->threshold, iop_floor_for(rule, i)),
                           baseline->usual);
    }
    if (worst.verdict > IOP_UNSEEN &&
        iop_evaluation_judge_step(&it, IOP_LOAD_SPIKE, worst.verdict, worst.value))
        iop_report_load(
            &it, worst, IOP_EVERYWHERE,
            "Ask the owners of the jobs named whether this load is meant, and to spread it "
            "over time if it is.");
    if (it.episode && worst.verdict == IOP_TROUBLE)
        it.episode->side[it.seen.side].required_node = busiest_place(step, worst.which);
}

const struct iop_detect_rule iop_rule_load_spike = {
    .kind = { "load_spike", "threshold=4 floor=200MiB/s ops_floor=5000/s duration=5m calm=5m",
              "A file system has `threshold` times its usual traffic, requests or metadata "
              "operations." },
    .needs_all_nodes = true,
    .judge_step = judge,
};
