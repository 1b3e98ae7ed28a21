/* Reads live sources when its caller says so, and waits for them. It is for tools that look at a
 * node beside its agent: it keeps nothing, and leaves the hooks' socket alone. */
#ifndef IOP_RUNTIME_LIVE_READOUT_H
#define IOP_RUNTIME_LIVE_READOUT_H

#include "runtime/live/poller.h"
#include "runtime/live/settings.h"
#include "runtime/live/sources.h"

struct iop_readout {
    struct iop_agent_settings settings;
    struct iop_site site;
    IOP_VECTOR(struct iop_poller *) pollers; /* one that is still `awaited` was too slow */
    uv_loop_t loop;
    uv_timer_t timer;
};

/* It must not move from then on. Close it whether or not this succeeds. */
int iop_readout_open(struct iop_readout *readout, const struct iop_config *config,
                     struct iop_names *names, struct iop_output out, struct iop_error *err);
void iop_readout_close(struct iop_readout *readout);

/* Fails if the source is not on this node. */
int iop_readout_add(struct iop_readout *readout, const struct iop_producer *producer,
                    struct iop_error *err);

/* Reads all sources at once, with samples that end at `time`. */
void iop_readout_take(struct iop_readout *readout, iop_time time, iop_time patience);

#endif
