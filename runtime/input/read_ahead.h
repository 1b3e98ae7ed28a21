/* Reads a source's blocks on a thread of its own, a few ahead of their use, so that a file is
 * decompressed while its earlier lines are parsed. The blocks and a failure come in the same order
 * as they would without it. */
#ifndef IOP_RUNTIME_INPUT_READ_AHEAD_H
#define IOP_RUNTIME_INPUT_READ_AHEAD_H

#include "runtime/system/line_reader.h"

struct iop_read_ahead;

/* Returns NULL if the system has no thread for it. Else the source belongs to that thread until it
 * is stopped. Stopping waits for a read under way, so the source must not be a pipe. */
struct iop_read_ahead *iop_read_ahead_start(iop_block_reader read, void *source);
void iop_read_ahead_stop(struct iop_read_ahead *ahead);

/* As an iop_block_reader. */
ssize_t iop_read_ahead_next(struct iop_read_ahead *ahead, const void **block,
                            struct iop_error *err);

#endif
