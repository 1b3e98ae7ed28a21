/* Wraps the calls of stdio for text, each with the bytes that it moved. The macros among them call
 * __overflow or __uflow at the buffer's end. */
#include "tools/tracer/posix/calls.h"
#include "tools/tracer/posix/process.h"
#include "tools/tracer/posix/text.h"

#include <dlfcn.h>
#include <stdarg.h>

/* `size` may use the call's `result`. A call that `is_quiet` does no more than a macro would. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define COUNT(type, name, op, stream, parameters, arguments, is_quiet, size)    \
    static type count_##name parameters;                                        \
    WRAP(type, name, parameters) {                                              \
        return (is_quiet) || !text_is_counted(stream) ? NEXT(name) arguments    \
                                                      : count_##name arguments; \
    }                                                                           \
    static type count_##name parameters {                                       \
        FILE *counted = stream;                                                 \
        type volatile result = 0;                                               \
        LOCKED(counted, struct text_call call = text_begin(counted, op);        \
               result = NEXT(name) arguments; text_end(&call, size));           \
        return result;                                                          \
    }

/* A function with `...`, by way of its form with a va_list. */
#define VARIADIC(name, parameters, listed, ...)             \
    IOP_EXPORT int traced_##name parameters __asm__(#name); \
    int traced_##name parameters {                          \
        va_list rest;                                       \
        va_start(rest, format);                             \
        int result = traced_##listed(__VA_ARGS__, rest);    \
        va_end(rest);                                       \
        return result;                                      \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

static bool has_room(const FILE *stream) {
    return has_one_thread() && stream->_IO_write_ptr < stream->_IO_write_end;
}

static bool has_byte(const FILE *stream) {
    return has_one_thread() && stream->_IO_read_ptr < stream->_IO_read_end;
}

/* clang-format off */
#define PRINT(name, stream, parameters, arguments) \
    COUNT(int, name, IOP_ACCESS_WRITE, stream, parameters, arguments, false, result)

PRINT(vfprintf, stream, (FILE *stream, const char *format, va_list rest), (stream, format, rest))
PRINT(vprintf, stdout, (const char *format, va_list rest), (format, rest))
PRINT(__vfprintf_chk, stream, (FILE *stream, int flag, const char *format, va_list rest),
      (stream, flag, format, rest))
PRINT(__vprintf_chk, stdout, (int flag, const char *format, va_list rest), (flag, format, rest))
VARIADIC(fprintf, (FILE *stream, const char *format, ...), vfprintf, stream, format)
VARIADIC(printf, (const char *format, ...), vprintf, format)
VARIADIC(__fprintf_chk, (FILE *stream, int flag, const char *format, ...),
         __vfprintf_chk, stream, flag, format)
VARIADIC(__printf_chk, (int flag, const char *format, ...), __vprintf_chk, flag, format)

#define PUT(name, stream, parameters, arguments)                                      \
    COUNT(int, name, IOP_ACCESS_WRITE, stream, parameters, arguments, has_room(stream), \
          result == EOF ? -1 : 1)
#define GET(name, stream, parameters, arguments)                                     \
    COUNT(int, name, IOP_ACCESS_READ, stream, parameters, arguments, has_byte(stream), \
          result != EOF)
#define GET_LINE(name, parameters, arguments)                                \
    COUNT(char *, name, IOP_ACCESS_READ, stream, parameters, arguments, false, \
          result ? (off_t)strlen(result) : 0)

#define COUNT_FORMS(kind)                                                                       \
    PUT(fputc##kind, stream, (int byte, FILE *stream), (byte, stream))                          \
    PUT(putc##kind, stream, (int byte, FILE *stream), (byte, stream))                           \
    PUT(putchar##kind, stdout, (int byte), (byte))                                              \
    GET(fgetc##kind, stream, (FILE *stream), (stream))                                          \
    GET(getc##kind, stream, (FILE *stream), (stream))                                           \
    GET(getchar##kind, stdin, (void), ())                                                       \
    GET_LINE(fgets##kind, (char *line, int most, FILE *stream), (line, most, stream))           \
    GET_LINE(__fgets##kind##_chk, (char *line, size_t room, int most, FILE *stream),            \
             (line, room, most, stream))                                                        \
    COUNT(int, fputs##kind, IOP_ACCESS_WRITE, stream, (const char *line, FILE *stream),         \
          (line, stream), false, result == EOF ? -1 : (off_t)strlen(line))

COUNT_FORMS()
COUNT_FORMS(_unlocked)
PUT(_IO_putc, stream, (int byte, FILE *stream), (byte, stream))
GET(_IO_getc, stream, (FILE *stream), (stream))
GET(__uflow, stream, (FILE *stream), (stream))
COUNT(int, __overflow, IOP_ACCESS_WRITE, stream, (FILE *stream, int byte), (stream, byte), false,
      result == EOF ? -1 : byte != EOF)
COUNT(int, puts, IOP_ACCESS_WRITE, stdout, (const char *line), (line), false,
      result == EOF ? -1 : (off_t)strlen(line) + 1)

#define GET_UP_TO(name, parameters, arguments, is_quiet)                         \
    COUNT(ssize_t, name, IOP_ACCESS_READ, stream, parameters, arguments, is_quiet, \
          result < 0 ? 0 : result)

static bool is_other_getline(void);

GET_UP_TO(getdelim, (char **line, size_t *room, int end, FILE *stream),
          (line, room, end, stream), false)
GET_UP_TO(__getdelim, (char **line, size_t *room, int end, FILE *stream),
          (line, room, end, stream), false)
GET_UP_TO(getline, (char **line, size_t *room, FILE *stream),
          (line, room, stream), is_other_getline())
/* clang-format on */

/* Old libraries have a getline of their own, whose third argument is no stream. */
static bool is_other_getline(void) {
    static atomic_int answer = -1;
    if (answer < 0) {
        Dl_info found = { 0 }, standard = { 0 };
        dladdr(find_next(&next_getline, "getline"), &found);
        dladdr(find_next(&next___getdelim, "__getdelim"), &standard);
        answer = found.dli_fbase != standard.dli_fbase;
    }
    return answer;
}

typedef int (*scanner)(FILE *stream, const char *format, va_list rest);

/* scanf does not say what it took. Near the buffer's end the position is asked. Elsewhere the
 * buffer tells, unless the call took more than all of it, which then shows as a gap. */
static int scan_locked(scanner next, FILE *stream, const char *format, va_list rest) {
    enum { NEAR_THE_END = 32 };
    struct text_call call = text_begin(stream, IOP_ACCESS_READ);
    const char *before = stream->_IO_read_ptr, *end = stream->_IO_read_end;
    off_t from = end - before < NEAR_THE_END ? stream_position(stream) : -1;
    int result = next(stream, format, rest);
    if (from >= 0)
        text_end(&call, stream_position(stream) - from);
    else if (stream->_IO_read_end == end && stream->_IO_read_ptr >= before)
        text_end(&call, stream->_IO_read_ptr - before);
    else
        text_end(&call, (end - before) + (stream->_IO_read_ptr - stream->_IO_read_base));
    return result;
}

static int scan(scanner next, FILE *stream, const char *format, va_list rest) {
    volatile int result = 0;
    if (!text_is_counted(stream))
        return next(stream, format, rest);
    LOCKED(stream, result = scan_locked(next, stream, format, rest));
    return result;
}

/* clang-format off */
#define COUNT_SCANS(standard)                                                             \
    WRAP(int, standard##vfscanf, (FILE *stream, const char *format, va_list rest)) {      \
        return scan(NEXT(standard##vfscanf), stream, format, rest);                       \
    }                                                                                     \
    WRAP(int, standard##vscanf, (const char *format, va_list rest)) {                     \
        return traced_##standard##vfscanf(stdin, format, rest);                           \
    }                                                                                     \
    VARIADIC(standard##fscanf, (FILE *stream, const char *format, ...),                   \
             standard##vfscanf, stream, format)                                           \
    VARIADIC(standard##scanf, (const char *format, ...), standard##vscanf, format)

COUNT_SCANS()
COUNT_SCANS(__isoc99_)
COUNT_SCANS(__isoc23_)
/* clang-format on */

static int flush(int (*next)(FILE *stream), FILE *stream) {
    volatile int result = 0;
    if (!stream) {
        text_look_at_all();
        result = next(NULL);
        text_look_at_all();
    } else if (!stream->_IO_buf_base || !text_is_counted(stream)) {
        result = next(stream);
    } else {
        LOCKED(stream, struct text_call call = text_begin(
                           stream, stream_level(stream) > 0 ? IOP_ACCESS_WRITE : IOP_ACCESS_READ);
               result = next(stream); text_end(&call, result));
    }
    return result;
}

WRAP(int, fflush, (FILE * stream)) {
    return flush(NEXT(fflush), stream);
}

WRAP(int, fflush_unlocked, (FILE * stream)) {
    return flush(NEXT(fflush_unlocked), stream);
}

/* It may write through a stream of its own. */
WRAP(void, perror, (const char *prefix)) {
    NEXT(perror)(prefix);
    text_lose(stderr);
}

/* These have no buffer that outlasts them, so each is a request. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define TRACE_PRINT(name, parameters, arguments)                                     \
    WRAP(int, name, parameters) {                                                    \
        struct call call = call_begin("dprintf", IOP_ACCESS_WRITE, fd, AT_POSITION); \
        int result = NEXT(name) arguments;                                           \
        call_end(&call, result);                                                     \
        return result;                                                               \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
TRACE_PRINT(vdprintf, (int fd, const char *format, va_list rest), (fd, format, rest))
TRACE_PRINT(__vdprintf_chk, (int fd, int flag, const char *format, va_list rest),
            (fd, flag, format, rest))
VARIADIC(dprintf, (int fd, const char *format, ...), vdprintf, fd, format)
VARIADIC(__dprintf_chk, (int fd, int flag, const char *format, ...),
         __vdprintf_chk, fd, flag, format)
/* clang-format on */
