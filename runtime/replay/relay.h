/* Hands records to a thread of their own, in batches, so that reading and computing overlap. */
#ifndef IOP_RUNTIME_REPLAY_RELAY_H
#define IOP_RUNTIME_REPLAY_RELAY_H

#include "runtime/util/error.h"
#include "schemas/record.h"

struct iop_relay;

/* From now on, `out` and the `failure` that it may fill belong to that thread. */
struct iop_relay *iop_relay_start(struct iop_output out, const struct iop_error *failure);

struct iop_output iop_relay_input(struct iop_relay *relay);

/* The giver's copy of the failure, which follows it by a few batches. */
const struct iop_error *iop_relay_failure(const struct iop_relay *relay);

/* Returns when all has been taken, and frees the relay. */
void iop_relay_finish(struct iop_relay *relay);

#endif
