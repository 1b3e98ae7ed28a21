/* The fast path, which nearly every line of an archive takes. */
#ifndef IOP_PRODUCERS_MMPMON_FAST_PATH_H
#define IOP_PRODUCERS_MMPMON_FAST_PATH_H

#include "runtime/plugin/contract.h"

/* Reads a good line that is exactly as mmpmon prints it. For any other line it returns false,
 * and leaves that line to the general parser. `last_cluster` saves a look-up, and may be NULL. */
bool iop_mmpmon_read_usual(const struct iop_line *line, struct iop_names *names,
                           const struct iop_name *last_cluster, struct iop_reading *reading);

#endif
