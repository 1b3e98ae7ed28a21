/* Counts what the calls for text move through a stream of stdio. They are too small to be recorded
 * each, and some are macros, so their bytes are added up, and recorded when the buffer is written
 * or filled. The file's position cannot tell how many they are, as other processes may move it too.
 * All of this leaves errno alone. */
#ifndef IOP_TOOLS_TRACER_POSIX_TEXT_H
#define IOP_TOOLS_TRACER_POSIX_TEXT_H

#include "tools/tracer/recorder.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#if __GLIBC_PREREQ(2, 32)
#include <sys/single_threaded.h>
#define has_one_thread() __libc_single_threaded
#else
#define has_one_thread() false
#endif

/* One for each descriptor, under the lock of its stream. A level is how far the stream is ahead
 * of the kernel: the bytes that wait to be written, or below 0 those that wait to be read. */
struct text {
    const FILE *stream;
    off_t level;    /* after the last call that was seen */
    off_t mark;     /* the level up to which all is recorded */
    off_t recorded; /* all bytes so far */
    off_t read_to;  /* where the next read should begin, or 0 if that is not known */
    atomic_bool was_used, has_lost;
};

struct text_call {
    FILE *stream;
    struct text *text;
    enum iop_access_op op;
    off_t level, moved; /* before the call; `moved` is all bytes so far, recorded or not */
};

static inline void unlock_stream(void *stream) {
    funlockfile(stream);
}

/* So that no other thread uses the stream between a call and the look at it. */
#define LOCKED(stream, ...)                          \
    do {                                             \
        if (has_one_thread()) {                      \
            __VA_ARGS__;                             \
            break;                                   \
        }                                            \
        flockfile(stream);                           \
        pthread_cleanup_push(unlock_stream, stream); \
        __VA_ARGS__;                                 \
        pthread_cleanup_pop(true);                   \
    } while (false)

/* -1 if it has none. */
int stream_descriptor(const FILE *stream);

/* Of a stream whose text is counted; -1 if it has none. */
off_t stream_position(FILE *stream);

off_t stream_level(const FILE *stream);

/* Whether the stream's file is traced. Only then may the next five be called, with its lock. */
bool text_is_counted(FILE *stream);

struct text_call text_begin(FILE *stream, enum iop_access_op op);

/* Ends a call for text that moved `size` bytes. Below 0, it failed. */
void text_end(const struct text_call *call, off_t size);

/* Ends a call that has a record of its own, which began at `offset` and at `time`. */
void text_end_before(const struct text_call *call, off_t offset, off_t size, iop_time time);

/* Records what is left, before the stream is moved. Tell text_moved where it went. */
void text_settle(FILE *stream);
void text_moved(FILE *stream, off_t position);

/* Notes in the trace that the stream has moved bytes which were not counted. */
void text_lose(FILE *stream);

/* Once, when the library is loaded. */
void text_start(void);

/* Before any stream is closed. */
void text_close(FILE *stream);

/* Around fflush(NULL). */
void text_look_at_all(void);

/* At _exit, which drops what waits to be written. */
void text_quit(void);

#endif
