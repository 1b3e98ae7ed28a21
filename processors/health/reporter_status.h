/* What is known of each node's reporters. A status follows one reporter on one file system: when it
 * was last heard, whether its source is down, and how far its clock or its data is off. */
#ifndef IOP_PROCESSORS_HEALTH_REPORTER_STATUS_H
#define IOP_PROCESSORS_HEALTH_REPORTER_STATUS_H

#include "runtime/alerts/rules.h"
#include "runtime/base/map.h"
#include "runtime/plugin/fs_side.h"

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

extern const struct iop_rule_kind *const iop_health_rules[];

/* A reporter that has been silent for this long is no longer expected. */
#define IOP_GIVEN_UP_AFTER IOP_DAY

/* A file system and side; without `key.fs`, the job feeds. */
struct iop_known_fs_side {
    struct iop_fs_side key;
    struct iop_rule rule[IOP_HEALTH_RULES]; /* through iop_rule_on */
    iop_time watermark;
    uint64_t late_samples;
};

/* Something wrong that has gone on without a break. */
struct iop_fault_span {
    iop_time since, lasted;
};

struct iop_gap {
    iop_time from, to;
};

struct iop_reporter_status {
    const struct iop_name *reporter; /* in a replay, the node */
    struct iop_known_fs_side *fs_side;
    iop_time interval;
    iop_time first, last; /* only in a replay */
    bool tells_idleness;  /* the same */
    bool gone;
    struct iop_fault_span unheard, down, skewed, behind;
    iop_time progress, lag; /* the second behind the watermark */
    const char *reason;     /* why it is down */
    iop_time offset;        /* of its clock from the broker's */
    iop_time first_offset;  /* the same when `skewed` began */
    bool falls_behind;      /* `skewed` began anew because its times grew older still */
    struct iop_membership {
        uint32_t group; /* 1 + its index, or 0 */
        iop_time well;
    } member[IOP_REPORTER_RULES];
    IOP_VECTOR(struct iop_gap) gaps; /* only in a replay */
};

struct iop_known_node {
    const char *name;
    IOP_VECTOR(struct iop_reporter_status) statuses;
    size_t last_found;
};

struct iop_reporter_place {
    struct iop_known_node *node;
    struct iop_reporter_status *status; /* that was asked for last; NULL once it has moved */
};

/* Starts out zeroed. */
struct iop_statuses {
    struct iop_fs_sides fs_sides;
    struct iop_known_fs_side feeds;
    IOP_VECTOR(struct iop_known_node *) nodes;
    struct iop_map by_name;
    IOP_VECTOR(struct iop_reporter_place) by_reporter;
    iop_time gapless_until; /* in a replay; steps up to there would find nothing */
};

const struct iop_rule *iop_rule_on(struct iop_known_fs_side *fs_side,
                                   const struct iop_processor_host *host,
                                   enum iop_health_rule rule);

/* `fs` may be NULL. */
struct iop_known_fs_side *iop_known_fs_side(struct iop_statuses *statuses,
                                            const struct iop_name *fs, enum iop_side side);

/* Finds or adds one. A reporter is called NODE/SOURCE, unless `is_node`. */
struct iop_reporter_status *iop_reporter_status(struct iop_statuses *statuses,
                                                const struct iop_name *reporter, bool is_node,
                                                const struct iop_name *fs, enum iop_side side);

/* Of the node's statuses on file systems, the one that was heard last. NULL if all are gone. */
const struct iop_reporter_status *iop_latest_status(const struct iop_known_node *node);

/* How long trouble must last. One or two missed readings never count. */
static inline iop_time iop_limit_of(const struct iop_rule *rule, iop_time interval) {
    return IOP_MAX(rule->duration, 3 * interval);
}

static inline bool iop_is_overdue(const struct iop_reporter_status *status) {
    return status->unheard.lasted > 2 * status->interval;
}

/* Whether its clock is wrong by more than this. A reading is sent up to an interval after it. */
static inline bool iop_is_off_by(const struct iop_reporter_status *status, double seconds) {
    return (double)IOP_MAX(status->offset, -status->offset - status->interval) > seconds * 1e6;
}

void iop_statuses_hear(struct iop_statuses *statuses, const struct iop_processor_host *host,
                       const struct iop_progress *progress);

/* Others have been heard for `waited`, up to `now`. */
void iop_statuses_wait(struct iop_statuses *statuses, const struct iop_processor_host *host,
                       iop_time now, iop_time waited);

/* With its statuses. */
void iop_statuses_forget(struct iop_statuses *statuses, struct iop_known_fs_side *fs_side);

void iop_statuses_persist(struct iop_statuses *statuses, struct iop_state *state, size_t groups);
void iop_statuses_free(struct iop_statuses *statuses);

#endif
