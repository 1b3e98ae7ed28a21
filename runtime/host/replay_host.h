/* The replay host runs the processors over the records of one replay. They begin on the caller's
 * thread. For speed they can be given two threads of their own: the caller then only reads, one
 * thread makes the profiles, and the other applies the rules and gives all results. */
#ifndef IOP_RUNTIME_HOST_REPLAY_HOST_H
#define IOP_RUNTIME_HOST_REPLAY_HOST_H

#include "runtime/plugin/pipeline.h"

struct iop_replay_host;

/* `failure` is where `plan->results` tells of one, and may be NULL without threads. */
struct iop_replay_host *iop_replay_host_create(const struct iop_pipeline_plan *plan,
                                               const char *stream, const struct iop_error *failure);
void iop_replay_host_destroy(struct iop_replay_host *host); /* accepts NULL */

/* Once they have been started, the host takes no input while they are stopped. Stopping waits until
 * all input has been processed, and does nothing if they do not run. */
void iop_replay_host_start_threads(struct iop_replay_host *host);
void iop_replay_host_stop_threads(struct iop_replay_host *host);

/* These two change whenever the threads start. The failure may be a few batches late. */
struct iop_output iop_replay_host_input(struct iop_replay_host *host);
const struct iop_error *iop_replay_host_failure(const struct iop_replay_host *host);

/* For saving and loading its state, while no threads run. */
struct iop_pipeline *iop_replay_host_pipeline(struct iop_replay_host *host);

#endif
