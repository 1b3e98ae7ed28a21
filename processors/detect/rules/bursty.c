/* A finished job wrote in large, short bursts, which a burst buffer would hide from it. */
#include "processors/detect/evaluation.h"
#include "runtime/base/units.h"

static void judge(const struct iop_detect_step *step, const struct iop_profile *profile,
                  bool is_first, void *state) {
    (void)is_first;
    (void)state;
    if (!iop_profile_is_sure(profile))
        return;
    struct iop_evaluation it = { .step = step };
    const struct iop_rule *rule = &step->fs_state->rule[IOP_BURSTY];
    const struct iop_pattern *pattern = &profile->transfer[IOP_WRITE].pattern;
    if (iop_count_or_zero(pattern->bursts) >= rule->count &&
        pattern->burst_bytes > rule->threshold && pattern->activity.intensity <= rule->share &&
        pattern->burst_bytes >= rule->floor * pattern->burst_seconds &&
        iop_evaluation_judge_run(&it, IOP_BURSTY, profile, pattern->burst_bytes, rule->threshold,
                                 "B"))
        iop_evaluation_fire(
            &it,
            "A burst buffer, or writing in the background, would hide these bursts from the job.",
            "%s wrote to %s in %.0f bursts of %s and %s each.", iop_run_title(&profile->run).text,
            profile->fs, iop_count_or_zero(pattern->bursts),
            iop_size_label(pattern->burst_bytes).text,
            iop_duration_label(pattern->burst_seconds).text);
}

const struct iop_detect_rule iop_rule_bursty = {
    .kind = { "bursty", "severity=info threshold=5GiB count=3 share=20% floor=100MiB/s",
              "A finished job wrote at least `count` bursts, each larger than `threshold` and"
              " faster than `floor`, and spent at most `share` of its time on them." },
    .judge_profile = judge,
};
