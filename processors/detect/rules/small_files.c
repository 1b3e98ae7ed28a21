/* A job opens file after file and moves little for each, so the opens cost more than the bytes. */
#include "processors/detect/evaluation.h"
#include "runtime/base/units.h"

static void judge_job(struct iop_detect_step *step, const struct iop_load_source *source) {
    const struct iop_rule *rule = &step->fs_state->rule[IOP_SMALL_FILES];
    struct iop_io_mix mix = iop_io_mix_of_rates(source->rate);
    if (!iop_has_small_files(&mix, 2 * rule->threshold))
        return;
    enum iop_verdict verdict = iop_has_small_files(&mix, rule->threshold)
                                   ? iop_verdict_on(mix.opens, rule->ops_floor)
                                   : IOP_LINGERING;
    struct iop_evaluation it = { step, .subject.run = iop_run_at(step->runs, source->number) };
    if (!iop_evaluation_judge_step(&it, IOP_SMALL_FILES, verdict, mix.bytes / mix.opens))
        return;
    it.alert.threshold = rule->threshold;
    it.alert.unit = "B";
    it.alert.operation = "open";
    it.alert.share = fmin(1, mix.opens / step->rate[IOP_MEASURE_OPENS]);
    iop_evaluation_fire(&it, iop_small_files_advice,
                        "%s opens %s files per second on %s, and moves %s for each.",
                        iop_run_title(&it.subject.run->facts).text, iop_count_label(mix.opens).text,
                        it.alert.fs, iop_size_label(it.alert.value).text);
}

static void judge(struct iop_detect_step *step) {
    double least = step->fs_state->rule[IOP_SMALL_FILES].ops_floor / 2;
    if (step->rate[IOP_MEASURE_OPENS] <= least)
        return;
    IOP_EACH (source, step->sources)
        if ((*source)->rate[IOP_MEASURE_OPENS] > least && (*source)->kind == IOP_LOAD_SOURCE_RUN)
            judge_job(step, *source);
}

const struct iop_detect_rule iop_rule_small_files = {
    .kind = { "small_files", "severity=info threshold=1MiB ops_floor=50/s duration=10m calm=10m",
              "A job keeps opening files faster than `ops_floor`, and moves at most "
              "`threshold` for each of them." },
    .may_pulse = true,
    .judge_step = judge,
};
