/* The local host takes this node's live records straight through the processors, in memory.
 * `iopulse top` and `iopulse verify` use it to look at a node beside its agent, so it stores
 * nothing and leaves the hooks' socket alone. `iopulse run` must survive a kill, and so puts a
 * spool before the processors; see standalone.h. */
#ifndef IOP_RUNTIME_LOCAL_LOCAL_HOST_H
#define IOP_RUNTIME_LOCAL_LOCAL_HOST_H

#include "runtime/plugin/contract.h"

struct iop_local_host;

/* `observer` sees each input record before the processors do. */
struct iop_local_host *iop_local_host_create(const struct iop_plugins *plugins,
                                             const struct iop_config *config,
                                             struct iop_output observer);

/* Accepts NULL. If the host collects, this waits for a stop to be requested. */
void iop_local_host_destroy(struct iop_local_host *host);

/* Adds a set of processors that give results of `types`, under the settings as they are now. */
void iop_local_host_add_pipeline(struct iop_local_host *host, uint64_t types,
                                 struct iop_output results);

/* For a caller that reads the sources itself. */
struct iop_output iop_local_host_input(struct iop_local_host *host);

/* Reads the sources at each tick, as an agent would, on a thread of its own. */
int iop_local_host_collect(struct iop_local_host *host, struct iop_error *err);

/* The observer and the results are called under this lock. */
void iop_local_host_lock(struct iop_local_host *host);
void iop_local_host_unlock(struct iop_local_host *host);

#endif
