/* Shows the lines that are still to come, and leaves them to be read. A later line often settles
 * what an earlier one means, such as whether the day or the month comes first. A pipe or a member
 * of an archive cannot be read twice, so what was looked at waits in a temporary file. */
#ifndef IOP_RUNTIME_INPUT_LOOKAHEAD_H
#define IOP_RUNTIME_INPUT_LOOKAHEAD_H

#include "runtime/plugin/contract.h"

struct iop_lookahead;

/* The line at hand stays valid. *lookahead starts out NULL, and must outlive the reading. */
void iop_look_ahead(struct iop_lookahead **lookahead, struct iop_lines *lines,
                    iop_line_visitor visit, void *context);

void iop_lookahead_destroy(struct iop_lookahead *lookahead);

#endif
