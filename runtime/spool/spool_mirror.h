/* The mirror is a second copy of a spool's newest record, in a memory file system. It lasts
 * until the node reboots, as the counters do, and no backup or image of the state folder holds
 * it. So an agent whose folder was put back from a copy, or damaged, still knows what it has
 * reported. */
#ifndef IOP_RUNTIME_SPOOL_SPOOL_MIRROR_H
#define IOP_RUNTIME_SPOOL_SPOOL_MIRROR_H

#include "schemas/formats/buffer.h"

#include <stdbool.h>
#include <stdint.h>

/* Returns a descriptor, or -1, with which the other calls do nothing. `owner` tells apart
 * containers that have folders of the same name. */
int iop_mirror_open(const char *folder, const char *owner);

void iop_mirror_write(int mirror, uint64_t number, const struct iop_buffer *record);

/* Returns whether it has a whole record. */
bool iop_mirror_read(int mirror, uint64_t *number, struct iop_buffer *record);

#endif
