/* Asks the kernel for what a known pattern will read next. A pattern is followed from the moment
 * that its first request is seen, for as long as the program keeps to it. */
#ifndef IOP_TOOLS_TRACER_POSIX_PREFETCH_H
#define IOP_TOOLS_TRACER_POSIX_PREFETCH_H

#include "tools/tracer/plan.h"
#include "tools/tracer/posix/lock.h"

struct follower {
    const struct iop_prefetch_term *pattern;
    uint32_t file;
    uint64_t next, ahead; /* the numbers of the requests that are to be read, and to be fetched */
    uint64_t bytes_ahead;
    uint64_t last_use;
};

/* Starts out zeroed. */
struct prefetcher {
    struct lock lock;
    uint64_t reads;
    struct follower followers[32];
};

/* `path` may be NULL. */
void prefetch_load(const char *path);

/* A number for the file if the plan has patterns for it, and otherwise 0. */
uint32_t prefetch_file(const char *path);

void prefetch_after(struct prefetcher *prefetcher, int fd, uint32_t file,
                    struct iop_byte_range read);

#endif
