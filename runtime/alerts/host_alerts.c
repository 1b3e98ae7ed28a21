#include "runtime/alerts/host_alerts.h"

#include "runtime/alerts/link.h"
#include "runtime/alerts/severity.h"
#include "runtime/base/calendar.h"
#include "runtime/base/units.h"
#include "runtime/system/checksum.h"
#include "schemas/formats/result_message.h"

#include <inttypes.h>

/* An id is "RULE-SUBJECT-SINCE". All but its last part is the episode's key, so the alerts topic
 * alone tells a new process what fires. */

static const struct iop_rule_kind *const kinds[] = { IOP_HOST_RULE_KINDS };

struct iop_rule iop_host_rule(const struct iop_config *config, enum iop_host_rule rule) {
    return iop_rule_read(config, kinds[rule], NULL);
}

bool iop_is_host_alert(const char *id, size_t length) {
    for (size_t i = 0; i < IOP_HOST_RULES; i++) {
        size_t name = strlen(kinds[i]->name);
        if (length > name && memcmp(id, kinds[i]->name, name) == 0 && id[name] == '-')
            return true;
    }
    return false;
}

static char *key_of(const char *rule, const char *subject) {
    return iop_format("%s-%08" PRIx32, rule, iop_checksum(subject, strlen(subject)));
}

static struct iop_processor_host host_of(const struct iop_host_alerts *alerts) {
    return (struct iop_processor_host){ .out = alerts->out, .config = alerts->config };
}

void iop_host_alerts_recall(struct iop_host_alerts *alerts, const struct iop_alert *alert) {
    if (!iop_is_host_alert(alert->id, strlen(alert->id)))
        return;
    char *key = iop_format("%.*s", (int)(strrchr(alert->id, '-') - alert->id), alert->id);
    struct iop_episode *episode = iop_episode_get(&alerts->episodes, key, alert->rule);
    episode->is_firing = iop_alert_is_firing(alert);
    episode->alert.size = 0;
    iop_result_encode(&episode->alert, &(struct iop_record){ IOP_ALERT, .alert = alert }, true);
    free(key);
}

void iop_host_alerts_fire(struct iop_host_alerts *alerts, const struct iop_rule *rule,
                          const char *subject, struct iop_alert alert) {
    struct iop_processor_host host = host_of(alerts);
    char *key = key_of(rule->name, subject);
    const struct iop_episode *episode = iop_episode_get(&alerts->episodes, key, NULL);
    struct iop_host_name name = iop_host_name();
    alert.since = alert.since == IOP_NO_TIME ? alert.time : alert.since;
    char *id = iop_format("%s-%" PRIx64, key, (uint64_t)alert.since);
    char *link = iop_alert_link(alerts->config, id);
    alert.id = id;
    alert.link = link;
    alert.node = name.text;
    alert.state = "firing";
    alert.revision = 1;
    if (rule->enabled && !(episode && episode->is_firing) &&
        !iop_episodes_exempt(&alerts->episodes, &host, &alert)) {
        iop_host_alerts_recall(alerts, &alert);
        iop_emit(&alerts->out, IOP_ALERT, &alert);
    }
    free(link);
    free(id);
    free(key);
}

static void end(struct iop_host_alerts *alerts, struct iop_episode *episode, const char *reason) {
    struct iop_processor_host host = host_of(alerts);
    iop_episode_end(episode, &host, iop_wall_clock(), reason);
}

void iop_host_alerts_resolve(struct iop_host_alerts *alerts, const struct iop_rule *rule,
                             const char *subject) {
    char *key = key_of(rule->name, subject);
    struct iop_episode *episode = iop_episode_get(&alerts->episodes, key, NULL);
    if (episode)
        end(alerts, episode, "Over");
    free(key);
}

void iop_host_alerts_check_disk(struct iop_host_alerts *alerts,
                                const struct iop_sink_instance *sink_instance) {
    double used = (double)sink_instance->disk_used, left = (double)sink_instance->disk_left;
    if (!sink_instance->place || used + left == 0)
        return;
    const char *name = sink_instance->sink->plugin.name;
    const char *path = iop_config_get(sink_instance->config, name, "path");
    struct iop_rule rule = iop_host_rule(alerts->config, IOP_SINK_DISK_FULL);
    struct iop_sink_identity sink = iop_sink_instance_identity(sink_instance);
    double least = IOP_MIN(rule.floor, (1 - rule.share) * (used + left));
    /* With a margin, so that a file that comes and goes does not raise it again and again. */
    if (!rule.enabled || left >= least * 1.2)
        iop_host_alerts_resolve(alerts, &rule, sink.text);
    if (left >= least)
        return;
    struct iop_alert alert = iop_alert_of(&rule, iop_wall_clock());
    char *summary = iop_format("The disk of the %s sink on %s is %s full, with %s left: %s", name,
                               iop_host_name().text, iop_percent_label(used / (used + left)).text,
                               iop_size_label(left).text, path);
    alert.summary = summary;
    alert.value = left;
    alert.threshold = least;
    alert.unit = "B";
    if (!alert.advice)
        alert.advice =
            "Make room on that disk; for a database, database.retention bounds its size.";
    iop_host_alerts_fire(alerts, &rule, sink.text, alert);
    free(summary);
}

static bool is_about_one_of(const struct iop_episode *episode,
                            const struct iop_sink_instances *sink_instances) {
    bool found = false;
    IOP_EACH (sink_instance, *sink_instances) {
        char *key = key_of(episode->rule, iop_sink_instance_identity(sink_instance).text);
        found |= !sink_instance->place || strcmp(key, episode->key) == 0;
        free(key);
    }
    return found;
}

void iop_host_alerts_sweep(struct iop_host_alerts *alerts,
                           const struct iop_sink_instances *sink_instances) {
    struct iop_rule loss = iop_host_rule(alerts->config, IOP_MESSAGES_LOST);
    msgpack_zone *zone = iop_zone_create();
    IOP_EACH (item, alerts->episodes.all) {
        struct iop_episode *episode = *item;
        struct iop_record fired;
        if (!episode->is_firing ||
            iop_result_decode(episode->alert.data, episode->alert.size, zone, &fired) ||
            fired.type != IOP_ALERT)
            continue;
        if (strcmp(episode->rule, loss.name) == 0) {
            if (iop_wall_clock() - fired.alert->time >= loss.calm)
                end(alerts, episode, "Past");
        } else if (sink_instances &&
                   iop_compare_text(fired.alert->node, iop_host_name().text) == 0 &&
                   !is_about_one_of(episode, sink_instances)) {
            end(alerts, episode, "The sink is no longer in use");
        }
    }
    msgpack_zone_free(zone);
    iop_episodes_sweep(&alerts->episodes, iop_wall_clock());
}

void iop_host_alerts_free(struct iop_host_alerts *alerts) {
    iop_episodes_free(&alerts->episodes);
    alerts->episodes = (struct iop_episodes){ 0 };
}
