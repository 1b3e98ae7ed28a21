/* Does the recording that the wrappers do around the C library's functions. All of it leaves errno
 * alone. */
#ifndef IOP_TOOLS_TRACER_POSIX_CALLS_H
#define IOP_TOOLS_TRACER_POSIX_CALLS_H

#include "tools/tracer/recorder.h"

#include <sys/types.h>

/* Defines the function `name` of the C library anew. In its body, NEXT(name) is the one that it
 * hides, which is looked up early because dlsym is not safe in a signal handler. */
#define WRAP(type, name, parameters)                             \
    IOP_EXPORT type traced_##name parameters __asm__(#name);     \
    static void *_Atomic next_##name;                            \
    __attribute__((constructor)) static void find_##name(void) { \
        find_next(&next_##name, #name);                          \
    }                                                            \
    type traced_##name parameters
#define NEXT(name) \
    ((__typeof__(&traced_##name))(next_##name ? next_##name : find_next(&next_##name, #name)))

void *find_next(void *_Atomic *next, const char *name);

/* The system call, for the tracer's own use. */
void *map_untraced(void *at, size_t size, int protection, int flags, int fd, off_t offset);

/* In place of an offset. */
enum { AT_POSITION = -1, AT_END = -2 };

struct call {
    struct descriptor *descriptor; /* NULL if the call is not traced */
    bool has_lock;
    int fd;
    off_t offset;
    struct iop_event event;
};

/* Finds out whether an unseen descriptor is traced. */
void look_at_unseen(int fd);

/* `offset` is that of a transfer. */
struct call call_begin(const char *routine, enum iop_access_op op, int fd, off_t offset);

/* `result` is the bytes of a transfer, or the new position of a seek. Below 0, the call failed. */
void call_end(struct call *call, ssize_t result);

/* Lets other threads at the descriptor before the call ends. */
void call_unlock(struct call *call);

/* `flags` are those of open. */
struct call open_begin(const char *routine, int folder, const char *path, int flags);

void open_end(struct call *call, int fd);

/* End it with call_end. */
struct call close_begin(const char *routine, int fd);

/* These were closed, or stand for other files now. */
void forget_descriptors(unsigned first, unsigned last);

#endif
