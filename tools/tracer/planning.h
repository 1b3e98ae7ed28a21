/* Makes a plan for reading ahead out of signatures. */
#ifndef IOP_TOOLS_TRACER_PLANNING_H
#define IOP_TOOLS_TRACER_PLANNING_H

#include "runtime/base/error.h"
#include "schemas/formats/buffer.h"

#include <stdint.h>

/* `path` has what `iopulse signature --format json` printed. Leaves the plan empty if none of that
 * is a regular pattern of reads. */
int iop_plan_prefetching(const char *path, uint64_t window, struct iop_buffer *plan,
                         struct iop_error *err);

#endif
