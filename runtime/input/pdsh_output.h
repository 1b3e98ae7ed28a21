/* In the output of pdsh or clush each line begins with its node, and the lines of all nodes are
 * mixed. This gives them back node by node, without the prefix, between one stamp and the next. */
#ifndef IOP_RUNTIME_INPUT_PDSH_OUTPUT_H
#define IOP_RUNTIME_INPUT_PDSH_OUTPUT_H

#include "runtime/plugin/contract.h"

/* What follows the "node17: " that the line begins with, or NULL. */
char *iop_past_node_prefix(const char *line);

struct iop_pdsh;

struct iop_pdsh *iop_pdsh_create(struct iop_names *names);
void iop_pdsh_destroy(struct iop_pdsh *pdsh);

/* Like iop_lines_next, and it sets the number in `lines`. *node is NULL for a line without one. */
int iop_pdsh_next(struct iop_pdsh *pdsh, struct iop_lines *lines, struct iop_line *line,
                  const struct iop_name **node, struct iop_error *err);

#endif
