/* The sink runner gives each sink of a service a thread, so that one that fails or is slow stops
 * no other. It opens the sink and has a feed write to it. After a failure it says why, closes
 * the sink, and tries again after longer and longer pauses.
 *
 * The feed is either a Kafka topic (runtime/consume/sink_feed.h) or a queue in this process
 * (runtime/local/sink_queues.h). */
#ifndef IOP_RUNTIME_HOST_SINK_RUNNER_H
#define IOP_RUNTIME_HOST_SINK_RUNNER_H

#include "runtime/host/sink_instance.h"

enum iop_sink_order { IOP_SINK_GO_ON, IOP_SINK_READ_TO_END, IOP_SINK_STOP };

/* What the runner and a feed share for one sink. */
struct iop_sink_task {
    struct iop_sink_instance *instance;
    _Atomic enum iop_sink_order order;
    struct iop_repeated_error trouble; /* the feed reports each commit to it */
};

/* Writes to a sink that has just been opened, from its last commit on. It returns 0 when it has
 * come to its end or is told to stop, and -1 at the first failure. */
typedef int (*iop_sink_feed)(void *context, struct iop_sink_task *task, struct iop_error *err);

struct iop_sink_runner;

/* The instances may be open already. */
struct iop_sink_runner *iop_sink_runner_start(struct iop_sink_instances *instances,
                                              iop_sink_feed feed, void *context);

/* With IOP_SINK_READ_TO_END, the sinks first store all that their feed has, and it fails if one of
 * them cannot. It frees the runner. */
int iop_sink_runner_stop(struct iop_sink_runner *runner, enum iop_sink_order order,
                         struct iop_error *err);

#endif
