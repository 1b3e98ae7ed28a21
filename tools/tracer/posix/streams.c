/* Streams of stdio. Their own system calls cannot be seen, so the program's requests stand in.
 * The calls for text are too many and too small to be traced each, and some are macros. What they
 * moved shows in the stream's position. */
#include "tools/tracer/posix/calls.h"
#include "tools/tracer/posix/process.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdio_ext.h>

static int descriptor_of(FILE *stream) {
    int saved = errno, fd = stream ? fileno(stream) : -1;
    errno = saved;
    return fd;
}

static off_t position_of(FILE *stream) {
    int saved = errno;
    off_t position = ftello(stream);
    errno = saved;
    return position;
}

static void unlock(void *stream) {
    funlockfile(stream);
}

/* So that no other thread moves the position between a call and the look at it. */
#define LOCKED(stream, ...)               \
    flockfile(stream);                    \
    pthread_cleanup_push(unlock, stream); \
    __VA_ARGS__;                          \
    pthread_cleanup_pop(true)

/* Records all from where the stream was last seen to where this call finds it, as one request. */
static void add_unseen(const struct call *call, enum iop_access_op op, off_t position) {
    const struct descriptor *descriptor = call->descriptor;
    if (descriptor->is_followed && position > descriptor->seen_at)
        iop_tracer_record(&(struct iop_event){ op,
                                               call->event.slot,
                                               "stdio",
                                               descriptor->seen,
                                               call->event.start,
                                               { (uint64_t)descriptor->seen_at,
                                                 (uint64_t)(position - descriptor->seen_at) } },
                          NULL, NULL);
}

/* A stream without a buffer was never used, as where only its descriptor is handed on. */
static void catch_up(const struct call *call, FILE *stream) {
    if (call->descriptor && call->descriptor->is_followed && __fbufsize(stream) > 0 &&
        (__fwriting(stream) || __freading(stream)))
        add_unseen(call, __fwriting(stream) ? IOP_ACCESS_WRITE : IOP_ACCESS_READ,
                   position_of(stream));
}

static void note_seen(struct descriptor *descriptor, off_t position, iop_time time) {
    if (position < 0)
        descriptor->is_followed = false;
    descriptor->seen_at = position;
    descriptor->seen = time;
}

static int flags_of(const char *mode) {
    return *mode == 'r' ? 0 : O_CREAT;
}

/* A position tells nothing where others append too, or write to the same standard output. */
static FILE *end_open(struct call *call, FILE *stream) {
    int fd = descriptor_of(stream);
    struct descriptor *descriptor = open_end(call, fd);
    if (descriptor && descriptor->kind == TRACED && fd > STDERR_FILENO) {
        note_seen(descriptor, 0, iop_tracer_now());
        descriptor->is_followed = true;
    }
    return stream;
}

static struct call begin_close(const char *routine, FILE *stream) {
    struct call call = close_begin(routine, descriptor_of(stream));
    catch_up(&call, stream);
    return call;
}

#define TRACE_OPENS(bits)                                                             \
    WRAP(FILE *, fopen##bits, (const char *path, const char *mode)) {                 \
        struct call call = open_begin("fopen", AT_FDCWD, path, flags_of(mode));       \
        return end_open(&call, NEXT(fopen##bits)(path, mode));                        \
    }                                                                                 \
    WRAP(FILE *, freopen##bits, (const char *path, const char *mode, FILE *stream)) { \
        struct call call = begin_close("freopen", stream);                            \
        call_end(&call, 0);                                                           \
        call = open_begin("freopen", AT_FDCWD, path, path ? flags_of(mode) : 0);      \
        return end_open(&call, NEXT(freopen##bits)(path, mode, stream));              \
    }                                                                                 \
    WRAP(FILE *, tmpfile##bits, (void)) {                                             \
        struct call call = open_begin("tmpfile", AT_FDCWD, NULL, O_CREAT | O_EXCL);   \
        return end_open(&call, NEXT(tmpfile##bits)());                                \
    }

TRACE_OPENS()
TRACE_OPENS(64)

WRAP(int, fclose, (FILE * stream)) {
    struct call call = begin_close("fclose", stream);
    int result = NEXT(fclose)(stream);
    call_end(&call, 0);
    return result;
}

static void end_seek(struct call *call, FILE *stream, int result) {
    off_t position = position_of(stream);
    call_end(call, result == 0 ? position : -1);
    note_seen(call->descriptor, position, call->event.end);
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define TRACE_SEEK(name, routine, parameters, seek)                                              \
    WRAP(int, name, parameters) {                                                                \
        struct call call = call_begin(routine, IOP_ACCESS_SEEK, descriptor_of(stream), 0);       \
        volatile int result = 0;                                                                 \
        if (!call.descriptor)                                                                    \
            return seek;                                                                         \
        LOCKED(stream, catch_up(&call, stream); result = seek; end_seek(&call, stream, result)); \
        return result;                                                                           \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
#define TRACE_SEEKS(bits)                                                       \
    TRACE_SEEK(fseeko##bits, "fseek", (FILE *stream, off_t offset, int whence), \
               NEXT(fseeko##bits)(stream, offset, whence))                      \
    TRACE_SEEK(fsetpos##bits, "fsetpos", (FILE *stream, const void *place),     \
               NEXT(fsetpos##bits)(stream, place))

TRACE_SEEKS()
TRACE_SEEKS(64)
TRACE_SEEK(fseek, "fseek", (FILE *stream, long offset, int whence),
           NEXT(fseek)(stream, offset, whence))
/* clang-format on */

WRAP(void, rewind, (FILE * stream)) {
    struct call call = call_begin("rewind", IOP_ACCESS_SEEK, descriptor_of(stream), 0);
    if (!call.descriptor) {
        NEXT(rewind)(stream);
        return;
    }
    LOCKED(stream, catch_up(&call, stream); NEXT(rewind)(stream); end_seek(&call, stream, 0));
}

/* The C library does not look at the stream if there is nothing to transfer. */
static struct call begin_transfer(const char *routine, enum iop_access_op op, FILE *stream,
                                  size_t item, size_t count) {
    size_t size = 0;
    if (__builtin_mul_overflow(item, count, &size) || size == 0)
        return (struct call){ 0 };
    return call_begin(routine, op, descriptor_of(stream), 0);
}

static void end_transfer(struct call *call, FILE *stream, size_t size) {
    off_t end = position_of(stream);
    call->offset = end - (off_t)size;
    add_unseen(call, call->event.op, call->offset);
    call_end(call, call->offset < 0 ? -1 : (ssize_t)size);
    note_seen(call->descriptor, end, call->event.end);
}

/* It asks for single bytes, since the last item of a read may be there in part. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define TRACE(name, routine, op, parameters, ...)                                         \
    WRAP(size_t, name, parameters) {                                                      \
        struct call call = begin_transfer(routine, IOP_ACCESS_##op, stream, item, count); \
        volatile size_t size = 0;                                                         \
        if (!call.descriptor)                                                             \
            return NEXT(name)(__VA_ARGS__, item, count, stream);                          \
        LOCKED(stream, size = NEXT(name)(__VA_ARGS__, 1, item * count, stream);           \
               end_transfer(&call, stream, size));                                        \
        return size / item;                                                               \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
#define TRACE_TRANSFERS(kind)                                                               \
    TRACE(fread##kind, "fread", READ,                                                       \
          (void *bytes, size_t item, size_t count, FILE *stream), bytes)                    \
    TRACE(__fread##kind##_chk, "fread", READ,                                               \
          (void *bytes, size_t room, size_t item, size_t count, FILE *stream), bytes, room) \
    TRACE(fwrite##kind, "fwrite", WRITE,                                                    \
          (const void *bytes, size_t item, size_t count, FILE *stream), bytes)
/* clang-format on */

TRACE_TRANSFERS()
TRACE_TRANSFERS(_unlocked)
