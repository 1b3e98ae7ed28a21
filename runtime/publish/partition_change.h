/* When partitions are added, a file system may move to another. The one that it leaves would wait
 * for its reporters, and then tell of them as silent for a day. So each says goodbye there. */
#ifndef IOP_RUNTIME_PUBLISH_PARTITION_CHANGE_H
#define IOP_RUNTIME_PUBLISH_PARTITION_CHANGE_H

#include "runtime/base/map.h"
#include "runtime/publish/spool_sender.h"

/* Starts out zeroed. */
struct iop_relocation {
    int32_t partitions, before; /* their number now, and until it last changed */
    struct iop_map told;        /* the reporters and file systems that have said goodbye since */
};

/* For a message that is about to go to one of so many partitions. If a goodbye is due, puts it in
 * `goodbye` and returns its partition; otherwise returns -1. */
int32_t iop_relocation_check(struct iop_relocation *relocation,
                             const struct iop_spooled_message *spooled_message, int32_t partitions,
                             struct iop_buffer *goodbye);

void iop_relocation_free(struct iop_relocation *relocation);

#endif
