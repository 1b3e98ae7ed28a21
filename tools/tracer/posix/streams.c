/* Wraps the streams of stdio. Their own system calls cannot be seen, so the program's requests
 * stand in. Those for text are added up, in text.c. */
#include "tools/tracer/posix/calls.h"
#include "tools/tracer/posix/text.h"

#include <fcntl.h>

static int flags_of(const char *mode) {
    return *mode == 'r' ? 0 : O_CREAT;
}

static FILE *end_open(struct call *call, FILE *stream) {
    open_end(call, stream_descriptor(stream));
    return stream;
}

static struct call begin_close(const char *routine, FILE *stream) {
    text_close(stream);
    return close_begin(routine, stream_descriptor(stream));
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

static void begin_seek(struct call *call, FILE *stream) {
    text_settle(stream);
    call->event.start = iop_tracer_now();
}

static void end_seek(struct call *call, FILE *stream, int result) {
    off_t position = stream_position(stream);
    call_end(call, result == 0 ? position : -1);
    text_moved(stream, position);
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define TRACE_SEEK(name, routine, parameters, seek)                                                \
    WRAP(int, name, parameters) {                                                                  \
        struct call call = call_begin(routine, IOP_ACCESS_SEEK, stream_descriptor(stream), 0);     \
        volatile int result = 0;                                                                   \
        if (!call.descriptor)                                                                      \
            return seek;                                                                           \
        LOCKED(stream, begin_seek(&call, stream); result = seek; end_seek(&call, stream, result)); \
        return result;                                                                             \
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
    struct call call = call_begin("rewind", IOP_ACCESS_SEEK, stream_descriptor(stream), 0);
    if (!call.descriptor) {
        NEXT(rewind)(stream);
        return;
    }
    LOCKED(stream, begin_seek(&call, stream); NEXT(rewind)(stream); end_seek(&call, stream, 0));
}

/* The C library does not look at the stream if there is nothing to transfer. */
static struct call begin_transfer(const char *routine, enum iop_access_op op, FILE *stream,
                                  size_t item, size_t count) {
    size_t size = 0;
    if (__builtin_mul_overflow(item, count, &size) || size == 0 || !text_is_counted(stream))
        return (struct call){ 0 };
    return call_begin(routine, op, stream_descriptor(stream), 0);
}

static void end_transfer(struct call *call, const struct text_call *text, size_t size) {
    call->offset = stream_position(text->stream) - (off_t)size;
    text_end_before(text, call->offset, (off_t)size, call->event.start);
    call_end(call, call->offset < 0 ? -1 : (ssize_t)size);
}

/* It asks for single bytes, since the last item of a read may be there in part. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define TRACE(name, routine, op, parameters, ...)                                         \
    WRAP(size_t, name, parameters) {                                                      \
        struct call call = begin_transfer(routine, IOP_ACCESS_##op, stream, item, count); \
        volatile size_t size = 0;                                                         \
        if (!call.descriptor)                                                             \
            return NEXT(name)(__VA_ARGS__, item, count, stream);                          \
        LOCKED(stream, struct text_call text = text_begin(stream, IOP_ACCESS_##op);       \
               size = NEXT(name)(__VA_ARGS__, 1, item * count, stream);                   \
               end_transfer(&call, &text, size));                                         \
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
