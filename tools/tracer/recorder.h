/* The POSIX library offers the process's trace through these functions, to the MPI-IO library and
 * to itself. They may be called from any thread and from signal handlers, and leave errno
 * alone. */
#ifndef IOP_TOOLS_TRACER_RECORDER_H
#define IOP_TOOLS_TRACER_RECORDER_H

#include "schemas/records/trace_file.h"

#include <sys/types.h>
#include <time.h>

#define IOP_EXPORT __attribute__((visibility("default")))

struct iop_byte_range {
    uint64_t offset, size;
};

struct iop_event {
    enum iop_access_op op;
    uint32_t slot;
    const char *routine; /* a constant, which is known by its address */
    iop_time start, end;
    struct iop_byte_range stretch;
};

/* Gives the next stretch of a call, or returns false. */
typedef bool (*iop_stretch_source)(void *context, struct iop_byte_range *stretch);

static inline iop_time iop_tracer_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * IOP_SECOND + now.tv_nsec / 1000;
}

/* Makes the slot stand for the file with this real path. Returns false if that is not traced. */
IOP_EXPORT bool iop_tracer_name_file(uint32_t slot, const char *path);

/* `more` may be NULL. */
IOP_EXPORT void iop_tracer_record(const struct iop_event *event, iop_stretch_source more,
                                  void *context);

/* Counts an operation that could not be recorded. */
IOP_EXPORT void iop_tracer_lose(void);

IOP_EXPORT void iop_tracer_set_rank(uint64_t rank);

/* What the POSIX calls beneath a call of MPI give away. Both start out as -1. */
struct iop_clues {
    ino_t inode;
    int64_t offset; /* of the first transfer on the file with that inode */
    int64_t word;   /* what the first write of eight bytes wrote, to any file */
};

/* Has this thread's calls fill in *clues, until NULL is given. */
IOP_EXPORT void iop_tracer_gather(struct iop_clues *clues);

#endif
