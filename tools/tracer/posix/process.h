/* One struct holds all that the library knows of its process. It never calls malloc, which may be
 * what called it. */
#ifndef IOP_TOOLS_TRACER_POSIX_PROCESS_H
#define IOP_TOOLS_TRACER_POSIX_PROCESS_H

#include "tools/tracer/posix/lines.h"
#include "tools/tracer/posix/lock.h"
#include "tools/tracer/posix/paths.h"
#include "tools/tracer/posix/prefetch.h"
#include "tools/tracer/posix/text.h"

enum { MOST_DESCRIPTORS = 1 << 17 };

/* A copy, since programs change their environment and write over it. */
struct settings {
    char out[PATH_MAX], only[PATH_MAX], exclude[PATH_MAX];
    char job[IOP_NAME_LIMIT + 1], user[IOP_NAME_LIMIT + 1], program[IOP_NAME_LIMIT + 1];
    char host[HOST_NAME_MAX + 1];
    uint64_t rank;
    unsigned mode;
    bool is_unmapped;
};

enum descriptor_kind { UNSEEN, IGNORED, TRACED, APPENDING };

struct descriptor {
    struct lock lock; /* over a call and the look at where it was */
    atomic_uchar kind;
    uint32_t planned_file; /* as prefetch_file gives it */
    struct text text;
};

/* The child of a fork finds all of this zeroed, and so begins a trace of its own. */
struct process {
    _Atomic pid_t id;
    iop_time start;
    _Atomic uint64_t lost;
    atomic_bool is_stuck; /* the lock was given up on */
    struct lock lock;     /* over the next three */
    struct lines lines;
    struct mounts mounts;
    char path[PATH_MAX];
    struct prefetcher prefetcher;
    _Atomic unsigned highest_seen;
    struct descriptor descriptors[MOST_DESCRIPTORS];
};

extern struct settings settings;
extern struct process *_Atomic the_process;

struct process *start_process(void);

/* NULL if nothing is traced. */
static inline struct process *this_process(void) {
    struct process *process = the_process;
    return process ? process : start_process();
}

/* NULL too if the number is out of range. */
static inline struct descriptor *descriptor_of(int fd) {
    struct process *process = this_process();
    return process && fd >= 0 && fd < MOST_DESCRIPTORS ? &process->descriptors[fd] : NULL;
}

/* Whether this is a child of vfork, which must leave its parent's memory alone. */
bool is_borrower(struct process *process);

/* Gives the slot the path of an open file. Returns false if that is not traced. */
bool name_descriptor(struct process *process, int fd, const struct stat *status);

/* Some of what was done on this traced descriptor is missing. It leaves errno alone. */
void record_loss_on(int fd);

/* At the process's end. */
void finish_trace(void);

#endif
