#include "processors/health/summary.h"

#include "processors/health/faults.h"
#include "runtime/alerts/severity.h"
#include "runtime/base/units.h"

#include <math.h>

static void free_count(struct iop_alert_count *count) {
    free((char *)count->rule);
    free((char *)count->severity);
    free((char *)count->fs);
}

/* An alert resolves with the rule, severity and file system that it fired with. */
void iop_summary_count(struct iop_summary *summary, const struct iop_alert *alert) {
    summary->is_urgent = true;
    IOP_EACH (same, summary->firing) {
        if (iop_compare_text(same->rule, alert->rule) || iop_compare_text(same->fs, alert->fs) ||
            iop_compare_text(same->severity, alert->severity))
            continue;
        if (iop_alert_is_firing(alert)) {
            same->count++;
        } else if (--same->count == 0) {
            free_count(same);
            *same = summary->firing.item[--summary->firing.count];
        }
        return;
    }
    if (iop_alert_is_firing(alert))
        *IOP_PUSH(summary->firing) =
            (struct iop_alert_count){ iop_strdup(alert->rule), iop_strdup(alert->severity),
                                      iop_strdup(alert->fs), 1 };
}

/* The last node that each figure counted, since a node can have several statuses on a file system
 * side. */
struct tally {
    struct iop_fs_side_health *health;
    const struct iop_known_node *counted, *counted_for[IOP_REPORTER_RULES];
};

static size_t index_of(const struct iop_fs_side *fs_side) {
    return 2 * (size_t)fs_side->fs->id + fs_side->side;
}

static void count_node(struct tally *tallies, const struct iop_processor_host *host,
                       const struct iop_known_node *node) {
    const struct iop_reporter_status *latest = iop_latest_status(node);
    bool is_well = iop_is_plainly_well(node);
    IOP_EACH (status, node->statuses) {
        if (status->gone || !status->fs_side->key.fs)
            continue;
        struct tally *tally = &tallies[index_of(&status->fs_side->key)];
        struct iop_fs_side_health *health = tally->health;
        uint64_t *figures[] = { [IOP_NODE_SILENT] = &health->silent,
                                [IOP_SOURCE_DOWN] = &health->down,
                                [IOP_CLOCK_SKEW] = &health->skewed };
        health->interval = fmax(health->interval, iop_seconds(status->interval));
        health->nodes += tally->counted != node;
        tally->counted = node;
        for (enum iop_health_rule kind = 0; kind < IOP_COUNT_OF(figures) && !is_well; kind++) {
            if (iop_fault_of(host, kind, node, latest, status).verdict != IOP_TROUBLE)
                continue;
            *figures[kind] += tally->counted_for[kind] != node;
            tally->counted_for[kind] = node;
        }
    }
}

void iop_summary_send(struct iop_summary *summary, struct iop_statuses *statuses,
                      const struct iop_processor_host *host) {
    size_t count = statuses->fs_sides.count;
    struct iop_fs_side_health *fs_sides = iop_alloc(count * sizeof *fs_sides);
    struct tally *tallies = iop_alloc(statuses->fs_sides.by_name.count * sizeof *tallies);
    for (size_t i = 0; i < count; i++) {
        const struct iop_known_fs_side *fs_side = statuses->fs_sides.item[i];
        fs_sides[i] =
            (struct iop_fs_side_health){ fs_side->key.fs->text, iop_side_name(fs_side->key.side),
                                         fs_side->watermark ? fs_side->watermark : IOP_NO_TIME, NAN,
                                         .late_samples = fs_side->late_samples };
        tallies[index_of(&fs_side->key)].health = &fs_sides[i];
    }
    IOP_EACH (node, statuses->nodes)
        count_node(tallies, host, *node);
    /* An empty list is not an unknown one. */
    const void *firing = summary->firing.count ? summary->firing.item : (const void *)summary;
    iop_emit(&host->out, IOP_HEALTH,
             &(struct iop_health){ (uint64_t)host->partition,
                                   host->arrival,
                                   iop_next_revision(host, &(uint64_t){ 0 }),
                                   summary->rejects,
                                   { fs_sides, count },
                                   { firing, summary->firing.count } });
    summary->sent = host->arrival;
    summary->is_urgent = false;
    free(fs_sides);
    free(tallies);
}

void iop_summary_persist(struct iop_summary *summary, struct iop_state *state) {
    IOP_STATE_LENGTH(state, summary->firing);
    IOP_EACH (count, summary->firing) {
        iop_state_text(state, &count->rule);
        iop_state_text(state, &count->severity);
        iop_state_text(state, &count->fs);
        iop_state_u64(state, &count->count);
    }
    iop_state_u64(state, &summary->rejects);
    iop_state_i64(state, &summary->sent);
    iop_state_bool(state, &summary->is_urgent);
}

void iop_summary_free(struct iop_summary *summary) {
    IOP_EACH (count, summary->firing)
        free_count(count);
    free(summary->firing.item);
}
