/* The life of an alert. An episode is one rule's trouble with one subject. Trouble that lasts for
 * the rule's duration fires one alert, which resolves once it has been calm for long enough.
 * Clients and servers each give their own verdicts on the same episode. */
#ifndef IOP_RUNTIME_ALERTS_EPISODES_H
#define IOP_RUNTIME_ALERTS_EPISODES_H

#include "runtime/alerts/exemptions.h"
#include "runtime/alerts/rules.h"
#include "runtime/base/map.h"

enum iop_verdict {
    IOP_CALM,
    IOP_UNSEEN,    /* the data is missing, which is neither */
    IOP_LINGERING, /* under the limit, but not by enough to call it over */
    IOP_TROUBLE,
};

/* What one side has seen. */
struct iop_evidence {
    iop_time since; /* 0 while it sees nothing amiss */
    iop_time lasted;
    iop_time quiet, unseen; /* since the trouble was last seen */
    iop_time until;         /* of its latest verdict */
    double value;
    const struct iop_name
        *required_node; /* for the rule's own use: who must be heard for calm to count */
};

struct iop_episode {
    const char *key, *rule;
    uint64_t mark;  /* for the rule's own use */
    uint32_t owner; /* a number to find it by, or 0; see iop_episode_set_owner */
    struct iop_episode *same_owner;
    iop_time owner_start; /* for the rule's own use, and not saved */
    bool is_firing;
    iop_time ended; /* when it last resolved, or 0 */
    struct iop_evidence side[2];
    struct iop_buffer alert; /* as it fired */
};

/* Starts out zeroed. */
struct iop_episodes {
    IOP_VECTOR(struct iop_episode *) all;
    struct iop_map by_key;
    struct iop_sparse by_owner;
    struct iop_exemptions *exemptions;
};

/* The key tells an episode from all others, on any file system and partition, and with the time of
 * its beginning makes its alert's id. Without `rule` it is only looked for, and may be NULL. */
struct iop_episode *iop_episode_get(struct iop_episodes *episodes, const char *key,
                                    const char *rule);

void iop_episode_set_owner(struct iop_episodes *episodes, struct iop_episode *episode,
                           uint32_t owner);

/* The first of a chain, oldest first, or NULL. */
static inline struct iop_episode *iop_episodes_of(const struct iop_episodes *episodes,
                                                  uint32_t owner) {
    return iop_sparse_get(&episodes->by_owner, owner);
}

/* For `from`: the end of this side's last verdict while it sees trouble, and else `to`. */
#define IOP_SINCE_LAST IOP_NO_TIME

/* One side's verdict on a span of time. */
struct iop_observation {
    enum iop_side side;
    iop_time from, to;
    enum iop_verdict verdict;
};

/* Resolves the episode when that is due. Returns whether it is due to fire. */
bool iop_episode_observe(struct iop_episode *episode, const struct iop_processor_host *host,
                         const struct iop_rule *rule, struct iop_observation seen);

/* An alert of the rule in which all else is unknown. */
struct iop_alert iop_alert_of(const struct iop_rule *rule, iop_time time);

/* Whether the alert, as far as it is filled in, would be held back. */
bool iop_episodes_exempt(struct iop_episodes *episodes, const struct iop_processor_host *host,
                         const struct iop_alert *alert);

/* Adds the id, the state and, if it is not set, `since`. Returns false if it is exempt. */
bool iop_episode_fire(struct iop_episodes *episodes, struct iop_episode *episode,
                      const struct iop_processor_host *host, struct iop_alert *alert);

/* Ends it, and resolves it if it fires. The summary is "REASON: " and the one that it fired with.
 */
void iop_episode_end(struct iop_episode *episode, const struct iop_processor_host *host,
                     iop_time time, const char *reason);

static inline bool iop_episode_is_open(const struct iop_episode *episode) {
    return episode->is_firing || episode->side[IOP_CLIENT].since || episode->side[IOP_SERVER].since;
}

/* Frees those that have been over for long, or never fired. */
void iop_episodes_sweep(struct iop_episodes *episodes, iop_time time);

void iop_episodes_persist(struct iop_episodes *episodes, struct iop_state *state);
void iop_episodes_free(struct iop_episodes *episodes);

#endif
