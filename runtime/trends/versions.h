/* Finds the times at which the versions that probes record have changed, since an upgrade is a
 * common cause of a change in speed. */
#ifndef IOP_RUNTIME_TRENDS_VERSIONS_H
#define IOP_RUNTIME_TRENDS_VERSIONS_H

#include "runtime/trends/history.h"

/* What was first seen between the two times, such as "kernel 5.14 to 6.1", or NULL. `series` is
 * NULL for all of them. The caller frees the result. */
char *iop_version_changes(const struct iop_probe_history *history,
                          const struct iop_probe_series *series, iop_time from, iop_time to);

#endif
