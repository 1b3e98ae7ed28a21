#include "processors/detect/rules.h"
#include "runtime/base/units.h"
#include "schemas/records/levels.h"

/* Fullness wavers as files come and go, so an alert ends only this far below its threshold. */
static const double margin = 0.02;

struct resource {
    const char *name;
    double (*share_of)(const struct iop_counters *levels);
    bool is_on_metadata_targets;
};

static const struct resource resources[] = { { "space", iop_bytes_share, false },
                                             { "inodes", iop_files_share, true } };

void iop_take_gauge(const struct iop_step_sums *step_sums, const struct iop_gauge *gauge) {
    struct iop_space *space = &step_sums->fs_state->space;
    iop_time time = iop_time_of_gauge(step_sums->host, gauge);
    iop_judge_space(step_sums, time);
    uint32_t number = iop_name_index_number(&space->name_index, gauge->node);
    struct iop_target_space *target_space = &IOP_AT(space->target_spaces, number);
    if (time < target_space->time)
        return;
    IOP_EACH_BIT (i, gauge->levels.present & IOP_FULLNESS_LEVELS)
        iop_counters_set(&target_space->levels, i, gauge->levels.value[i]);
    target_space->is_metadata_target = gauge->metadata_target;
    target_space->time = time;
    space->due = IOP_MAX(space->due, time);
}

static bool judge(struct iop_evaluation *it, const struct resource *resource, const char *kind,
                  double share, bool is_covered) {
    const struct iop_rule *rule = &it->step_sums->fs_state->rule[IOP_NEARLY_FULL];
    enum iop_verdict verdict = isnan(share)                             ? IOP_UNSEEN
                               : share > rule->threshold && !is_covered ? IOP_TROUBLE
                               : share > rule->threshold - margin       ? IOP_LINGERING
                                                                        : IOP_CALM;
    it->rule = rule;
    it->subject = (struct iop_subject){ NULL, kind, resource->name };
    it->seen = (struct iop_observation){ IOP_SERVER, IOP_SINCE_LAST,
                                         it->step_sums->fs_state->space.due, verdict };
    if (!iop_evaluation_judge(it, IOP_NEARLY_FULL, share))
        return false;
    it->alert.threshold = rule->threshold;
    it->alert.unit = "share";
    it->alert.operation = resource->name;
    return true;
}

static bool is_exempt(const struct iop_step_sums *step_sums, const char *target) {
    struct iop_alert alert =
        iop_alert_of(&step_sums->fs_state->rule[IOP_NEARLY_FULL], step_sums->fs_state->space.due);
    alert.fs = step_sums->fs_state->key.fs->text;
    alert.node = target;
    return iop_incidents_exempt(&step_sums->fs_state->incidents, step_sums->host, &alert);
}

/* However many targets are over, they make one alert, and none if the whole has one. */
static void judge_resource(const struct iop_step_sums *step_sums, const struct resource *resource) {
    const struct iop_space *space = &step_sums->fs_state->space;
    struct iop_counters sum = { 0 };
    const char *fullest = NULL;
    double most = NAN, threshold = step_sums->fs_state->rule[IOP_NEARLY_FULL].threshold;
    IOP_VECTOR(const char *) over = { 0 };
    for (size_t i = 0; i < space->target_spaces.count; i++) {
        const struct iop_target_space *target_space = &space->target_spaces.item[i];
        const char *name = space->name_index.names.item[i]->text;
        double share = resource->share_of(&target_space->levels);
        if (isnan(share) || target_space->time < space->due - IOP_DAY)
            continue;
        if (target_space->is_metadata_target == resource->is_on_metadata_targets)
            iop_counters_add(&sum, &target_space->levels);
        if (share > threshold && is_exempt(step_sums, name))
            continue;
        if (share > threshold)
            *IOP_PUSH(over) = name;
        if (!fullest || share > most || (share == most && strcmp(name, fullest) < 0)) {
            fullest = name;
            most = share;
        }
    }
    struct iop_evaluation whole = { .step_sums = step_sums }, part = whole;
    if (judge(&whole, resource, "fs", resource->share_of(&sum), false))
        iop_evaluation_fire(
            &whole, "Delete or archive what is no longer needed, before writes begin to fail.",
            "%s has used %s of its %s.", whole.alert.fs, iop_percent_label(whole.alert.value).text,
            resource->name);
    if (judge(&part, resource, "targets", most,
              whole.incident && iop_incident_is_open(whole.incident))) {
        IOP_SORT(over, iop_compare_versions);
        part.alert.node = fullest;
        part.alert.nodes = (struct iop_list){ over.item, over.count };
        iop_evaluation_fire(
            &part,
            "Move files off the full targets, or stop new ones from going there: a write "
            "fails when its target is full.",
            "%s of %s has used %s of its %s; %zu of %zu targets are over the limit.", fullest,
            part.alert.fs, iop_percent_label(most).text, resource->name, over.count,
            space->target_spaces.count);
    }
    free(over.item);
}

void iop_judge_space(const struct iop_step_sums *step_sums, iop_time now) {
    struct iop_space *space = &step_sums->fs_state->space;
    if (space->due == 0 || now <= space->due)
        return;
    for (size_t i = 0; i < IOP_COUNT_OF(resources); i++)
        judge_resource(step_sums, &resources[i]);
    space->due = 0;
}
