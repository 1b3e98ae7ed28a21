/* The sources that an agent reads: choosing them, and keeping their baselines across restarts. */
#ifndef IOP_RUNTIME_LIVE_SOURCES_H
#define IOP_RUNTIME_LIVE_SOURCES_H

#include "runtime/live/source.h"

struct iop_chosen_source {
    struct iop_source source;
    struct iop_live_source where;
};

/* Starts out zeroed. */
struct iop_sources {
    struct iop_chosen_source *item;
    size_t count, capacity;
    bool is_feed; /* it speaks for the scheduler, and tells how far it has spoken */
    const char *boot_id;
};

/* Those that agent.source names, or else all that are on this node. */
int iop_sources_choose(struct iop_sources *sources, const struct iop_site *site,
                       const struct iop_producer *const *producers, const char *root,
                       struct iop_error *err);

/* Baselines of sources that are no longer read are passed over. */
void iop_sources_persist(struct iop_sources *sources, struct iop_state *state);

void iop_sources_free(struct iop_sources *sources);

#endif
