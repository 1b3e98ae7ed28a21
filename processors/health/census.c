#include "processors/health/census.h"

#include "processors/health/symptoms.h"
#include "runtime/alerts/words.h"
#include "runtime/util/units.h"

#include <math.h>

static void free_count(struct iop_alert_count *count) {
    free((char *)count->rule);
    free((char *)count->severity);
    free((char *)count->fs);
}

/* An alert resolves with the rule, severity and file system that it fired with. */
void iop_census_count(struct iop_census *census, const struct iop_alert *alert) {
    census->is_urgent = true;
    IOP_EACH (same, census->firing) {
        if (iop_compare_text(same->rule, alert->rule) || iop_compare_text(same->fs, alert->fs) ||
            iop_compare_text(same->severity, alert->severity))
            continue;
        if (iop_alert_is_firing(alert)) {
            same->count++;
        } else if (--same->count == 0) {
            free_count(same);
            *same = census->firing.item[--census->firing.count];
        }
        return;
    }
    if (iop_alert_is_firing(alert))
        *IOP_PUSH(census->firing) =
            (struct iop_alert_count){ iop_strdup(alert->rule), iop_strdup(alert->severity),
                                      iop_strdup(alert->fs), 1 };
}

/* The last node that each figure counted, since a node can have several watches on a lane. */
struct tally {
    struct iop_lane_health *health;
    const struct iop_watched_node *counted, *counted_for[IOP_REPORTER_RULES];
};

static size_t index_of(const struct iop_lane *lane) {
    return 2 * (size_t)lane->fs->id + lane->side;
}

static void count_node(struct tally *tallies, const struct iop_processor_host *host,
                       const struct iop_watched_node *node) {
    const struct iop_watch *latest = iop_latest_watch(node);
    bool is_well = iop_is_plainly_well(node);
    IOP_EACH (watch, node->watches) {
        if (watch->gone || !watch->lane->key.fs)
            continue;
        struct tally *tally = &tallies[index_of(&watch->lane->key)];
        struct iop_lane_health *health = tally->health;
        uint64_t *figures[] = { [IOP_NODE_SILENT] = &health->silent,
                                [IOP_SOURCE_DOWN] = &health->down,
                                [IOP_CLOCK_SKEW] = &health->skewed };
        health->interval = fmax(health->interval, iop_seconds(watch->interval));
        health->nodes += tally->counted != node;
        tally->counted = node;
        for (enum iop_health_rule kind = 0; kind < IOP_COUNT_OF(figures) && !is_well; kind++) {
            if (iop_symptom_of(host, kind, node, latest, watch).verdict != IOP_TROUBLE)
                continue;
            *figures[kind] += tally->counted_for[kind] != node;
            tally->counted_for[kind] = node;
        }
    }
}

void iop_census_send(struct iop_census *census, struct iop_watches *watches,
                     const struct iop_processor_host *host) {
    size_t count = watches->lanes.count;
    struct iop_lane_health *lanes = iop_alloc(count * sizeof *lanes);
    struct tally *tallies = iop_alloc(watches->lanes.by_name.count * sizeof *tallies);
    for (size_t i = 0; i < count; i++) {
        const struct iop_watched_lane *lane = watches->lanes.item[i];
        lanes[i] = (struct iop_lane_health){ lane->key.fs->text, iop_side_name(lane->key.side),
                                             lane->watermark ? lane->watermark : IOP_NO_TIME, NAN,
                                             .late_samples = lane->late_samples };
        tallies[index_of(&lane->key)].health = &lanes[i];
    }
    IOP_EACH (node, watches->nodes)
        count_node(tallies, host, *node);
    /* An empty list is not an unknown one. */
    const void *firing = census->firing.count ? census->firing.item : (const void *)census;
    iop_emit(&host->out, IOP_HEALTH,
             &(struct iop_health){ (uint64_t)host->partition,
                                   host->arrival,
                                   iop_next_revision(host, &(uint64_t){ 0 }),
                                   census->rejects,
                                   { lanes, count },
                                   { firing, census->firing.count } });
    census->sent = host->arrival;
    census->is_urgent = false;
    free(lanes);
    free(tallies);
}

void iop_census_persist(struct iop_census *census, struct iop_state *state) {
    IOP_STATE_LENGTH(state, census->firing);
    IOP_EACH (count, census->firing) {
        iop_state_text(state, &count->rule);
        iop_state_text(state, &count->severity);
        iop_state_text(state, &count->fs);
        iop_state_u64(state, &count->count);
    }
    iop_state_u64(state, &census->rejects);
    iop_state_i64(state, &census->sent);
    iop_state_bool(state, &census->is_urgent);
}

void iop_census_free(struct iop_census *census) {
    IOP_EACH (count, census->firing)
        free_count(count);
    free(census->firing.item);
}
