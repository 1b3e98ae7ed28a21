#include "tools/tracer/posix/text.h"

#include "runtime/base/memory.h"
#include "tools/tracer/posix/calls.h"
#include "tools/tracer/posix/process.h"

#include <error.h>

/* These are part of glibc's binary interface, but no longer of its headers. */
enum { IN_BACKUP = 0x100, IS_PUTTING = 0x800, IS_APPENDING = 0x1000, IS_FILE = 0x2000 };
extern FILE *all_streams __asm__("_IO_list_all");
void lock_all_streams(void) __asm__("_IO_list_lock");
void unlock_all_streams(void) __asm__("_IO_list_unlock");

int stream_descriptor(const FILE *stream) {
    return stream && stream->_flags & IS_FILE ? stream->_fileno : -1;
}

/* After ungetc the rest of the buffer may be set aside. */
off_t stream_level(const FILE *stream) {
    if (stream->_mode > 0) /* wide */
        return 0;
    off_t aside = stream->_flags & IN_BACKUP ? stream->_IO_save_end - stream->_IO_save_base : 0;
    return (stream->_IO_write_ptr - stream->_IO_write_base) -
           (stream->_IO_read_end - stream->_IO_read_ptr) - aside;
}

/* After a shell's >>, the stream does not know that it appends. */
off_t stream_position(FILE *stream) {
    const struct descriptor *descriptor = &the_process->descriptors[stream->_fileno];
    struct stat status;
    int saved = errno;
    bool is_at_end = descriptor->kind == APPENDING &&
                     (stream->_flags & (IS_PUTTING | IS_APPENDING)) == IS_PUTTING &&
                     fstat(stream->_fileno, &status) == 0;
    off_t position = is_at_end ? status.st_size + stream_level(stream) : ftello(stream);
    errno = saved;
    return position;
}

bool text_is_counted(FILE *stream) {
    int fd = stream_descriptor(stream);
    struct descriptor *descriptor = descriptor_of(fd);
    if (!descriptor)
        return false;
    if (!descriptor->text.was_used)
        descriptor->text.was_used = true;
    if (descriptor->kind == UNSEEN)
        look_at_unseen(fd);
    return descriptor->kind >= TRACED;
}

/* Once is enough, until the descriptor stands for another file. */
static void lose(const FILE *stream) {
    if (!atomic_exchange(&descriptor_of(stream->_fileno)->text.has_lost, true))
        record_loss_on(stream->_fileno);
}

void text_lose(FILE *stream) {
    if (text_is_counted(stream))
        lose(stream);
}

static void record(const struct text_call *call, off_t end, off_t size, iop_time time) {
    struct text *text = call->text;
    if (call->op == IOP_ACCESS_READ) {
        if (text->read_to > 0 && text->read_to != end - size)
            lose(call->stream);
        text->read_to = end;
    }
    if (size <= 0)
        return;
    text->recorded += size;
    if (end < 0) { /* it was closed unseen, and is now a pipe or socket */
        forget_descriptors((unsigned)call->stream->_fileno, (unsigned)call->stream->_fileno);
        return;
    }
    iop_tracer_record(
        &(struct iop_event){ call->op,
                             iop_trace_slot(IOP_LAYER_POSIX, (uint32_t)call->stream->_fileno),
                             "stdio",
                             time,
                             time,
                             { (uint64_t)IOP_MAX(end - size, 0), (uint64_t)size } },
        NULL, NULL);
}

static void record_written(const struct text_call *call, off_t size) {
    int saved = errno;
    if (size > 0)
        record(call, syscall(SYS_lseek, call->stream->_fileno, 0, SEEK_CUR), size,
               iop_tracer_now());
    errno = saved;
}

static void adopt(struct text *text, const FILE *stream, off_t mark) {
    text->stream = stream;
    text->level = text->mark = mark;
    text->read_to = 0;
    text->was_used = true;
}

/* Takes in what has happened to the stream since the last call that was seen. */
static inline struct text_call look(FILE *stream) {
    struct text *text = &the_process->descriptors[stream->_fileno].text;
    off_t level = stream_level(stream);
    struct text_call call = { stream, text, IOP_ACCESS_WRITE, level, 0 };
    if (!stream->_IO_buf_base || !text->stream) {
        adopt(text, stream, IOP_MIN(level, 0));
    } else if (text->stream != stream) { /* two streams take turns on the descriptor */
        lose(stream);
        adopt(text, stream, level);
    } else if (text->level > 0 && level < text->level) { /* a flush, as by error() */
        record_written(&call, text->level - text->mark);
        text->mark = 0;
    }
    text->level = level;
    call.op = level > 0 ? IOP_ACCESS_WRITE : IOP_ACCESS_READ;
    call.moved = text->recorded + level - text->mark;
    return call;
}

/* A call may have others within it, as through a printf handler, which recorded their part. */
static off_t unrecorded(const struct text_call *call) {
    return call->moved - call->text->recorded;
}

static void settle(const struct text_call *call) {
    if (unrecorded(call) <= 0)
        return;
    record(call, stream_position(call->stream), unrecorded(call), iop_tracer_now());
    call->text->mark = call->level;
}

struct text_call text_begin(FILE *stream, enum iop_access_op op) {
    struct text_call call = look(stream);
    if (call.op != op)
        settle(&call);
    if (op == IOP_ACCESS_WRITE)
        call.text->read_to = 0;
    call.op = op;
    return call;
}

void text_end(const struct text_call *call, off_t size) {
    struct text *text = call->text;
    off_t level = text->level = stream_level(call->stream);
    if (level == call->level + IOP_MAX(size, 0)) /* it stayed within the buffer */
        return;
    if (size < 0) {
        lose(call->stream);
        text->mark = level;
    } else if (call->op == IOP_ACCESS_WRITE) {
        record_written(call, unrecorded(call) + size - level);
        text->mark = 0;
    } else {
        off_t kept = size == 1; /* ungetc may give it back */
        off_t taken = unrecorded(call) + size - kept;
        if (taken >= 0)
            record(call, stream_position(call->stream) - kept, taken, iop_tracer_now());
        text->mark = level - kept - IOP_MIN(taken, 0);
    }
}

void text_end_before(const struct text_call *call, off_t offset, off_t size, iop_time time) {
    if (unrecorded(call) > 0)
        record(call, offset, unrecorded(call), time);
    text_moved(call->stream, call->op == IOP_ACCESS_READ ? offset + size : 0);
}

void text_settle(FILE *stream) {
    struct text_call call = look(stream);
    settle(&call);
}

void text_moved(FILE *stream, off_t position) {
    struct text *text = &the_process->descriptors[stream->_fileno].text;
    text->level = text->mark = stream_level(stream);
    text->read_to = position;
}

/* The calls for wide characters are not counted, nor the C library's own, as in warn(). */
static bool has_unseen_text(const FILE *stream, const struct text *text) {
    return (stream->_mode > 0 && stream->_IO_buf_base) ||
           (stream->_flags & IS_PUTTING && !text->was_used) ||
           (stream == stderr && error_message_count > 0);
}

/* So that a process leaves no trace for streams that it has only inherited. */
static bool has_news(const FILE *stream, const struct text *text) {
    off_t level = stream_level(stream);
    return level != text->mark || level != text->level;
}

static void finish(FILE *stream, struct text *text) {
    bool is_unseen = has_unseen_text(stream, text);
    if ((!is_unseen && !has_news(stream, text)) || !text_is_counted(stream))
        return;
    if (is_unseen)
        lose(stream);
    text_settle(stream);
}

void text_close(FILE *stream) {
    struct descriptor *descriptor = descriptor_of(stream_descriptor(stream));
    if (!descriptor)
        return;
    if (descriptor->kind != IGNORED)
        LOCKED(stream, finish(stream, &descriptor->text));
    adopt(&descriptor->text, NULL, 0);
}

/* It does not wait for a stream, as another thread may be reading it for ever. */
static void each_stream(void (*visit)(FILE *stream, struct text *text)) {
    for (FILE *stream = all_streams; stream; stream = stream->_chain) {
        struct descriptor *descriptor = descriptor_of(stream_descriptor(stream));
        if (!descriptor || descriptor->kind == IGNORED)
            continue;
        if (ftrylockfile(stream) == 0) {
            visit(stream, &descriptor->text);
            funlockfile(stream);
        } else if (visit == finish && descriptor->kind >= TRACED) {
            lose(stream);
        }
    }
}

static void look_if_written(FILE *stream, struct text *text) {
    if ((stream_level(stream) > 0 || text->level > 0) && text_is_counted(stream))
        look(stream);
}

void text_look_at_all(void) {
    lock_all_streams();
    each_stream(look_if_written);
    unlock_all_streams();
}

static void finish_unless_waiting(FILE *stream, struct text *text) {
    if (stream_level(stream) <= 0)
        finish(stream, text);
}

/* A signal handler may call it, so it cannot wait for the list. It needs not with one thread. */
void text_quit(void) {
    if (has_one_thread() && this_process() && !is_borrower(this_process()))
        each_stream(finish_unless_waiting);
}

/* What the parent has read is its own. What waits to be written is written by both. */
static void inherit(FILE *stream, struct text *text) {
    if (stream->_IO_buf_base)
        adopt(text, stream, IOP_MIN(stream_level(stream), 0));
}

static void begin_child(void) {
    each_stream(inherit);
}

static void end(int status, void *unused) {
    (void)status, (void)unused;
    if (is_borrower(this_process()))
        return;
    lock_all_streams();
    each_stream(finish);
    unlock_all_streams();
    finish_trace();
}

/* A handler that is set so early runs after all destructors, just before the last flush. */
void text_start(void) {
    pthread_atfork(NULL, NULL, begin_child);
    on_exit(end, NULL);
}
