#include "processors/health/reporter_status.h"

#include "runtime/alerts/host_alerts.h"
#include "runtime/base/units.h"

const struct iop_rule_kind *const iop_health_rules[] = {
    [IOP_NODE_SILENT] = IOP_RULE_KIND("node_silent", "duration=5m calm=5m",
                                      "Nothing comes from a node, while others are heard."),
    [IOP_SOURCE_DOWN] = IOP_RULE_KIND("source_down", "duration=5m calm=5m",
                                      "An agent cannot read one of its sources."),
    [IOP_CLOCK_SKEW] = IOP_RULE_KIND("clock_skew", "threshold=30s duration=5m calm=5m",
                                     "A node's clock differs from the broker's."),
    [IOP_JOB_FEED_SILENT] = IOP_RULE_KIND("job_feed_silent", "duration=5m calm=5m",
                                          "A job feed is silent or down, while nodes are heard."),
    [IOP_REPORTER_BEHIND] =
        IOP_RULE_KIND("reporter_behind", "threshold=2m duration=1m calm=5m",
                      "An agent or a job feed is heard, but its data comes later than the "
                      "others'."),
    [IOP_TOTAL_SILENCE] = IOP_RULE_KIND("total_silence", "severity=critical duration=5m",
                                        "Nothing comes from any agent."),
    IOP_HOST_RULE_KINDS,
    NULL,
};

const struct iop_rule *iop_rule_on(struct iop_known_fs_side *fs_side,
                                   const struct iop_processor_host *host,
                                   enum iop_health_rule rule) {
    if (!fs_side->rule[rule].name)
        fs_side->rule[rule] = iop_rule_read(host->config, iop_health_rules[rule],
                                            fs_side->key.fs ? fs_side->key.fs->text : NULL);
    return &fs_side->rule[rule];
}

struct iop_known_fs_side *iop_known_fs_side(struct iop_statuses *statuses,
                                            const struct iop_name *fs, enum iop_side side) {
    return fs ? iop_fs_sides_get(&statuses->fs_sides, fs, side, sizeof statuses->feeds)
              : &statuses->feeds;
}

static struct iop_known_node *known_node(struct iop_statuses *statuses,
                                         const struct iop_name *reporter, bool is_node) {
    struct iop_known_node **node = &IOP_AT(statuses->by_reporter, reporter->id).node;
    if (*node)
        return *node;
    const char *slash = is_node ? NULL : strrchr(reporter->text, '/');
    size_t length = slash ? (size_t)(slash - reporter->text) : reporter->length;
    *node = iop_map_get(&statuses->by_name, reporter->text, length);
    if (!*node) {
        *node = *IOP_PUSH(statuses->nodes) = iop_alloc(sizeof **node);
        (*node)->name = iop_format("%.*s", (int)length, reporter->text);
        iop_map_put(&statuses->by_name, reporter->text, length, *node);
    }
    return *node;
}

/* Call it before the node's statuses move. */
static void drop_shortcuts(struct iop_statuses *statuses, const struct iop_known_node *node) {
    IOP_EACH (status, node->statuses)
        IOP_AT(statuses->by_reporter, status->reporter->id).status = NULL;
}

__attribute__((noinline)) static struct iop_reporter_status *
find_status(struct iop_statuses *statuses, struct iop_known_node *node,
            const struct iop_name *reporter, struct iop_known_fs_side *fs_side) {
    IOP_EACH_FROM (status, node->statuses, node->last_found)
        if (status->fs_side == fs_side && status->reporter == reporter)
            return status;
    if (node->statuses.count == node->statuses.capacity)
        drop_shortcuts(statuses, node);
    struct iop_reporter_status *status = IOP_PUSH(node->statuses);
    status->reporter = reporter;
    status->fs_side = fs_side;
    return status;
}

struct iop_reporter_status *iop_reporter_status(struct iop_statuses *statuses,
                                                const struct iop_name *reporter, bool is_node,
                                                const struct iop_name *fs, enum iop_side side) {
    struct iop_reporter_status *status = IOP_AT(statuses->by_reporter, reporter->id).status;
    if (status && status->fs_side->key.fs == fs && status->fs_side->key.side == side)
        return status;
    status = find_status(statuses, known_node(statuses, reporter, is_node), reporter,
                         iop_known_fs_side(statuses, fs, side));
    return statuses->by_reporter.item[reporter->id].status = status;
}

const struct iop_reporter_status *iop_latest_status(const struct iop_known_node *node) {
    const struct iop_reporter_status *latest = NULL;
    IOP_EACH (status, node->statuses)
        if (!status->gone && status->fs_side->key.fs &&
            (!latest || status->unheard.since > latest->unheard.since))
            latest = status;
    return latest;
}

static void prolong(struct iop_fault_span *fault_span, iop_time now, iop_time span) {
    fault_span->since = fault_span->since ? fault_span->since : now;
    fault_span->lasted += span;
}

/* Old times can also be a backlog. But a backlog shrinks or grows, and a wrong clock stays put. */
static void read_clock(struct iop_reporter_status *status, const struct iop_processor_host *host,
                       const struct iop_progress *progress) {
    double threshold = iop_rule_on(status->fs_side, host, IOP_CLOCK_SKEW)->threshold;
    /* A feed's progress trails its clock on purpose. */
    status->offset = progress->clock_error + (progress->fs ? progress->time - host->arrival : 0);
    bool is_steady = (double)llabs(status->offset - status->first_offset) <= threshold * 1e6 / 2;
    if (!iop_is_off_by(status, threshold)) {
        status->skewed = (struct iop_fault_span){ 0 };
    } else if (status->skewed.since &&
               (is_steady || IOP_MIN(status->offset, status->first_offset) > 0)) {
        iop_time span = IOP_MAX(0, host->arrival - status->unheard.since);
        status->skewed.lasted += IOP_MIN(span, status->interval);
    } else {
        status->falls_behind = status->skewed.since && status->offset < status->first_offset;
        status->skewed = (struct iop_fault_span){ host->arrival, 0 };
        status->first_offset = status->offset;
    }
}

/* When a node returns, each of its sources has its full time to follow. */
static void welcome_back(struct iop_known_node *node) {
    const struct iop_reporter_status *latest = iop_latest_status(node);
    if (latest && iop_is_overdue(latest))
        IOP_EACH (status, node->statuses)
            if (status->fs_side->key.fs && !status->gone)
                status->unheard.lasted = 0;
}

void iop_statuses_hear(struct iop_statuses *statuses, const struct iop_processor_host *host,
                       const struct iop_progress *progress) {
    struct iop_reporter_status *status =
        iop_reporter_status(statuses, progress->reporter, false, progress->fs, progress->side);
    if (progress->fs && (iop_is_overdue(status) || status->gone || !status->unheard.since))
        welcome_back(statuses->by_reporter.item[progress->reporter->id].node);
    status->interval = progress->interval;
    status->progress = progress->time;
    status->gone = progress->state == IOP_REPORTER_LEAVING;
    if (progress->state == IOP_REPORTER_DOWN) {
        prolong(&status->down, host->arrival, status->down.since ? status->interval : 0);
        iop_update_text(&status->reason, progress->reason);
    } else {
        status->down = (struct iop_fault_span){ 0 };
    }
    if (status->gone)
        status->skewed = (struct iop_fault_span){ 0 };
    else if (progress->state == IOP_REPORTER_UP)
        read_clock(status, host, progress);
    status->unheard = (struct iop_fault_span){ host->arrival, 0 };
}

/* One that is silent or down, or whose clock is wrong, has a rule of its own. */
static void follow_lag(struct iop_reporter_status *status, const struct iop_processor_host *host,
                       iop_time now, iop_time waited) {
    bool has_wrong_clock = status->skewed.since && !status->falls_behind;
    status->lag = status->progress ? status->fs_side->watermark - status->progress : 0;
    if (status->lag <= 0 || iop_is_overdue(status) || status->down.since || has_wrong_clock ||
        iop_seconds(status->lag) <=
            iop_rule_on(status->fs_side, host, IOP_REPORTER_BEHIND)->threshold)
        status->behind = (struct iop_fault_span){ 0 };
    else
        prolong(&status->behind, now, status->behind.since ? waited : 0);
}

/* One step is at most a third of the limit, so that no outage of the broker can use it up. */
void iop_statuses_wait(struct iop_statuses *statuses, const struct iop_processor_host *host,
                       iop_time now, iop_time waited) {
    IOP_EACH (node, statuses->nodes) {
        IOP_EACH (status, (*node)->statuses) {
            if (status->gone)
                continue;
            const struct iop_rule *rule =
                iop_rule_on(status->fs_side, host,
                            status->fs_side->key.fs ? IOP_NODE_SILENT : IOP_JOB_FEED_SILENT);
            iop_time limit = iop_limit_of(rule, status->interval);
            iop_time step = IOP_MIN(waited, IOP_MAX(0, now - status->unheard.since));
            status->unheard.lasted += IOP_MIN(step, limit / 3);
            status->gone = status->unheard.lasted >= limit + IOP_GIVEN_UP_AFTER;
            follow_lag(status, host, now, waited);
        }
    }
}

static void persist_fs_side(void *item, struct iop_state *state) {
    struct iop_known_fs_side *fs_side = item;
    iop_state_i64(state, &fs_side->watermark);
    iop_state_u64(state, &fs_side->late_samples);
}

static void persist_status(struct iop_statuses *statuses, struct iop_reporter_status *status,
                           struct iop_state *state, size_t groups) {
    struct iop_fs_side key = status->fs_side ? status->fs_side->key : (struct iop_fs_side){ 0 };
    iop_time *times[] = { &status->interval,      &status->unheard.since, &status->unheard.lasted,
                          &status->down.since,    &status->down.lasted,   &status->skewed.since,
                          &status->skewed.lasted, &status->offset,        &status->first_offset,
                          &status->first,         &status->last };
    iop_state_name(state, &status->reporter);
    iop_state_name(state, &key.fs);
    iop_state_side(state, &key.side);
    status->fs_side = iop_known_fs_side(statuses, key.fs, key.side);
    for (size_t i = 0; i < IOP_COUNT_OF(times); i++)
        iop_state_i64(state, times[i]);
    iop_state_bool(state, &status->gone);
    iop_state_bool(state, &status->tells_idleness);
    iop_state_text(state, &status->reason);
    for (size_t i = 0; i < (state->version >= 2 ? IOP_REPORTER_RULES : IOP_REPORTER_BEHIND); i++) {
        iop_state_u32(state, &status->member[i].group);
        iop_state_i64(state, &status->member[i].well);
        iop_state_require(state, status->reporter && status->member[i].group <= groups);
    }
    iop_time *added[] = { &status->behind.since, &status->behind.lasted, &status->progress,
                          &status->lag };
    for (size_t i = 0; i < IOP_COUNT_OF(added) && state->version >= 2; i++)
        iop_state_i64(state, added[i]);
    if (state->version >= 2)
        iop_state_bool(state, &status->falls_behind);
    IOP_STATE_LENGTH(state, status->gaps);
    IOP_EACH (gap, status->gaps) {
        iop_state_i64(state, &gap->from);
        iop_state_i64(state, &gap->to);
    }
}

void iop_statuses_persist(struct iop_statuses *statuses, struct iop_state *state, size_t groups) {
    iop_fs_sides_persist(&statuses->fs_sides, state, sizeof statuses->feeds, persist_fs_side);
    IOP_STATE_LENGTH(state, statuses->nodes);
    IOP_EACH (item, statuses->nodes) {
        struct iop_known_node *node = *item = *item ? *item : iop_alloc(sizeof *node);
        iop_state_text(state, &node->name);
        if (state->loading && iop_state_require(state, node->name != NULL))
            iop_map_put(&statuses->by_name, node->name, strlen(node->name), node);
        IOP_STATE_LENGTH(state, node->statuses);
        IOP_EACH (status, node->statuses)
            persist_status(statuses, status, state, groups);
    }
}

static void free_status(struct iop_reporter_status *status) {
    free((char *)status->reason);
    free(status->gaps.item);
}

void iop_statuses_forget(struct iop_statuses *statuses, struct iop_known_fs_side *fs_side) {
    IOP_EACH (node, statuses->nodes) {
        size_t kept = 0;
        drop_shortcuts(statuses, *node);
        IOP_EACH (status, (*node)->statuses) {
            if (status->fs_side == fs_side)
                free_status(status);
            else
                (*node)->statuses.item[kept++] = *status;
        }
        (*node)->statuses.count = kept;
    }
    iop_fs_sides_remove(&statuses->fs_sides, fs_side, NULL);
}

void iop_statuses_free(struct iop_statuses *statuses) {
    IOP_EACH (node, statuses->nodes) {
        IOP_EACH (status, (*node)->statuses)
            free_status(status);
        free((*node)->statuses.item);
        free((char *)(*node)->name);
        free(*node);
    }
    free(statuses->nodes.item);
    free(statuses->by_reporter.item);
    iop_map_free(&statuses->by_name);
    iop_fs_sides_free(&statuses->fs_sides, NULL);
}
