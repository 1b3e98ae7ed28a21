#include "processors/health/watches.h"

#include "runtime/alerts/host_alerts.h"
#include "runtime/util/units.h"

const struct iop_rule_kind iop_health_rules[] = {
    [IOP_NODE_SILENT] = { "node_silent", "duration=5m calm=5m",
                          "Nothing comes from a node, while others are heard." },
    [IOP_SOURCE_DOWN] = { "source_down", "duration=5m calm=5m",
                          "An agent cannot read one of its sources." },
    [IOP_CLOCK_SKEW] = { "clock_skew", "threshold=30s duration=5m calm=5m",
                         "A node's clock differs from the broker's." },
    [IOP_JOB_FEED_SILENT] = { "job_feed_silent", "duration=5m calm=5m",
                              "A job feed is silent or down, while nodes are heard." },
    [IOP_REPORTER_BEHIND] = { "reporter_behind", "threshold=2m duration=1m calm=5m",
                              "An agent or a job feed is heard, but its data comes later than the "
                              "others'." },
    [IOP_TOTAL_SILENCE] = { "total_silence", "severity=critical duration=5m",
                            "Nothing comes from any agent." },
    IOP_HOST_RULE_KINDS,
    { 0 },
};

const struct iop_rule *iop_rule_on(struct iop_watched_lane *lane,
                                   const struct iop_processor_host *host,
                                   enum iop_health_rule rule) {
    if (!lane->rule[rule].name)
        lane->rule[rule] = iop_rule_read(host->config, &iop_health_rules[rule],
                                         lane->key.fs ? lane->key.fs->text : NULL);
    return &lane->rule[rule];
}

struct iop_watched_lane *iop_watched_lane(struct iop_watches *watches, const struct iop_name *fs,
                                          enum iop_side side) {
    return fs ? iop_lanes_get(&watches->lanes, fs, side, sizeof watches->feeds) : &watches->feeds;
}

struct iop_watched_node *iop_watched_node(struct iop_watches *watches,
                                          const struct iop_name *reporter, bool is_node) {
    struct iop_watched_node **node = &IOP_AT(watches->by_reporter, reporter->id).node;
    if (*node)
        return *node;
    const char *slash = is_node ? NULL : strrchr(reporter->text, '/');
    size_t length = slash ? (size_t)(slash - reporter->text) : reporter->length;
    *node = iop_map_get(&watches->by_name, reporter->text, length);
    if (!*node) {
        *node = *IOP_PUSH(watches->nodes) = iop_alloc(sizeof **node);
        (*node)->name = iop_format("%.*s", (int)length, reporter->text);
        iop_map_put(&watches->by_name, reporter->text, length, *node);
    }
    return *node;
}

struct iop_watch *iop_watch_of(struct iop_watched_node *node, const struct iop_name *reporter,
                               struct iop_watched_lane *lane) {
    IOP_EACH (watch, node->watches)
        if (watch->lane == lane && watch->reporter == reporter)
            return watch;
    struct iop_watch *watch = IOP_PUSH(node->watches);
    watch->reporter = reporter;
    watch->lane = lane;
    return watch;
}

const struct iop_watch *iop_latest_watch(const struct iop_watched_node *node) {
    const struct iop_watch *latest = NULL;
    IOP_EACH (watch, node->watches)
        if (!watch->gone && watch->lane->key.fs &&
            (!latest || watch->unheard.since > latest->unheard.since))
            latest = watch;
    return latest;
}

static void prolong(struct iop_spell *spell, iop_time now, iop_time span) {
    spell->since = spell->since ? spell->since : now;
    spell->lasted += span;
}

/* Old times can also be a backlog. But a backlog shrinks or grows, and a wrong clock stays put. */
static void read_clock(struct iop_watch *watch, const struct iop_processor_host *host,
                       const struct iop_progress *progress) {
    double threshold = iop_rule_on(watch->lane, host, IOP_CLOCK_SKEW)->threshold;
    /* A feed's progress trails its clock on purpose. */
    watch->offset = progress->clock_error + (progress->fs ? progress->time - host->arrival : 0);
    bool is_steady = (double)llabs(watch->offset - watch->first_offset) <= threshold * 1e6 / 2;
    if (!iop_is_off_by(watch, threshold)) {
        watch->skewed = (struct iop_spell){ 0 };
    } else if (watch->skewed.since &&
               (is_steady || IOP_MIN(watch->offset, watch->first_offset) > 0)) {
        iop_time span = IOP_MAX(0, host->arrival - watch->unheard.since);
        watch->skewed.lasted += IOP_MIN(span, watch->interval);
    } else {
        watch->falls_behind = watch->skewed.since && watch->offset < watch->first_offset;
        watch->skewed = (struct iop_spell){ host->arrival, 0 };
        watch->first_offset = watch->offset;
    }
}

/* When a node returns, each of its sources has its full time to follow. */
static void welcome_back(struct iop_watched_node *node) {
    const struct iop_watch *latest = iop_latest_watch(node);
    if (latest && iop_is_overdue(latest))
        IOP_EACH (watch, node->watches)
            if (watch->lane->key.fs && !watch->gone)
                watch->unheard.lasted = 0;
}

static void prefetch_place(const struct iop_watches *watches, size_t id) {
    if (id >= watches->by_reporter.count || !watches->by_reporter.item[id].last_watch)
        return;
    __builtin_prefetch(watches->by_reporter.item[id].node);
    iop_prefetch(watches->by_reporter.item[id].last_watch, offsetof(struct iop_watch, member));
}

void iop_watches_hear(struct iop_watches *watches, const struct iop_processor_host *host,
                      const struct iop_progress *progress) {
    /* Reporters mostly come round in the order of their names' ids, with their nodes' between. */
    prefetch_place(watches, progress->reporter->id);
    prefetch_place(watches, progress->reporter->id + 2);
    struct iop_watched_node *node = iop_watched_node(watches, progress->reporter, false);
    struct iop_watch *watch = iop_watch_of(node, progress->reporter,
                                           iop_watched_lane(watches, progress->fs, progress->side));
    watches->by_reporter.item[progress->reporter->id].last_watch = watch;
    if (progress->fs && (iop_is_overdue(watch) || watch->gone || !watch->unheard.since))
        welcome_back(node);
    watch->interval = progress->interval;
    watch->progress = progress->time;
    watch->gone = progress->state == IOP_REPORTER_LEAVING;
    if (progress->state == IOP_REPORTER_DOWN) {
        prolong(&watch->down, host->arrival, watch->down.since ? watch->interval : 0);
        iop_update_text(&watch->reason, progress->reason);
    } else {
        watch->down = (struct iop_spell){ 0 };
    }
    if (watch->gone)
        watch->skewed = (struct iop_spell){ 0 };
    else if (progress->state == IOP_REPORTER_UP)
        read_clock(watch, host, progress);
    watch->unheard = (struct iop_spell){ host->arrival, 0 };
}

/* One that is silent or down, or whose clock is wrong, has a rule of its own. */
static void follow_lag(struct iop_watch *watch, const struct iop_processor_host *host, iop_time now,
                       iop_time waited) {
    bool has_wrong_clock = watch->skewed.since && !watch->falls_behind;
    watch->lag = watch->progress ? watch->lane->watermark - watch->progress : 0;
    if (watch->lag <= 0 || iop_is_overdue(watch) || watch->down.since || has_wrong_clock ||
        iop_seconds(watch->lag) <= iop_rule_on(watch->lane, host, IOP_REPORTER_BEHIND)->threshold)
        watch->behind = (struct iop_spell){ 0 };
    else
        prolong(&watch->behind, now, watch->behind.since ? waited : 0);
}

/* One step is at most a third of the limit, so that no outage of the broker can use it up. */
void iop_watches_wait(struct iop_watches *watches, const struct iop_processor_host *host,
                      iop_time now, iop_time waited) {
    IOP_EACH (node, watches->nodes) {
        IOP_EACH (watch, (*node)->watches) {
            if (watch->gone)
                continue;
            const struct iop_rule *rule = iop_rule_on(
                watch->lane, host, watch->lane->key.fs ? IOP_NODE_SILENT : IOP_JOB_FEED_SILENT);
            iop_time limit = iop_limit_of(rule, watch->interval);
            iop_time step = IOP_MIN(waited, IOP_MAX(0, now - watch->unheard.since));
            watch->unheard.lasted += IOP_MIN(step, limit / 3);
            watch->gone = watch->unheard.lasted >= limit + IOP_GIVEN_UP_AFTER;
            follow_lag(watch, host, now, waited);
        }
    }
}

static void persist_lane(void *item, struct iop_state *state) {
    struct iop_watched_lane *lane = item;
    iop_state_i64(state, &lane->watermark);
    iop_state_u64(state, &lane->late_samples);
}

static void persist_watch(struct iop_watches *watches, struct iop_watch *watch,
                          struct iop_state *state, size_t groups) {
    struct iop_lane key = watch->lane ? watch->lane->key : (struct iop_lane){ 0 };
    iop_time *times[] = { &watch->interval,      &watch->unheard.since, &watch->unheard.lasted,
                          &watch->down.since,    &watch->down.lasted,   &watch->skewed.since,
                          &watch->skewed.lasted, &watch->offset,        &watch->first_offset,
                          &watch->first,         &watch->last };
    iop_state_name(state, &watch->reporter);
    iop_state_name(state, &key.fs);
    iop_state_side(state, &key.side);
    watch->lane = iop_watched_lane(watches, key.fs, key.side);
    for (size_t i = 0; i < IOP_COUNT_OF(times); i++)
        iop_state_i64(state, times[i]);
    iop_state_bool(state, &watch->gone);
    iop_state_bool(state, &watch->tells_idleness);
    iop_state_text(state, &watch->reason);
    for (size_t i = 0; i < (state->version >= 2 ? IOP_REPORTER_RULES : IOP_REPORTER_BEHIND); i++) {
        iop_state_u32(state, &watch->member[i].group);
        iop_state_i64(state, &watch->member[i].well);
        iop_state_require(state, watch->reporter && watch->member[i].group <= groups);
    }
    iop_time *added[] = { &watch->behind.since, &watch->behind.lasted, &watch->progress,
                          &watch->lag };
    for (size_t i = 0; i < IOP_COUNT_OF(added) && state->version >= 2; i++)
        iop_state_i64(state, added[i]);
    if (state->version >= 2)
        iop_state_bool(state, &watch->falls_behind);
    IOP_STATE_LENGTH(state, watch->gaps);
    IOP_EACH (gap, watch->gaps) {
        iop_state_i64(state, &gap->from);
        iop_state_i64(state, &gap->to);
    }
}

void iop_watches_persist(struct iop_watches *watches, struct iop_state *state, size_t groups) {
    iop_lanes_persist(&watches->lanes, state, sizeof watches->feeds, persist_lane);
    IOP_STATE_LENGTH(state, watches->nodes);
    IOP_EACH (item, watches->nodes) {
        struct iop_watched_node *node = *item = *item ? *item : iop_alloc(sizeof *node);
        iop_state_text(state, &node->name);
        if (state->loading && iop_state_require(state, node->name != NULL))
            iop_map_put(&watches->by_name, node->name, strlen(node->name), node);
        IOP_STATE_LENGTH(state, node->watches);
        IOP_EACH (watch, node->watches)
            persist_watch(watches, watch, state, groups);
    }
}

static void free_watch(struct iop_watch *watch) {
    free((char *)watch->reason);
    free(watch->gaps.item);
}

void iop_watches_forget(struct iop_watches *watches, struct iop_watched_lane *lane) {
    IOP_EACH (node, watches->nodes) {
        size_t kept = 0;
        IOP_EACH (watch, (*node)->watches) {
            if (watch->lane == lane)
                free_watch(watch);
            else
                (*node)->watches.item[kept++] = *watch;
        }
        (*node)->watches.count = kept;
    }
    iop_lanes_remove(&watches->lanes, lane, NULL);
}

void iop_watches_free(struct iop_watches *watches) {
    IOP_EACH (node, watches->nodes) {
        IOP_EACH (watch, (*node)->watches)
            free_watch(watch);
        free((*node)->watches.item);
        free((char *)(*node)->name);
        free(*node);
    }
    free(watches->nodes.item);
    free(watches->by_reporter.item);
    iop_map_free(&watches->by_name);
    iop_lanes_free(&watches->lanes, NULL);
}
