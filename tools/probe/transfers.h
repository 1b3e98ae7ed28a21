/* Writes or reads one worker's file. It goes past the page cache, so that the file system is
 * measured and not the memory. */
#ifndef IOP_TOOLS_PROBE_TRANSFERS_H
#define IOP_TOOLS_PROBE_TRANSFERS_H

#include "schemas/records/results.h"

/* Requests and their buffer are multiples of this. */
enum { IOP_PROBE_BLOCK = 4096 };

/* A later one is more likely the cause of the others. */
enum iop_failure {
    IOP_FAILURE_NONE,
    IOP_FAILURE_OPEN,
    IOP_FAILURE_READ,
    IOP_FAILURE_WRONG_DATA,
    IOP_FAILURE_WRITE,
    IOP_FAILURE_MEMORY,
    IOP_FAILURE_STOPPED,
};

struct iop_transfers {
    const char *path;
    enum iop_direction direction;
    uint64_t *buffer;
    uint64_t size;           /* of a request */
    uint64_t offset, stride; /* of the first request, and from one to the next */
    uint64_t mark;           /* the same for a writer and its reader, and otherwise unique */
    uint64_t most;           /* requests */
    iop_time deadline;       /* on the steady clock; one request is made in any case */
    /* What came of it. */
    uint64_t done;
    bool is_buffered; /* the file system has no O_DIRECT */
    enum iop_failure failure;
    int cause; /* an errno */
};

/* Data that does not compress, or NULL. The caller frees it. */
uint64_t *iop_transfers_buffer(uint64_t size);

/* Opens the file, makes the requests, and closes it with all of its data stored. */
void iop_transfers_run(struct iop_transfers *self);

#endif
