/* Where a probe's results go: to the terminal, and into Kafka or else the database. */
#ifndef IOP_TOOLS_PROBE_DELIVERY_H
#define IOP_TOOLS_PROBE_DELIVERY_H

#include "runtime/replay/probe_table.h"
#include "tools/cli/command.h"

/* Prints them even if the rest fails. `node` is the sender's name. */
int iop_deliver_probes(const struct iop_invocation *call, const char *node,
                       const struct iop_probe_table *probes, struct iop_error *err);

#endif
