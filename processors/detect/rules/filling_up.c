/* By its forecast, a file system will run out of space or inodes within weeks. */
#include "processors/detect/evaluation.h"
#include "runtime/base/units.h"

/* As in a record of fullness: the bytes of the data targets, and the files of the others. */
static struct iop_counters sum_of_targets(const struct iop_space *space) {
    const uint64_t file_levels = IOP_BIT(IOP_FILES_TOTAL) | IOP_BIT(IOP_FILES_USED);
    struct iop_counters sum = { 0 };
    IOP_EACH (target, space->targets) {
        uint64_t levels = target->is_metadata_target ? file_levels : ~file_levels;
        IOP_EACH_BIT (i, target->time < space->due - IOP_DAY ? 0 : target->levels.present & levels)
            iop_counters_raise(&sum, i, target->levels.value[i]);
    }
    return sum;
}

/* A forecast comes and goes with each purge, so the alert ends only when the date is twice as far
 * off, or has been gone for the rule's calm. */
static void judge_resource(const struct iop_detect_step *step, enum iop_resource resource) {
    const struct iop_space *space = &step->fs_state->space;
    const struct iop_rule *rule = &step->fs_state->rule[IOP_FILLING_UP];
    struct iop_forecast forecast = iop_forecast_of(&space->history, resource);
    double left = forecast.outlook == IOP_WILL_FILL ? iop_seconds(forecast.date - forecast.time)
                                                    : (double)INFINITY;
    enum iop_verdict verdict = left <= rule->threshold ? IOP_TROUBLE
                               : left <= 2 * rule->threshold || forecast.outlook == IOP_IS_FULL
                                   ? IOP_LINGERING
                                   : IOP_CALM;
    struct iop_evaluation it = { step,
                                 rule,
                                 { NULL, "fs", iop_resource_names[resource] },
                                 .seen = { IOP_SERVER, IOP_SINCE_LAST, space->due, verdict } };
    if (!iop_evaluation_judge(&it, IOP_FILLING_UP, isfinite(left) ? left : 0))
        return;
    char *summary = iop_forecast_text(&forecast, it.alert.fs);
    it.alert.threshold = rule->threshold;
    it.alert.unit = "s";
    it.alert.operation = iop_resource_names[resource];
    iop_evaluation_fire(&it,
                        resource == IOP_SPACE
                            ? "Plan a purge, lower the quotas or add capacity before then."
                            : "Find who has the most files, and have small ones packed or removed "
                              "before then.",
                        "%s", summary);
    free(summary);
}

/* Once a day, when the day before is complete. */
static void judge(const struct iop_detect_step *step) {
    struct iop_space *space = &step->fs_state->space;
    if (!step->fs_state->rule[IOP_FILLING_UP].enabled)
        return;
    struct iop_counters sum = sum_of_targets(space);
    for (enum iop_resource resource = 0; resource < IOP_RESOURCES; resource++) {
        iop_time latest = space->history.latest[resource];
        if (latest && latest / IOP_DAY < space->due / IOP_DAY &&
            iop_counters_has(&sum, resource == IOP_SPACE ? IOP_BYTES_USED : IOP_FILES_USED))
            judge_resource(step, resource);
    }
    iop_usage_add(&space->history, space->due, &sum);
}

const struct iop_detect_rule iop_rule_filling_up = {
    .kind = { "filling_up", "threshold=42d calm=7d",
              "By its forecast, a file system runs out of space or inodes within the threshold." },
    .judge_gauges = judge,
};
