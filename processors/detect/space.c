#include "processors/detect/rules.h"
#include "runtime/util/units.h"
#include "schemas/levels.h"

/* Fullness wavers as files come and go, so an alert ends only this far below its threshold. */
static const double margin = 0.02;

struct resource {
    const char *name;
    double (*share_of)(const struct iop_counters *levels);
    bool is_on_metadata_targets;
};

static const struct resource resources[] = { { "space", iop_bytes_share, false },
                                             { "inodes", iop_files_share, true } };

void iop_take_gauge(const struct iop_scene *scene, const struct iop_gauge *gauge) {
    struct iop_space *space = &scene->watch->space;
    iop_time time = iop_time_of_gauge(scene->host, gauge);
    iop_judge_space(scene, time);
    uint32_t number = iop_roster_number(&space->roster, gauge->node);
    struct iop_store *store = &IOP_AT(space->stores, number);
    if (time < store->time)
        return;
    IOP_EACH_BIT (i, gauge->levels.present & IOP_FULLNESS_LEVELS)
        iop_counters_set(&store->levels, i, gauge->levels.value[i]);
    store->is_metadata_target = gauge->metadata_target;
    store->time = time;
    space->due = IOP_MAX(space->due, time);
}

static bool judge(struct iop_case *it, const struct resource *resource, const char *kind,
                  double share, bool is_covered) {
    const struct iop_rule *rule = &it->scene->watch->rule[IOP_NEARLY_FULL];
    enum iop_verdict verdict = isnan(share)                             ? IOP_UNSEEN
                               : share > rule->threshold && !is_covered ? IOP_TROUBLE
                               : share > rule->threshold - margin       ? IOP_LINGERING
                                                                        : IOP_CALM;
    it->rule = rule;
    it->subject = (struct iop_subject){ NULL, kind, resource->name };
    it->seen = (struct iop_observation){ IOP_SERVER, IOP_SINCE_LAST, it->scene->watch->space.due,
                                         verdict };
    if (!iop_case_judge(it, IOP_NEARLY_FULL, share))
        return false;
    it->alert.threshold = rule->threshold;
    it->alert.unit = "share";
    it->alert.operation = resource->name;
    return true;
}

static bool is_exempt(const struct iop_scene *scene, const char *target) {
    struct iop_alert alert =
        iop_alert_of(&scene->watch->rule[IOP_NEARLY_FULL], scene->watch->space.due);
    alert.fs = scene->watch->key.fs->text;
    alert.node = target;
    return iop_incidents_exempt(&scene->watch->incidents, scene->host, &alert);
}

/* However many targets are over, they make one alert, and none if the whole has one. */
static void judge_resource(const struct iop_scene *scene, const struct resource *resource) {
    const struct iop_space *space = &scene->watch->space;
    struct iop_counters sum = { 0 };
    const char *fullest = NULL;
    double most = NAN, threshold = scene->watch->rule[IOP_NEARLY_FULL].threshold;
    IOP_VECTOR(const char *) over = { 0 };
    for (size_t i = 0; i < space->stores.count; i++) {
        const struct iop_store *store = &space->stores.item[i];
        const char *name = space->roster.names.item[i]->text;
        double share = resource->share_of(&store->levels);
        if (isnan(share) || store->time < space->due - IOP_DAY)
            continue;
        if (store->is_metadata_target == resource->is_on_metadata_targets)
            iop_counters_add(&sum, &store->levels);
        if (share > threshold && is_exempt(scene, name))
            continue;
        if (share > threshold)
            *IOP_PUSH(over) = name;
        if (!fullest || share > most || (share == most && strcmp(name, fullest) < 0)) {
            fullest = name;
            most = share;
        }
    }
    struct iop_case whole = { .scene = scene }, part = whole;
    if (judge(&whole, resource, "fs", resource->share_of(&sum), false))
        iop_case_fire(&whole,
                      "Delete or archive what is no longer needed, before writes begin to fail.",
                      "%s has used %s of its %s.", whole.alert.fs,
                      iop_percent_label(whole.alert.value).text, resource->name);
    if (judge(&part, resource, "targets", most,
              whole.incident && iop_incident_is_open(whole.incident))) {
        IOP_SORT(over, iop_compare_versions);
        part.alert.node = fullest;
        part.alert.nodes = (struct iop_list){ over.item, over.count };
        iop_case_fire(&part,
                      "Move files off the full targets, or stop new ones from going there: a write "
                      "fails when its target is full.",
                      "%s of %s has used %s of its %s; %zu of %zu targets are over the limit.",
                      fullest, part.alert.fs, iop_percent_label(most).text, resource->name,
                      over.count, space->stores.count);
    }
    free(over.item);
}

void iop_judge_space(const struct iop_scene *scene, iop_time now) {
    struct iop_space *space = &scene->watch->space;
    if (space->due == 0 || now <= space->due)
        return;
    for (size_t i = 0; i < IOP_COUNT_OF(resources); i++)
        judge_resource(scene, &resources[i]);
    space->due = 0;
}
