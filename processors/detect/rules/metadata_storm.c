/* Someone opens, lists or stats files so fast that the metadata servers suffer. */
#include "processors/detect/offenders.h"
#include "runtime/base/units.h"

static bool is_part_of(const struct iop_load_source *part, const struct iop_load_source *source) {
    return part == source || (source->kind == IOP_LOAD_SOURCE_USER &&
                              iop_compare_text(part->user, source->user) == 0);
}

static const char *main_operation(const struct iop_detect_step *step,
                                  const struct iop_load_source *source) {
    double rate[IOP_COUNTER_COUNT] = { 0 };
    uint32_t most = IOP_OPENS;
    IOP_EACH (part, step->sources)
        if (is_part_of(*part, source))
            IOP_EACH_SAMPLE_OF (rated, *part)
                rate[rated->operation] += rated->operation_rate * iop_own_part(step, rated);
    IOP_EACH_BIT (i, IOP_OPERATIONS)
        most = rate[i] > rate[most] * (1 + 1e-9) ? (uint32_t)i : most;
    return iop_operation_name(most);
}

static void fire(struct iop_evaluation *it, const struct iop_load_source *source, const char *who,
                 const char *where) {
    struct iop_io_mix mix = iop_io_mix_of_rates(source->rate);
    it->alert.unit = "ops/s";
    it->alert.operation = main_operation(it->step, source);
    iop_evaluation_fire(it, iop_advice_on_metadata(&mix, it->alert.operation),
                        "%s does %s metadata operations per second on %s, mainly %s%s.", who,
                        iop_count_label(it->alert.value).text, it->alert.fs, it->alert.operation,
                        where);
}

static void judge(struct iop_detect_step *step) {
    iop_judge_offenders(step,
                        (struct iop_offence){ IOP_METADATA_STORM, IOP_MEASURE_META,
                                              step->fs_state->rule[IOP_METADATA_STORM].threshold,
                                              .fire = fire });
}

const struct iop_detect_rule iop_rule_metadata_storm = {
    .kind = { "metadata_storm", "threshold=2000/s duration=1m calm=5m",
              "A job, user or node makes more than `threshold` metadata operations, such as "
              "opens and stats, for `duration`." },
    .for_local_disks = true,
    .may_pulse = true,
    .judge_step = judge,
};
