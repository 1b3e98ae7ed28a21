/* This reads live sources when its caller says so, and waits for them. It is for tools that look
 * at a node beside its agent, so it keeps nothing, and leaves the hooks' socket alone. */
#ifndef IOP_RUNTIME_AGENT_ONESHOT_READ_H
#define IOP_RUNTIME_AGENT_ONESHOT_READ_H

#include "runtime/agent/poller.h"
#include "runtime/agent/settings.h"
#include "runtime/agent/sources.h"

struct iop_oneshot_read {
    struct iop_agent_settings settings;
    struct iop_agent_context agent;
    IOP_VECTOR(struct iop_poller *) pollers; /* one that is still `awaited` was too slow */
    uv_loop_t loop;
    uv_timer_t timer;
};

/* It must not move from then on. Close it whether or not this succeeds. */
int iop_oneshot_read_open(struct iop_oneshot_read *oneshot, const struct iop_config *config,
                          struct iop_names *names, struct iop_output out, struct iop_error *err);
void iop_oneshot_read_close(struct iop_oneshot_read *oneshot);

/* Fails if the source is not on this node. */
int iop_oneshot_read_add(struct iop_oneshot_read *oneshot, const struct iop_producer *producer,
                         struct iop_error *err);

/* Reads all sources at once, with samples that end at `time`. */
void iop_oneshot_read_take(struct iop_oneshot_read *oneshot, iop_time time, iop_time patience);

#endif
