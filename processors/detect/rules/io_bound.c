/* A finished job spent most of its time doing I/O, so faster I/O would make it faster. */
#include "processors/detect/evaluation.h"
#include "runtime/base/units.h"

#include <math.h>

/* In bytes per second. Below both, a job that writes all the time still does not wait for it. */
static const double trickle_of_node = 2 << 20, trickle_of_job = 50 << 20;

static void judge(const struct iop_detect_step *step, const struct iop_profile *profile,
                  bool is_first, void *state) {
    (void)is_first;
    (void)state;
    if (!iop_profile_is_sure(profile))
        return;
    struct iop_evaluation it = { .step = step };
    const struct iop_rule *rule = &step->fs_state->rule[IOP_IO_BOUND];
    double intensity = profile->pattern.activity.intensity;
    double bytes = iop_count_or_zero(profile->transfer[IOP_READ].bytes) +
                   iop_count_or_zero(profile->transfer[IOP_WRITE].bytes);
    double busy = intensity * profile->seconds;
    /* On average a burst looks one sample longer than it was. */
    double blur = iop_count_or_zero(profile->pattern.bursts) * profile->interval;
    double trickle =
        fmin(trickle_of_node * fmax(1, iop_count_or_zero(profile->run.nodes)), trickle_of_job);
    if (busy - blur > rule->threshold * profile->seconds &&
        bytes >= fmax(rule->floor, trickle * busy) &&
        profile->seconds >= iop_seconds(rule->duration) &&
        iop_evaluation_judge_run(&it, IOP_IO_BOUND, profile, intensity, rule->threshold, "share"))
        iop_evaluation_fire(
            &it,
            "The job would gain more from faster I/O, such as larger requests or wider "
            "striping, than from more cores.",
            "%s did I/O on %s for %s of its time, %s in all.", iop_run_title(&profile->run).text,
            profile->fs, iop_percent_label(intensity).text, iop_size_label(bytes).text);
}

const struct iop_detect_rule iop_rule_io_bound = {
    .kind = { "io_bound", "severity=info threshold=0.5 floor=1GiB duration=10m",
              "A finished job of the duration and the floor's volume has an intensity above the "
              "threshold." },
    .for_local_disks = true,
    .judge_profile = judge,
};
