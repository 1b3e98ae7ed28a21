/* `iopulse run` without brokers: this node's sources, the processors and the sinks in one loop. */
#ifndef IOP_TOOLS_IOPULSE_STANDALONE_H
#define IOP_TOOLS_IOPULSE_STANDALONE_H

#include "runtime/plugin/outlet.h"
#include "tools/cli/command.h"

/* Opens the outlets, and runs until it is asked to stop. Returns an exit status. */
int iop_run_standalone(const struct iop_invocation *call, struct iop_outlets *outlets,
                       struct iop_error *err);

#endif
