/* Wraps reads, writes, seeks, syncs and mappings on descriptors. */
#include "tools/tracer/posix/calls.h"
#include "tools/tracer/posix/clues.h"

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

/* `routine` is the name in the program's source, which the compiler may have changed. */
#define TRACE(type, name, routine, op, at, parameters, arguments, ...)   \
    WRAP(type, name, parameters) {                                       \
        struct call call = call_begin(routine, IOP_ACCESS_##op, fd, at); \
        type result = NEXT(name) arguments;                              \
        call_end(&call, result);                                         \
        __VA_ARGS__;                                                     \
        return result;                                                   \
    }

/* clang-format off */
TRACE(ssize_t, read, "read", READ, AT_POSITION,
      (int fd, void *bytes, size_t size), (fd, bytes, size))
TRACE(ssize_t, __read_chk, "read", READ, AT_POSITION,
      (int fd, void *bytes, size_t size, size_t room), (fd, bytes, size, room))
TRACE(ssize_t, readv, "readv", READ, AT_POSITION,
      (int fd, const struct iovec *parts, int count), (fd, parts, count))
TRACE(ssize_t, write, "write", WRITE, AT_POSITION,
      (int fd, const void *bytes, size_t size), (fd, bytes, size), clues_note_written(bytes, result))
TRACE(ssize_t, writev, "writev", WRITE, AT_POSITION,
      (int fd, const struct iovec *parts, int count), (fd, parts, count))
TRACE(int, fsync, "fsync", SYNC, 0, (int fd), (fd))
TRACE(int, fdatasync, "fdatasync", SYNC, 0, (int fd), (fd))

/* For preadv2 and pwritev2, the offset -1 is the position too. */
#define TRACE_WITH_OFFSETS(bits, v2)                                                              \
    TRACE(ssize_t, pread##bits, "pread", READ, at,                                                \
          (int fd, void *bytes, size_t size, off_t at), (fd, bytes, size, at))                    \
    TRACE(ssize_t, __pread##bits##_chk, "pread", READ, at,                                        \
          (int fd, void *bytes, size_t size, off_t at, size_t room), (fd, bytes, size, at, room)) \
    TRACE(ssize_t, pwrite##bits, "pwrite", WRITE, at,                                             \
          (int fd, const void *bytes, size_t size, off_t at), (fd, bytes, size, at),              \
          clues_note_written(bytes, result))                                                              \
    TRACE(ssize_t, preadv##bits, "preadv", READ, at,                                              \
          (int fd, const struct iovec *parts, int count, off_t at), (fd, parts, count, at))       \
    TRACE(ssize_t, pwritev##bits, "pwritev", WRITE, at,                                           \
          (int fd, const struct iovec *parts, int count, off_t at), (fd, parts, count, at))       \
    TRACE(ssize_t, preadv##v2, "preadv2", READ, at,                                               \
          (int fd, const struct iovec *parts, int count, off_t at, int flags),                    \
          (fd, parts, count, at, flags))                                                          \
    TRACE(ssize_t, pwritev##v2, "pwritev2", WRITE, flags & RWF_APPEND ? AT_END : at,              \
          (int fd, const struct iovec *parts, int count, off_t at, int flags),                    \
          (fd, parts, count, at, flags))

TRACE_WITH_OFFSETS(, 2)
TRACE_WITH_OFFSETS(64, 64v2)
/* clang-format on */

/* To ask for the position is no seek. */
#define TRACE_SEEK(name)                                                  \
    WRAP(off_t, name, (int fd, off_t offset, int whence)) {               \
        struct call call = { 0 };                                         \
        if (offset != 0 || whence != SEEK_CUR)                            \
            call = call_begin("lseek", IOP_ACCESS_SEEK, fd, AT_POSITION); \
        off_t result = NEXT(name)(fd, offset, whence);                    \
        call_end(&call, result);                                          \
        return result;                                                    \
    }

TRACE_SEEK(lseek)
TRACE_SEEK(lseek64)

/* A copy within the kernel is a read and a write. The offsets are looked at once it has shown
 * that they can be. */
static void end_copy(struct call calls[2], const off_t *from, const off_t *to, ssize_t size) {
    calls[0].offset = from && size >= 0 ? *from - size : AT_POSITION;
    calls[1].offset = to && size >= 0 ? *to - size : AT_POSITION;
    call_end(&calls[0], size);
    call_end(&calls[1], size);
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define TRACE_COPY(name, routine, to_offset, parameters, arguments)              \
    WRAP(ssize_t, name, parameters) {                                            \
        struct call calls[] = { call_begin(routine, IOP_ACCESS_READ, in, 0),     \
                                call_begin(routine, IOP_ACCESS_WRITE, out, 0) }; \
        ssize_t result = NEXT(name) arguments;                                   \
        end_copy(calls, from, to_offset, result);                                \
        return result;                                                           \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
TRACE_COPY(copy_file_range, "copy_file_range", to,
           (int in, off_t *from, int out, off_t *to, size_t size, unsigned flags),
           (in, from, out, to, size, flags))
TRACE_COPY(splice, "splice", to,
           (int in, off_t *from, int out, off_t *to, size_t size, unsigned flags),
           (in, from, out, to, size, flags))
TRACE_COPY(sendfile, "sendfile", NULL,
           (int out, int in, off_t *from, size_t size), (out, in, from, size))
TRACE_COPY(sendfile64, "sendfile", NULL,
           (int out, int in, off_t *from, size_t size), (out, in, from, size))
/* clang-format on */

/* What goes through a mapping cannot be seen, so the trace says that the file was mapped.
 * Allocators map memory before this library is set up, when looking a function up could call them.
 */
#define TRACE_MAP(name)                                                                            \
    WRAP(void *, name, (void *at, size_t size, int protection, int flags, int fd, off_t offset)) { \
        struct call call = { 0 };                                                                  \
        if (!next_##name)                                                                          \
            return map_untraced(at, size, protection, flags, fd, offset);                          \
        if (!(flags & MAP_ANONYMOUS))                                                              \
            call = call_begin("mmap", IOP_ACCESS_MAP, fd, 0);                                      \
        void *result = NEXT(name)(at, size, protection, flags, fd, offset);                        \
        call_end(&call, result == MAP_FAILED ? -1 : 0);                                            \
        return result;                                                                             \
    }

TRACE_MAP(mmap)
TRACE_MAP(mmap64)
