/* Turns signals into flags that any thread may look at, so that the program stops at a place of its
 * own choosing. */
#ifndef IOP_RUNTIME_SYSTEM_SIGNALS_H
#define IOP_RUNTIME_SYSTEM_SIGNALS_H

#include <stdbool.h>

/* SIGTERM and SIGINT then ask for a stop. Another one after a second or more, or half a minute,
 * ends the program at once. SIGHUP asks for a reload, or without `reloads` for a stop. SIGPIPE and
 * SIGXFSZ become errors of the write. */
void iop_signals_watch(bool reloads);

/* An eventfd that is written to at each signal. */
int iop_signals_fd(void);

bool iop_stop_requested(void);
void iop_request_stop(void);

/* True once for each request. */
bool iop_take_reload_request(void);

#endif
