/* A file system or some of its targets are running out of space or inodes. */
#include "processors/detect/evaluation.h"
#include "runtime/base/units.h"
#include "schemas/records/levels.h"

#include <math.h>

/* Fullness wavers as files come and go, so an alert ends only this far below its threshold. */
static const double margin = 0.02;

struct resource {
    const char *name;
    double (*share_of)(const struct iop_counters *levels);
    bool is_on_metadata_targets;
};

static const struct resource resources[] = { { "space", iop_bytes_share, false },
                                             { "inodes", iop_files_share, true } };

static bool is_due(struct iop_evaluation *it, const struct resource *resource, const char *kind,
                   double share, bool is_covered) {
    const struct iop_rule *rule = &it->step->fs_state->rule[IOP_NEARLY_FULL];
    enum iop_verdict verdict = isnan(share)                             ? IOP_UNSEEN
                               : share > rule->threshold && !is_covered ? IOP_TROUBLE
                               : share > rule->threshold - margin       ? IOP_LINGERING
                                                                        : IOP_CALM;
    it->rule = rule;
    it->subject = (struct iop_subject){ NULL, kind, resource->name };
    it->seen = (struct iop_observation){ IOP_SERVER, IOP_SINCE_LAST, it->step->fs_state->space.due,
                                         verdict };
    if (!iop_evaluation_judge(it, IOP_NEARLY_FULL, share))
        return false;
    it->alert.threshold = rule->threshold;
    it->alert.unit = "share";
    it->alert.operation = resource->name;
    return true;
}

static bool is_exempt(const struct iop_detect_step *step, const char *target) {
    struct iop_alert alert =
        iop_alert_of(&step->fs_state->rule[IOP_NEARLY_FULL], step->fs_state->space.due);
    alert.fs = step->fs_state->key.fs->text;
    alert.node = target;
    return iop_episodes_exempt(&step->fs_state->episodes, step->host, &alert);
}

/* However many targets are over, they make one alert, and none if the whole has one. */
static void judge_resource(const struct iop_detect_step *step, const struct resource *resource) {
    const struct iop_space *space = &step->fs_state->space;
    struct iop_counters sum = { 0 };
    const char *fullest = NULL;
    double most = NAN, threshold = step->fs_state->rule[IOP_NEARLY_FULL].threshold;
    IOP_VECTOR(const char *) over = { 0 };
    for (size_t i = 0; i < space->targets.count; i++) {
        const struct iop_target_space *target = &space->targets.item[i];
        const char *name = space->name_index.names.item[i]->text;
        double share = resource->share_of(&target->levels);
        if (isnan(share) || target->time < space->due - IOP_DAY)
            continue;
        if (target->is_metadata_target == resource->is_on_metadata_targets)
            iop_counters_add(&sum, &target->levels);
        if (share > threshold && is_exempt(step, name))
            continue;
        if (share > threshold)
            *IOP_PUSH(over) = name;
        if (!fullest || share > most || (share == most && strcmp(name, fullest) < 0)) {
            fullest = name;
            most = share;
        }
    }
    struct iop_evaluation whole = { .step = step }, part = whole;
    if (is_due(&whole, resource, "fs", resource->share_of(&sum), false))
        iop_evaluation_fire(
            &whole, "Delete or archive what is no longer needed, before writes begin to fail.",
            "%s has used %s of its %s.", whole.alert.fs, iop_percent_label(whole.alert.value).text,
            resource->name);
    if (is_due(&part, resource, "targets", most,
               whole.episode && iop_episode_is_open(whole.episode))) {
        IOP_SORT(over, iop_compare_versions);
        part.alert.node = fullest;
        part.alert.nodes = (struct iop_list){ over.item, over.count };
        iop_evaluation_fire(
            &part,
            "Move files off the full targets, or stop new ones from going there: a write "
            "fails when its target is full.",
            "%s of %s has used %s of its %s; %zu of %zu targets are over the limit.", fullest,
            part.alert.fs, iop_percent_label(most).text, resource->name, over.count,
            space->targets.count);
    }
    free(over.item);
}

static void judge(const struct iop_detect_step *step) {
    for (size_t i = 0; i < IOP_COUNT_OF(resources); i++)
        judge_resource(step, &resources[i]);
}

const struct iop_detect_rule iop_rule_nearly_full = {
    .kind = { "nearly_full", "threshold=90%",
              "More than `threshold` of the space or the inodes is used, on a file system or "
              "on one of its targets." },
    .for_local_disks = true,
    .judge_gauges = judge,
};
