/* Someone makes very many small requests, which cost far more than their bytes. */
#include "processors/detect/offenders.h"
#include "runtime/base/units.h"

static void fire(struct iop_evaluation *it, const struct iop_load_source *source, const char *who,
                 const char *where) {
    struct iop_io_mix mix = iop_io_mix_of_rates(source->rate);
    it->alert.unit = "ops/s";
    iop_evaluation_fire(it, iop_advice_on_small_requests(&mix),
                        "%s makes %s small requests per second on %s%s.", who,
                        iop_count_label(it->alert.value).text, it->alert.fs, where);
}

static void judge(struct iop_detect_step *step) {
    iop_judge_offenders(step, (struct iop_offence){ IOP_SMALL_IO, IOP_MEASURE_SMALL,
                                                    step->fs_state->rule[IOP_SMALL_IO].threshold,
                                                    .fire = fire });
}

const struct iop_detect_rule iop_rule_small_io = {
    .kind = { "small_io", "threshold=2000/s duration=3m calm=5m",
              "A job, user or node makes more than `threshold` small reads or writes for "
              "`duration`." },
    .for_local_disks = true,
    .may_pulse = true,
    .judge_step = judge,
};
