/* Streams of stdio. Their own system calls cannot be seen, so the program's requests stand in. */
#include "tools/tracer/posix/calls.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

static int descriptor_of(FILE *stream) {
    int saved = errno, fd = stream ? fileno(stream) : -1;
    errno = saved;
    return fd;
}

static int flags_of(const char *mode) {
    return *mode == 'r' ? 0 : O_CREAT;
}

static FILE *end_open(struct call *call, FILE *stream) {
    open_end(call, descriptor_of(stream));
    return stream;
}

#define TRACE_OPENS(bits)                                                             \
    WRAP(FILE *, fopen##bits, (const char *path, const char *mode)) {                 \
        struct call call = open_begin("fopen", AT_FDCWD, path, flags_of(mode));       \
        return end_open(&call, NEXT(fopen##bits)(path, mode));                        \
    }                                                                                 \
    WRAP(FILE *, freopen##bits, (const char *path, const char *mode, FILE *stream)) { \
        struct call call = close_begin("freopen", descriptor_of(stream));             \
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
    struct call call = close_begin("fclose", descriptor_of(stream));
    int result = NEXT(fclose)(stream);
    call_end(&call, 0);
    return result;
}

/* The last item of a read may be there in part, and then the position has moved by more. */
static void end_transfer(struct call *call, FILE *stream, size_t size, bool is_whole) {
    if (!call->descriptor)
        return;
    int saved = errno;
    off_t end = ftello(stream);
    errno = saved;
    if (call->event.op == IOP_ACCESS_READ && !is_whole)
        size = (size_t)(end - call->offset);
    call->offset = end - (off_t)size;
    call_end(call, call->offset < 0 ? -1 : (ssize_t)size);
}

static struct call begin_transfer(const char *routine, enum iop_access_op op, FILE *stream,
                                  size_t item) {
    struct call call = call_begin(routine, op, descriptor_of(stream), 0);
    int saved = errno;
    if (call.descriptor && op == IOP_ACCESS_READ && item > 1)
        call.offset = ftello(stream);
    errno = saved;
    return call;
}

/* The C library does not look at the stream if there is nothing to transfer. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define TRACE(name, routine, op, parameters, arguments)                          \
    WRAP(size_t, name, parameters) {                                             \
        struct call call = { 0 };                                                \
        if (item > 0 && count > 0)                                               \
            call = begin_transfer(routine, IOP_ACCESS_##op, stream, item);       \
        size_t result = NEXT(name) arguments;                                    \
        end_transfer(&call, stream, result *item, result == count || item == 1); \
        return result;                                                           \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
#define TRACE_TRANSFERS(kind)                                                  \
    TRACE(fread##kind, "fread", READ,                                          \
          (void *bytes, size_t item, size_t count, FILE *stream),              \
          (bytes, item, count, stream))                                        \
    TRACE(__fread##kind##_chk, "fread", READ,                                  \
          (void *bytes, size_t room, size_t item, size_t count, FILE *stream), \
          (bytes, room, item, count, stream))                                  \
    TRACE(fwrite##kind, "fwrite", WRITE,                                       \
          (const void *bytes, size_t item, size_t count, FILE *stream),        \
          (bytes, item, count, stream))
/* clang-format on */

TRACE_TRANSFERS()
TRACE_TRANSFERS(_unlocked)
