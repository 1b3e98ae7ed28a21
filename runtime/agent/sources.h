/* This is the set of sources that an agent reads. It chooses them from the settings or from what
 * is on the node, and saves and loads their baselines, so that a restart neither loses nor
 * repeats a byte. */
#ifndef IOP_RUNTIME_AGENT_SOURCES_H
#define IOP_RUNTIME_AGENT_SOURCES_H

#include "runtime/agent/hook_backlog.h"
#include "runtime/agent/source.h"

/* Starts out zeroed. */
struct iop_sources {
    struct iop_source *item;
    size_t count, capacity;
    bool is_feed; /* it speaks for the scheduler, and tells how far it has spoken */
    const char *boot_id;
    struct iop_taken_events events; /* of the hooks */
};

/* The one of this name that can be read live, or NULL. */
const struct iop_producer *iop_live_producer(const struct iop_producer *const *producers,
                                             const char *name);

/* Those that agent.source names, or else all that are on this node or may appear. */
int iop_sources_choose(struct iop_sources *sources, const struct iop_agent_context *agent,
                       const struct iop_producer *const *producers, struct iop_error *err);

/* Baselines of sources that are no longer read are passed over. */
void iop_sources_persist(struct iop_sources *sources, struct iop_state *state);

/* As the like of series.h, for all sources. Without a change, nothing is added to the journal. */
void iop_sources_drain(struct iop_sources *sources, const struct iop_slice *slice,
                       struct iop_buffer *journal);
void iop_sources_move_entries(struct iop_sources *to, struct iop_sources *from);
size_t iop_sources_journal_size(const struct iop_sources *sources);
bool iop_sources_redo(struct iop_sources *sources, const struct iop_buffer *journal);
void iop_sources_drop_entries(struct iop_sources *sources);

void iop_sources_free(struct iop_sources *sources);

#endif
