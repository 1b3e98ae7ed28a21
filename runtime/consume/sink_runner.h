/* Runs each sink in a thread of its own, so that one that fails or is slow stops no other. */
#ifndef IOP_RUNTIME_CONSUME_SINK_RUNNER_H
#define IOP_RUNTIME_CONSUME_SINK_RUNNER_H

#include "runtime/host/sink_instance.h"

struct iop_sink_runner;

/* A sink that fails is opened again, after longer and longer pauses. */
struct iop_sink_runner *iop_sink_runner_start(struct iop_sink_instances *sink_instances,
                                              const struct iop_config *config);

/* With `read_to_end`, first lets them store all that their topics hold, and fails if one cannot. */
int iop_sink_runner_stop(struct iop_sink_runner *sink_runner, bool read_to_end,
                         struct iop_error *err);

#endif
