/* The scheduler's prolog and epilog tell the agent of a job's start or end on this local socket.
 * The agent then takes an extra reading, so that no sample spans two jobs, and answers when it
 * is stored. */
#ifndef IOP_RUNTIME_AGENT_HOOK_SOCKET_H
#define IOP_RUNTIME_AGENT_HOOK_SOCKET_H

#include "runtime/agent/hook_backlog.h"

#include <uv.h>

/* A start or end of this is filled in by the agent, with the time of its extra reading. */
#define IOP_RIGHT_NOW ((iop_time)0)

/* The socket is a file in `folder`. Without one it has the abstract name of `prefix` and `node`. */
struct iop_hook_socket_address {
    const char *folder, *prefix, *node;
};

struct iop_hook_socket;

struct iop_hook_socket *iop_hook_socket_open(uv_loop_t *loop,
                                             struct iop_hook_socket_address address,
                                             struct iop_names *names, struct iop_event_taker taker,
                                             struct iop_error *err);
void iop_hook_socket_close(struct iop_hook_socket *hook_socket);

/* Lets the hooks go on whose events have been taken. Unless those `are_stored`, the hooks leave
 * them in the hook backlog too. */
void iop_hook_socket_receive(struct iop_hook_socket *hook_socket, bool are_stored);

/* Whether an agent listens, without telling it anything. Returns 0, or else an errno. */
int iop_hook_socket_ping(struct iop_hook_socket_address address, struct iop_error *err);

/* The process that listens. Returns -1 if there is none. */
int iop_hook_socket_listener(struct iop_hook_socket_address address, struct ucred *listener);

/* The agent may have the event, but has not said that it is stored. */
enum { IOP_HOOK_SOCKET_UNCONFIRMED = 1 };

/* The hook's side. Waits at most `patience` for the agent to have taken its readings and stored
 * them. Returns 0, IOP_HOOK_SOCKET_UNCONFIRMED or -1. */
int iop_hook_socket_send(struct iop_hook_socket_address address, struct iop_hook_event event,
                         iop_time patience, struct iop_error *err);

#endif
