/* Records the events of a process in its trace, for the wrappers of both layers. */
#include "runtime/base/memory.h"
#include "tools/tracer/posix/process.h"

enum { PATIENCE_SECONDS = 5 };

/* A signal handler cannot wait for the lock of the thread that it interrupted. It leaves its
 * events with that thread. */
static _Thread_local atomic_bool is_inside;
static _Thread_local atomic_size_t waiting_count;
static _Thread_local struct iop_event waiting[8];

/* Whether the caller now has the lines to itself. */
static bool enter(struct process *process) {
    /* In a child of vfork the trace's descriptor is another one. */
    if (is_inside || (process->lines.output.mode != OUTPUT_MAPPED && is_borrower(process)))
        return false;
    is_inside = true;
    bool has_lock = lock_take(&process->lock, process->is_stuck ? 0 : PATIENCE_SECONDS);
    if (process->is_stuck == has_lock)
        process->is_stuck = !has_lock;
    if (!has_lock)
        is_inside = false;
    return has_lock;
}

static void add_waiting(struct process *process) {
    size_t done = 0, count = waiting_count;
    do {
        for (; done < count; done++) {
            if (done < IOP_COUNT_OF(waiting))
                lines_add_event(&process->lines, &waiting[done]);
            else
                process->lost++;
        }
    } while (count > 0 && !atomic_compare_exchange_strong(&waiting_count, &count, 0));
}

static void leave(struct process *process) {
    do {
        if (process->lines.output.mode != OUTPUT_UNOPENED) {
            add_waiting(process);
            if (process->lost > 0)
                lines_add_lost(&process->lines, atomic_exchange(&process->lost, 0));
            lines_flush(&process->lines);
        }
        lock_give(&process->lock);
        is_inside = false;
    } while (waiting_count > 0 && enter(process));
}

/* Not before there is something to tell, so that most of a script's processes leave no file. */
static void begin_trace(struct process *process) {
    struct lines *lines = &process->lines;
    if (lines->output.mode != OUTPUT_UNOPENED)
        return;
    output_open(&lines->output, settings.out, settings.host, settings.mode, !settings.is_unmapped);
    lines_begin(lines, process->start);
    lines_add_text(lines, "host", settings.host);
    lines_add_text(lines, "job", settings.job);
    lines_add_text(lines, "user", settings.user);
    lines_add_text(lines, "program", settings.program);
    lines_add_number(lines, "process", (uint64_t)process->id);
    if (settings.rank != IOP_NO_COUNT)
        lines_add_number(lines, "rank", settings.rank);
    lines_flush(lines);
}

/* With the path in its place in the process. */
static bool name_slot(struct process *process, uint32_t slot, dev_t device) {
    char *path = process->path;
    if (path_is_among(path, settings.exclude) ||
        (*settings.only && !path_is_among(path, settings.only)))
        return false;
    begin_trace(process);
    lines_add_file(&process->lines, slot, path, mount_length(&process->mounts, path, device));
    return true;
}

bool name_descriptor(struct process *process, int fd, const struct stat *status) {
    struct descriptor *descriptor = &process->descriptors[fd];
    if (!enter(process)) {
        process->lost++;
        return false;
    }
    path_of_descriptor(fd, status, process->path);
    bool is_traced =
        name_slot(process, iop_trace_slot(IOP_LAYER_POSIX, (uint32_t)fd), status->st_dev);
    descriptor->planned_file = prefetch_file(process->path);
    if (!is_traced)
        descriptor->kind = IGNORED;
    leave(process);
    return is_traced;
}

bool iop_tracer_name_file(uint32_t slot, const char *path) {
    struct process *process = this_process();
    struct stat status = { 0 };
    int saved = errno;
    bool is_traced = false;
    stat(path, &status);
    if (process && strlen(path) < PATH_MAX && enter(process)) {
        memcpy(process->path, path, strlen(path) + 1);
        is_traced = name_slot(process, slot, status.st_dev);
        leave(process);
    }
    errno = saved;
    return is_traced;
}

void iop_tracer_record(const struct iop_event *event, iop_stretch_source more, void *context) {
    struct process *process = this_process();
    struct iop_byte_range stretch;
    int saved = errno;
    if (is_inside) {
        size_t place = waiting_count++;
        if (place < IOP_COUNT_OF(waiting))
            waiting[place] = *event;
    } else if (enter(process)) {
        /* A file that the parent named is nothing to the child of a fork. */
        if (process->lines.output.mode != OUTPUT_UNOPENED) {
            lines_add_event(&process->lines, event);
            while (more && more(context, &stretch))
                lines_add_piece(&process->lines, stretch);
        }
        leave(process);
    } else {
        process->lost++;
    }
    errno = saved;
}

void iop_tracer_lose(void) {
    struct process *process = this_process();
    int saved = errno;
    if (!process)
        return;
    process->lost++;
    if (enter(process)) {
        begin_trace(process);
        leave(process);
    }
    errno = saved;
}

void record_loss_on(int fd) {
    struct process *process = this_process();
    int saved = errno;
    if (enter(process)) {
        lines_add_lost_on(&process->lines, iop_trace_slot(IOP_LAYER_POSIX, (uint32_t)fd));
        leave(process);
    } else {
        process->lost++;
    }
    errno = saved;
}

void iop_tracer_set_rank(uint64_t rank) {
    struct process *process = this_process();
    int saved = errno;
    if (process && settings.rank != rank && enter(process)) {
        settings.rank = rank;
        if (process->lines.output.mode != OUTPUT_UNOPENED)
            lines_add_number(&process->lines, "rank", rank);
        leave(process);
    }
    errno = saved;
}

void finish_trace(void) {
    struct process *process = this_process();
    int saved = errno;
    if (process && !is_borrower(process) && enter(process)) {
        output_trim(&process->lines.output);
        leave(process);
    }
    errno = saved;
}
