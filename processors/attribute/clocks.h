/* Knows a wrong clock, whose samples would go to the jobs of some other time. */
#ifndef IOP_PROCESSORS_ATTRIBUTE_CLOCKS_H
#define IOP_PROCESSORS_ATTRIBUTE_CLOCKS_H

#include "runtime/plugin/plugin.h"

#define IOP_CLOCK_SLACK IOP_MINUTE

/* Of the nodes of one file system. Starts out zeroed. */
struct iop_clocks {
    IOP_VECTOR(struct iop_clock) all;
    struct iop_roster roster;
};

/* Nothing can be told before it has happened. */
static inline bool iop_is_ahead(const struct iop_processor_host *host, iop_time time) {
    return !host->is_replay && time > host->arrival + IOP_CLOCK_SLACK;
}

/* Late data is old too, but it comes in order. */
static inline bool iop_has_gone_back(const struct iop_processor_host *host, iop_time time,
                                     iop_time before) {
    return !host->is_replay && time < before - IOP_CLOCK_SLACK;
}

/* Call it for each live sample. Returns whether its times can be believed. */
bool iop_clocks_check(struct iop_clocks *clocks, const struct iop_processor_host *host,
                      const struct iop_sample *sample);

bool iop_clocks_is_behind(const struct iop_clocks *clocks, const struct iop_name *node);

void iop_clocks_persist(struct iop_clocks *clocks, struct iop_state *state);
void iop_clocks_free(struct iop_clocks *clocks);

#endif
