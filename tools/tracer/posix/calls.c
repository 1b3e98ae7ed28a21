#include "tools/tracer/posix/calls.h"

#include "tools/tracer/posix/clues.h"
#include "tools/tracer/posix/process.h"

#include <dlfcn.h>
#include <fcntl.h>

enum { PATIENCE_SECONDS = 1 };

/* So that a signal handler does not wait for the thread that it interrupted. */
static _Thread_local atomic_bool has_descriptor_lock;

void *find_next(void *_Atomic *next, const char *name) {
    int saved = errno;
    if (!*next)
        *next = dlsym(RTLD_NEXT, name);
    if (!*next)
        dlerror();
    errno = saved;
    return *next;
}

void *map_untraced(void *at, size_t size, int protection, int flags, int fd, off_t offset) {
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (void *)syscall(SYS_mmap, at, size, (long)protection, (long)flags, (long)fd, offset);
}

/* The kernel lets only one call at a time use a file's position, so this costs no parallelism.
 * A lock that is not given back in time is taken over. */
static void take_lock(struct call *call) {
    if (has_descriptor_lock)
        return;
    has_descriptor_lock = call->has_lock = true;
    lock_take(&call->descriptor->lock, PATIENCE_SECONDS);
}

void call_unlock(struct call *call) {
    if (!call->has_lock)
        return;
    lock_give(&call->descriptor->lock);
    has_descriptor_lock = call->has_lock = false;
}

/* At its first use, so that it does not matter whether it was opened, duplicated or inherited. */
static void look_at(int fd, struct descriptor *descriptor) {
    struct stat status;
    if (is_borrower(this_process()) || fstat(fd, &status) != 0)
        return;
    _Atomic unsigned *highest = &this_process()->highest_seen;
    for (unsigned old = *highest; old < (unsigned)fd;)
        atomic_compare_exchange_weak(highest, &old, (unsigned)fd);
    descriptor->text.read_to = 0;
    descriptor->text.has_lost = false;
    if (!S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode))
        descriptor->kind = IGNORED;
    if (descriptor->kind == IGNORED || !name_descriptor(this_process(), fd, &status))
        return;
    long flags = syscall(SYS_fcntl, fd, F_GETFL);
    if (flags & O_DIRECT) /* it would not look in the cache */
        descriptor->planned_file = 0;
    descriptor->kind = flags & O_APPEND ? APPENDING : TRACED;
}

void look_at_unseen(int fd) {
    int saved = errno;
    look_at(fd, descriptor_of(fd));
    errno = saved;
}

static struct call call_on(const char *routine, enum iop_access_op op, int fd) {
    return (struct call){
        .descriptor = descriptor_of(fd),
        .fd = fd,
        .event = { op, iop_trace_slot(IOP_LAYER_POSIX, (uint32_t)fd), routine },
    };
}

struct call call_begin(const char *routine, enum iop_access_op op, int fd, off_t offset) {
    struct call call = call_on(routine, op, fd);
    if (!call.descriptor || call.descriptor->kind == IGNORED)
        return (struct call){ 0 };
    int saved = errno;
    if (call.descriptor->kind == UNSEEN)
        look_at(fd, call.descriptor);
    unsigned kind = call.descriptor->kind;
    /* On Linux, even a write with an offset appends. */
    call.offset = kind == APPENDING && op == IOP_ACCESS_WRITE && offset >= 0 ? AT_END : offset;
    if (kind < TRACED)
        call.descriptor = NULL;
    else if (call.offset < 0)
        take_lock(&call);
    call.event.start = iop_tracer_now();
    errno = saved;
    return call;
}

/* The kernel is asked, which is right however the position is shared or was moved. */
static off_t offset_of(const struct call *call, ssize_t size) {
    struct stat status;
    off_t end = call->offset + size;
    if (call->offset == AT_END)
        end = fstat(call->fd, &status) == 0 ? status.st_size : -1;
    else if (call->offset == AT_POSITION)
        end = syscall(SYS_lseek, call->fd, 0, SEEK_CUR);
    return end < 0 ? -1 : end < size ? 0 : end - size;
}

void call_end(struct call *call, ssize_t result) {
    if (!call->descriptor)
        return;
    struct iop_event *event = &call->event;
    int saved = errno;
    event->end = iop_tracer_now();
    if (call->offset == AT_POSITION && call->descriptor->text.read_to)
        call->descriptor->text.read_to = 0;
    if (result >= 0 && iop_is_transfer(event->op)) {
        event->stretch.size = (uint64_t)result;
        result = offset_of(call, result);
        if (result < 0) /* it was closed unseen, and is now a pipe or socket */
            call->descriptor->kind = UNSEEN;
        clues_note_offset(call->fd, result);
    }
    event->stretch.offset = (uint64_t)result;
    if (result >= 0)
        iop_tracer_record(event, NULL, NULL);
    call_unlock(call);
    uint32_t file = call->descriptor->planned_file;
    if (file && result >= 0 && event->op == IOP_ACCESS_READ)
        prefetch_after(&this_process()->prefetcher, call->fd, file, event->stretch);
    errno = saved;
}

struct call open_begin(const char *routine, int folder, const char *path, int flags) {
    if (!this_process())
        return (struct call){ 0 };
    int saved = errno;
    bool is_new =
        (flags & O_TMPFILE) == O_TMPFILE ||
        (flags & O_CREAT && (flags & O_EXCL || syscall(SYS_faccessat, folder, path, F_OK)));
    errno = saved;
    return (struct call){ .event = { .op = is_new ? IOP_ACCESS_CREATE : IOP_ACCESS_OPEN,
                                     .routine = routine,
                                     .start = iop_tracer_now() } };
}

void open_end(struct call *call, int fd) {
    int saved = errno;
    if (fd < 0 || !call->event.routine || is_borrower(this_process()))
        return;
    struct call opened = call_on(call->event.routine, call->event.op, fd);
    opened.event.start = call->event.start;
    opened.event.end = iop_tracer_now();
    if (!opened.descriptor) {
        iop_tracer_lose();
        return;
    }
    take_lock(&opened); /* until the close that freed the number has been recorded */
    opened.descriptor->kind = UNSEEN;
    look_at(fd, opened.descriptor);
    if (opened.descriptor->kind >= TRACED)
        iop_tracer_record(&opened.event, NULL, NULL);
    else /* a folder's is closed by closedir, which is not seen */
        opened.descriptor->kind = UNSEEN;
    call_unlock(&opened);
    errno = saved;
}

struct call close_begin(const char *routine, int fd) {
    struct call call = call_on(routine, IOP_ACCESS_CLOSE, fd);
    if (!call.descriptor || call.descriptor->kind == UNSEEN || is_borrower(this_process()))
        return (struct call){ 0 };
    if (atomic_exchange(&call.descriptor->kind, UNSEEN) < TRACED)
        return (struct call){ 0 };
    int saved = errno;
    take_lock(&call);
    call.event.start = iop_tracer_now();
    errno = saved;
    return call;
}

void forget_descriptors(unsigned first, unsigned last) {
    struct process *process = this_process();
    if (!process || is_borrower(process))
        return;
    for (unsigned fd = first; fd <= last && fd <= process->highest_seen; fd++)
        process->descriptors[fd].kind = UNSEEN;
}
