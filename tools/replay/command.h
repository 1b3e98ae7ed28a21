/* `iopulse replay` puts archived files through the processors. It either publishes the samples
 * to Kafka, or computes the results itself: all at once, or at the pace that --speed sets. Other
 * commands that take files, such as `trends` and `simulate`, run the same replay and read its
 * results. */
#ifndef IOP_TOOLS_REPLAY_COMMAND_H
#define IOP_TOOLS_REPLAY_COMMAND_H

#include "tools/cli/command.h"

extern const struct iop_command iop_command_replay;

/* What another command wants of a replay. */
struct iop_replay_request {
    uint64_t types;
    const struct iop_output *out;                  /* for the results of those types; may be NULL */
    const struct iop_processor *const *processors; /* NULL means the program's */
};

/* Replays the arguments in this process. Only a database that the command line names stores the
 * results too. Returns an exit status. */
int iop_replay_into(const struct iop_invocation *call, struct iop_replay_request request,
                    struct iop_error *err);

#endif
