/* The local socket on which scheduler hooks tell an agent of a job's start or end. */
#ifndef IOP_RUNTIME_LIVE_DOORBELL_H
#define IOP_RUNTIME_LIVE_DOORBELL_H

#include "runtime/plugin/plugin.h"

#include <uv.h>

/* A start or end of this is filled in by the agent, with the time of its extra reading. */
#define IOP_RIGHT_NOW ((iop_time)0)

/* The socket is a file in `folder`. Without one it has the abstract name of `prefix` and `node`. */
struct iop_doorbell_address {
    const char *folder, *prefix, *node;
};

struct iop_doorbell;

/* `out` gets the jobs. */
struct iop_doorbell *iop_doorbell_open(uv_loop_t *loop, struct iop_doorbell_address address,
                                       struct iop_names *names, struct iop_output out,
                                       struct iop_error *err);
void iop_doorbell_close(struct iop_doorbell *doorbell);

/* Lets the hooks go on whose jobs have been given to `out`. */
void iop_doorbell_answer(struct iop_doorbell *doorbell);

/* Whether an agent listens, without telling it anything. Returns 0, or else an errno. */
int iop_doorbell_knock(struct iop_doorbell_address address, struct iop_error *err);

/* The process that listens. Returns -1 if there is none. */
int iop_doorbell_listener(struct iop_doorbell_address address, struct ucred *listener);

/* The hook's side. Waits at most `patience` for the agent to have taken its readings. */
int iop_doorbell_ring(struct iop_doorbell_address address, const struct iop_job *job,
                      iop_time patience, struct iop_error *err);

#endif
