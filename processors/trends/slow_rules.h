/* The rules slow_period and slow_probe. They see each probe as it comes, and nothing after it. */
#ifndef IOP_PROCESSORS_TRENDS_SLOW_RULES_H
#define IOP_PROCESSORS_TRENDS_SLOW_RULES_H

#include "runtime/alerts/episodes.h"
#include "runtime/trends/history.h"

extern const struct iop_rule_kind *const iop_slowness_rules[];

struct iop_slowness {
    const struct iop_processor_host *host;
    const struct iop_trend_settings *settings;
    struct iop_episodes *episodes;
    struct iop_probe_history *history;
};

/* After a series got a new latest probe. */
void iop_slowness_judge(const struct iop_slowness *slowness, struct iop_probe_series *series);

/* Resolves the alerts of what has not been probed for the time of the long average. */
void iop_slowness_give_up(const struct iop_slowness *slowness, iop_time now);

#endif
