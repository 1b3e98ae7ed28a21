/* `iopulse replay`, for the other commands that take files. */
#ifndef IOP_TOOLS_REPLAY_COMMAND_H
#define IOP_TOOLS_REPLAY_COMMAND_H

#include "tools/cli/command.h"

extern const struct iop_command iop_command_replay;

/* Replays the arguments in this process, and gives the results of `types` to `out`. Only a database
 * that the command line names stores them too. Returns an exit status. */
int iop_replay_into(const struct iop_invocation *call, uint64_t types, const struct iop_output *out,
                    struct iop_error *err);

#endif
