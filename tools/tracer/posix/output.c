#include "tools/tracer/posix/output.h"

#include "runtime/base/memory.h"
#include "schemas/records/trace_file.h"
#include "tools/tracer/posix/calls.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_GROWTH = 256 << 10, OUT_OF_THE_WAY = 1000 };

static const char stop_line[2] = { IOP_TRACE_STOPPED, '\n' };

static int open_with_mode(const char *path, int flags, unsigned mode) {
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOFOLLOW, mode);
}

static int open_quietly(const char *path, int flags) {
    return open_with_mode(path, flags, 0);
}

static void close_quietly(int fd) {
    if (fd >= 0)
        syscall(SYS_close, fd);
}

/* Tells this process from others with its id, earlier or in other containers. exec keeps it. */
static uint32_t process_tag(void) {
    enum { START_TIME_FIELD = 22 };
    char text[512] = "";
    struct stat space = { 0 };
    int fd = open_quietly("/proc/self/stat", O_RDONLY);
    syscall(SYS_read, fd, text, sizeof text - 1);
    close_quietly(fd);
    stat("/proc/self/ns/pid", &space);
    const char *at = strrchr(text, ')');
    for (int field = 2; at && field < START_TIME_FIELD; field++)
        at = strchr(at + 1, ' ');
    return (uint32_t)((at ? strtoull(at, NULL, 10) : 0) + (space.st_ino << 20));
}

/* To go beyond this limit is a deadly signal. */
static bool may_reach(uint64_t size) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
}

/* Elsewhere, as on Lustre, NFS or Btrfs, room that was set aside can still run out, and then a
 * store into the mapping is a deadly signal. */
static bool keeps_room(int fd) {
    struct statfs fs;
    return fstatfs(fd, &fs) == 0 && (fs.f_type == EXT4_SUPER_MAGIC ||
                                     fs.f_type == XFS_SUPER_MAGIC || fs.f_type == TMPFS_MAGIC);
}

static void unmap(struct output *output) {
    if (output->window)
        munmap(output->window, output->window_end - output->window_start);
    output->window = NULL;
}

/* The descriptor is not kept, so the program can neither see nor close it. */
static bool move_window(struct output *output, size_t needed) {
    uint64_t page = (uint64_t)getpagesize(), start = output->size / page * page;
    uint64_t growth = needed + sizeof stop_line + IOP_MIN(output->size / 8, MOST_GROWTH);
    uint64_t length = (output->size - start + growth + page - 1) / page * page;
    int fd = may_reach(start + length) ? open_quietly(output->path, O_RDWR) : -1;
    char *window = MAP_FAILED;
    if (fd >= 0 && syscall(SYS_fallocate, fd, 0, start, length) == 0)
        window = map_untraced(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)start);
    close_quietly(fd);
    if (window == MAP_FAILED)
        return false;
    madvise(window, length, MADV_DONTFORK);
    madvise(window, length, MADV_RANDOM); /* or each fault would read ahead */
    unmap(output);
    output->window = window;
    output->window_start = start;
    output->window_end = start + length;
    return true;
}

void output_open(struct output *output, const char *folder, const char *host, unsigned mode,
                 bool may_map) {
    struct stat status;
    int length = snprintf(output->path, sizeof output->path, "%s/%s-%d-%08x.iotrace", folder, host,
                          getpid(), process_tag());
    int fd = length < PATH_MAX ? open_with_mode(output->path, O_RDWR | O_CREAT, mode) : -1;
    output->mode = OUTPUT_STOPPED;
    output->fd = -1;
    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) {
        output->size = output->last_start = (uint64_t)status.st_size;
        output->mode =
            may_map && keeps_room(fd) && move_window(output, 0) ? OUTPUT_MAPPED : OUTPUT_WRITTEN;
    }
    close_quietly(fd);
}

static void add_mapped(struct output *output, const char *text, size_t size) {
    if (output->size + size + sizeof stop_line > output->window_end && !move_window(output, size)) {
        output->mode = OUTPUT_STOPPED;
        text = stop_line;
        size = sizeof stop_line;
    }
    memcpy(output->window + (output->size - output->window_start), text, size);
    output->size += size;
}

/* The program may have closed the descriptor, or have a file of its own there by now. */
static bool has_descriptor(struct output *output) {
    if (output->fd >= 0 && syscall(SYS_lseek, output->fd, 0, SEEK_CUR) == (long)output->size)
        return true;
    struct rlimit limit = { 0 };
    getrlimit(RLIMIT_NOFILE, &limit);
    int low = open_quietly(output->path, O_WRONLY);
    output->fd = (int)syscall(SYS_fcntl, low, F_DUPFD_CLOEXEC,
                              IOP_MIN(limit.rlim_cur * 3 / 4, OUT_OF_THE_WAY));
    close_quietly(low);
    return syscall(SYS_lseek, output->fd, output->size, SEEK_SET) >= 0;
}

static void add_written(struct output *output, const char *text, size_t size) {
    if (has_descriptor(output) && may_reach(output->size + size) &&
        syscall(SYS_write, output->fd, text, size) == (long)size) {
        output->last_start = output->size;
        output->size += size;
        return;
    }
    /* The mark takes the place of the last record, since there may be no other room. */
    output->mode = OUTPUT_STOPPED;
    if (may_reach(output->last_start + sizeof stop_line)) {
        syscall(SYS_pwrite64, output->fd, stop_line, sizeof stop_line, output->last_start);
        syscall(SYS_ftruncate, output->fd, output->last_start + sizeof stop_line);
    }
    close_quietly(output->fd);
}

void output_add(struct output *output, const char *text, size_t size) {
    if (output->mode == OUTPUT_MAPPED)
        add_mapped(output, text, size);
    else if (output->mode == OUTPUT_WRITTEN && size > 0)
        add_written(output, text, size);
}

void output_trim(struct output *output) {
    if (!output->window)
        return;
    unmap(output);
    if (may_reach(output->size))
        syscall(SYS_truncate, output->path, output->size);
    output->last_start = output->size;
    if (output->mode == OUTPUT_MAPPED)
        output->mode = OUTPUT_WRITTEN;
}
