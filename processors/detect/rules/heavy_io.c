/* A file system's traffic is far above its baseline, and one job has most of it. */
#include "processors/detect/offenders.h"
#include "runtime/base/units.h"

#include <math.h>

static void fire(struct iop_evaluation *it, const struct iop_load_source *source, const char *who,
                 const char *where) {
    (void)source;
    (void)where;
    it->alert.unit = "B/s";
    iop_evaluation_fire(it,
                        "Check that this much I/O is meant; if so, read shared input once and "
                        "broadcast it, or spread the transfer over time.",
                        "%s moves %s on %s, %s of its unusually high traffic%s.", who,
                        iop_rate_label(it->alert.value).text, it->alert.fs,
                        iop_percent_label(it->alert.share).text,
                        it->seen.side == IOP_CLIENT
                            ? " (client counters include cache hits, so less may reach the servers)"
                            : "");
}

/* The job's limit is its share, or what takes the whole over the top if that is more. */
static void judge(struct iop_detect_step *step) {
    const struct iop_rule *heavy = &step->fs_state->rule[IOP_HEAVY_IO];
    double total = step->rate[IOP_MEASURE_BYTES], most = 0;
    double top = iop_limit_by(step, &step->side_state->baselines.load[IOP_MEASURE_BYTES],
                              heavy->threshold, heavy->floor);
    if (iop_verdict_on(total, top) == IOP_CALM)
        return;
    IOP_EACH (source, step->sources)
        most = fmax(most, (*source)->rate[IOP_MEASURE_BYTES]);
    iop_judge_offenders(step,
                        (struct iop_offence){ IOP_HEAVY_IO, IOP_MEASURE_BYTES,
                                              fmax(heavy->share * total, top - (total - most)),
                                              fire, .is_share = true });
}

const struct iop_detect_rule iop_rule_heavy_io = {
    .kind = { "heavy_io", "threshold=4 share=50% floor=200MiB/s duration=5m calm=5m",
              "One job has `share` of a file system's traffic, while that traffic is above "
              "`floor` and `threshold` times its usual level." },
    .judge_step = judge,
};
