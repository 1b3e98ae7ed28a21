/* What the agent does with what its sources say: makes messages, and spools them together with the
 * baselines that follow them. */
#ifndef IOP_TOOLS_AGENT_DISPATCH_H
#define IOP_TOOLS_AGENT_DISPATCH_H

#include "runtime/kafka/composer.h"
#include "runtime/kafka/outbox.h"
#include "runtime/live/settings.h"
#include "runtime/live/sources.h"

struct iop_dispatch {
    struct iop_names *names;
    struct iop_sources *sources; /* for the owner to set */
    struct iop_outbox *outbox;   /* NULL until it is opened */
    struct iop_composer composer;
    uint64_t sequence;
    struct iop_consignment next;
    struct iop_buffer snapshot;
    struct iop_journal_place journal_end;
    const char *folder;    /* of the journal, or NULL if there is none */
    bool is_journal_stale; /* it may tell of other sources, so a new generation is due */
};

void iop_dispatch_init(struct iop_dispatch *dispatch, struct iop_names *names);
void iop_dispatch_release(struct iop_dispatch *dispatch);

struct iop_audience iop_dispatch_audience(struct iop_dispatch *dispatch);

/* Opens the spool, and gives the sources the baselines in it. */
int iop_dispatch_open(struct iop_dispatch *dispatch, const struct iop_agent_settings *settings,
                      struct iop_error *err);

/* Moves the baselines to other sources, which it serves from then on. It need not be open. */
void iop_dispatch_hand_over(struct iop_dispatch *dispatch, struct iop_sources *sources);

/* Waits a little for deliveries. Returns the number of records left in the spool. */
size_t iop_dispatch_stop(struct iop_dispatch *dispatch);

#endif
