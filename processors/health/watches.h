/* What is known of each node's reporters. A watch follows one of them on one file system. */
#ifndef IOP_PROCESSORS_HEALTH_WATCHES_H
#define IOP_PROCESSORS_HEALTH_WATCHES_H

#include "runtime/alerts/rules.h"
#include "runtime/plugin/lane.h"
#include "runtime/util/map.h"

/* The rules about reporters come first. */
enum iop_health_rule {
    IOP_NODE_SILENT,
    IOP_SOURCE_DOWN,
    IOP_CLOCK_SKEW,
    IOP_JOB_FEED_SILENT,
    IOP_REPORTER_BEHIND,
    IOP_REPORTER_RULES,
    IOP_TOTAL_SILENCE = IOP_REPORTER_RULES,
    IOP_HEALTH_RULES
};

extern const struct iop_rule_kind iop_health_rules[];

/* A reporter that has been silent for this long is no longer expected. */
#define IOP_GIVEN_UP_AFTER IOP_DAY

/* A file system and side; without `key.fs`, the job feeds. */
struct iop_watched_lane {
    struct iop_lane key;
    struct iop_rule rule[IOP_HEALTH_RULES]; /* through iop_rule_on */
    iop_time watermark;
    uint64_t late_samples;
};

/* Something wrong that has gone on without a break. */
struct iop_spell {
    iop_time since, lasted;
};

struct iop_gap {
    iop_time from, to;
};

struct iop_watch {
    const struct iop_name *reporter; /* in a replay, the node */
    struct iop_watched_lane *lane;
    iop_time interval;
    bool gone;
    struct iop_spell unheard, down, skewed, behind;
    iop_time progress, lag; /* the second behind the watermark */
    const char *reason;     /* why it is down */
    iop_time offset;        /* of its clock from the broker's */
    iop_time first_offset;  /* the same when `skewed` began */
    bool falls_behind;      /* `skewed` began anew because its times grew older still */
    struct iop_membership {
        uint32_t group; /* 1 + its index, or 0 */
        iop_time well;
    } member[IOP_REPORTER_RULES];
    /* Only in a replay. */
    iop_time first, last;
    bool tells_idleness;
    IOP_VECTOR(struct iop_gap) gaps;
};

struct iop_watched_node {
    const char *name;
    IOP_VECTOR(struct iop_watch) watches;
};

struct iop_reporter_place {
    struct iop_watched_node *node;
    const void *last_watch; /* only to prefetch, since watches can move */
};

/* Starts out zeroed. */
struct iop_watches {
    struct iop_lanes lanes;
    struct iop_watched_lane feeds;
    IOP_VECTOR(struct iop_watched_node *) nodes;
    struct iop_map by_name;
    IOP_VECTOR(struct iop_reporter_place) by_reporter;
    iop_time gapless_until; /* in a replay; steps up to there would find nothing */
};

const struct iop_rule *iop_rule_on(struct iop_watched_lane *lane,
                                   const struct iop_processor_host *host,
                                   enum iop_health_rule rule);

/* `fs` may be NULL. */
struct iop_watched_lane *iop_watched_lane(struct iop_watches *watches, const struct iop_name *fs,
                                          enum iop_side side);

/* The node of a reporter, which is called NODE/SOURCE. */
struct iop_watched_node *iop_watched_node(struct iop_watches *watches,
                                          const struct iop_name *reporter, bool is_node);

struct iop_watch *iop_watch_of(struct iop_watched_node *node, const struct iop_name *reporter,
                               struct iop_watched_lane *lane);

/* Of the node's watches on file systems, the one that was heard last. NULL if all are gone. */
const struct iop_watch *iop_latest_watch(const struct iop_watched_node *node);

/* How long trouble must last. One or two missed readings never count. */
static inline iop_time iop_limit_of(const struct iop_rule *rule, iop_time interval) {
    return IOP_MAX(rule->duration, 3 * interval);
}

static inline bool iop_is_overdue(const struct iop_watch *watch) {
    return watch->unheard.lasted > 2 * watch->interval;
}

/* Whether its clock is wrong by more than this. A reading is sent up to an interval after it. */
static inline bool iop_is_off_by(const struct iop_watch *watch, double seconds) {
    return (double)IOP_MAX(watch->offset, -watch->offset - watch->interval) > seconds * 1e6;
}

void iop_watches_hear(struct iop_watches *watches, const struct iop_processor_host *host,
                      const struct iop_progress *progress);

/* Others have been heard for `waited`, up to `now`. */
void iop_watches_wait(struct iop_watches *watches, const struct iop_processor_host *host,
                      iop_time now, iop_time waited);

/* With its watches. */
void iop_watches_forget(struct iop_watches *watches, struct iop_watched_lane *lane);

void iop_watches_persist(struct iop_watches *watches, struct iop_state *state, size_t groups);
void iop_watches_free(struct iop_watches *watches);

#endif
