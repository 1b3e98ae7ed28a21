/* One read of a live source, a file or a program, that never blocks the loop. */
#ifndef IOP_RUNTIME_LIVE_FETCH_H
#define IOP_RUNTIME_LIVE_FETCH_H

#include "runtime/plugin/plugin.h"

#include <uv.h>

struct iop_fetch;

/* `failure` is NULL on success. The callee may take the text's memory. */
typedef void (*iop_fetch_done)(void *context, struct iop_buffer *text, const char *failure);

/* Calls `done` once, from the loop, however long that takes; the fetch is gone after that. */
struct iop_fetch *iop_fetch_start(uv_loop_t *loop, const struct iop_live_source *source,
                                  iop_fetch_done done, void *context);

/* Kills the program, if it is one. A read of a file cannot be interrupted. */
void iop_fetch_interrupt(struct iop_fetch *fetch);

/* Interrupts it, and leaves it to itself: `done` is not called. */
void iop_fetch_abandon(struct iop_fetch *fetch);

#endif
