/* Wraps the calls by which descriptors come and go, so that the tracer knows the file of each. */
#include "tools/tracer/posix/calls.h"
#include "tools/tracer/posix/process.h"

#include <fcntl.h>
#include <stdarg.h>

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define TRACE_OPEN(name, routine, folder, flags, parameters, arguments) \
    WRAP(int, name, parameters) {                                       \
        struct call call = open_begin(routine, folder, path, flags);    \
        int fd = NEXT(name) arguments;                                  \
        open_end(&call, fd);                                            \
        return fd;                                                      \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

enum { NEW = O_CREAT | O_EXCL };

/* clang-format off */
#define TRACE_OPENS(bits)                                                                   \
    TRACE_OPEN(open##bits, "open", AT_FDCWD, flags,                                         \
               (const char *path, int flags, ...), (path, flags, MODE))                     \
    TRACE_OPEN(openat##bits, "openat", folder, flags,                                       \
               (int folder, const char *path, int flags, ...), (folder, path, flags, MODE)) \
    TRACE_OPEN(__open##bits##_2, "open", AT_FDCWD, flags,                                   \
               (const char *path, int flags), (path, flags))                                \
    TRACE_OPEN(__openat##bits##_2, "openat", folder, flags,                                 \
               (int folder, const char *path, int flags), (folder, path, flags))            \
    TRACE_OPEN(creat##bits, "creat", AT_FDCWD, O_CREAT,                                     \
               (const char *path, mode_t mode), (path, mode))                               \
    TRACE_OPEN(mkstemp##bits, "mkstemp", AT_FDCWD, NEW, (char *path), (path))               \
    TRACE_OPEN(mkostemp##bits, "mkostemp", AT_FDCWD, NEW,                                   \
               (char *path, int flags), (path, flags))                                      \
    TRACE_OPEN(mkstemps##bits, "mkstemps", AT_FDCWD, NEW,                                   \
               (char *path, int suffix), (path, suffix))                                    \
    TRACE_OPEN(mkostemps##bits, "mkostemps", AT_FDCWD, NEW,                                 \
               (char *path, int suffix, int flags), (path, suffix, flags))
/* clang-format on */

#define MODE                                                      \
    ({                                                            \
        va_list rest;                                             \
        va_start(rest, flags);                                    \
        mode_t mode = has_mode(flags) ? va_arg(rest, mode_t) : 0; \
        va_end(rest);                                             \
        mode;                                                     \
    })

static bool has_mode(int flags) {
    return flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
}

TRACE_OPENS()
TRACE_OPENS(64)

WRAP(int, close, (int fd)) {
    struct call call = close_begin("close", fd);
    int result = NEXT(close)(fd);
    call_end(&call, 0); /* the descriptor is gone even after an error */
    return result;
}

/* A new number was free, and so is unseen, unless it was closed in a way that is not. */
static int renewed(int fd) {
    if (fd >= 0)
        forget_descriptors((unsigned)fd, (unsigned)fd);
    return fd;
}

WRAP(int, dup, (int fd)) {
    return renewed(NEXT(dup)(fd));
}

WRAP(int, dup2, (int fd, int to)) {
    return renewed(NEXT(dup2)(fd, to));
}

WRAP(int, dup3, (int fd, int to, int flags)) {
    return renewed(NEXT(dup3)(fd, to, flags));
}

#if __GLIBC_PREREQ(2, 34)
WRAP(int, close_range, (unsigned first, unsigned last, int flags)) {
    int result = NEXT(close_range)(first, last, flags);
    forget_descriptors(first, last);
    return result;
}

WRAP(void, closefrom, (int first)) {
    NEXT(closefrom)(first);
    forget_descriptors(first < 0 ? 0 : (unsigned)first, UINT_MAX);
}
#endif

/* The trace would keep its unused end without this. */
WRAP(void, _exit, (int status)) {
    text_quit();
    finish_trace();
    NEXT(_exit)(status);
}
