/* Hands records to a thread of their own, in batches, so that reading and computing overlap. */
#ifndef IOP_RUNTIME_HOST_RECORD_CHANNEL_H
#define IOP_RUNTIME_HOST_RECORD_CHANNEL_H

#include "runtime/base/error.h"
#include "schemas/records/record.h"

struct iop_channel;

/* From now on, `out` and the `failure` that it may fill belong to that thread. */
struct iop_channel *iop_channel_start(struct iop_output out, const struct iop_error *failure);

struct iop_output iop_channel_input(struct iop_channel *channel);

/* The giver's copy of the failure, which follows it by a few batches. */
const struct iop_error *iop_channel_failure(const struct iop_channel *channel);

/* Returns when all has been taken, and frees the channel. */
void iop_channel_finish(struct iop_channel *channel);

#endif
