/* Chooses the sinks that a command writes to. One prints to standard output in the format that was
 * asked for, and any other takes part if its destination is set. */
#ifndef IOP_TOOLS_CLI_SINKS_H
#define IOP_TOOLS_CLI_SINKS_H

#include "runtime/host/sink_instance.h"
#include "tools/cli/command.h"

/* Sets up, but does not open, the sink that prints `types` to stdout in the chosen format.
 * Its `sink` is NULL if there is to be none. */
struct iop_sink_instance iop_printing_sink_instance(const struct iop_invocation *call,
                                                    uint64_t types);

/* The types of results that --records asks for, or else `usual`. Returns an exit status. */
int iop_chosen_types(const struct iop_invocation *call, uint64_t usual, uint64_t *types,
                     struct iop_error *err);

/* Adds each sink whose destination is set. */
void iop_add_configured_sink_instances(const struct iop_invocation *call, uint64_t types,
                                       struct iop_sink_instances *sink_instances);

/* Opens the printing sink, lets `produce` fill it, and commits it. Returns an exit status. */
int iop_print_records(const struct iop_invocation *call, uint64_t types,
                      int (*produce)(const struct iop_invocation *call,
                                     const struct iop_output *out, struct iop_error *err),
                      struct iop_error *err);

#endif
