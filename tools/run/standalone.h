/* `iopulse run` without brokers: an agent whose spool is read by the processors in the same
 * process. The spool stands in for the input topic. A record leaves it once a checkpoint includes
 * it, so a start after a kill computes the same results again and goes on. */
#ifndef IOP_TOOLS_RUN_STANDALONE_H
#define IOP_TOOLS_RUN_STANDALONE_H

#include "runtime/host/sink_instance.h"
#include "tools/cli/command.h"

/* Opens the sink instances, and runs until it is asked to stop. Returns an exit status. */
int iop_run_standalone(const struct iop_invocation *call, struct iop_sink_instances *sink_instances,
                       struct iop_error *err);

#endif
