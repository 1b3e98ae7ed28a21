/* Joins the reporters that fail at about the same time into one alert, which lasts until all are
 * well. Otherwise a failed switch would raise an alert for each of its nodes.
 *
 * When one node reaches the rule's duration, the alert also lists those that are half way there.
 * Later failures join it without a message, unless they come more than that duration after its
 * latest member, are graver, or are more than twice as many. A node that stays silent for a day is
 * no longer expected. Each partition has its own groups, so a node whose file systems are on three
 * partitions raises three alerts. */
#ifndef IOP_PROCESSORS_HEALTH_ALERT_GROUPS_H
#define IOP_PROCESSORS_HEALTH_ALERT_GROUPS_H

#include "processors/health/faults.h"

struct iop_group {
    const char *key; /* of its episode; NULL in a free slot */
    uint32_t kind, severity;
    iop_time first, last; /* when its members' troubles began */
    iop_time joined;      /* when the last of them was taken in */
    uint64_t nodes;       /* that have joined it */
    bool has_lost;        /* a member that never came back */
    bool has_members;     /* only during a review */
};

/* Starts out zeroed. */
struct iop_groups {
    IOP_VECTOR(struct iop_group) all;
    struct iop_episodes episodes;
};

/* Fires and resolves the rules about reporters. `step` has passed since the last review. */
void iop_groups_review(struct iop_groups *groups, struct iop_statuses *statuses,
                       const struct iop_processor_host *host, iop_time now, iop_time step);

bool iop_groups_any(const struct iop_groups *groups);

void iop_groups_end(struct iop_groups *groups, const struct iop_processor_host *host, iop_time now,
                    const char *reason);

void iop_groups_persist(struct iop_groups *groups, struct iop_state *state);
void iop_groups_free(struct iop_groups *groups);

#endif
