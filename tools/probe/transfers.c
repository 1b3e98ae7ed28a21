#include "tools/probe/transfers.h"

#include "runtime/base/calendar.h"
#include "runtime/system/disk.h"
#include "runtime/system/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { WORDS_PER_BLOCK = IOP_PROBE_BLOCK / sizeof(uint64_t) };

/* Lustre's O_DIRECT wants the start of a page, which on some machines has 64 KiB. */
uint64_t *iop_transfers_buffer(uint64_t size) {
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE), word = iop_random_id() | 1;
    uint64_t *words = aligned_alloc(page, (size + page - 1) / page * page);
    for (size_t i = 0; words && i < size / sizeof *words; i++) {
        word ^= word << 13;
        word ^= word >> 7;
        words[i] = word ^= word << 17;
    }
    return words;
}

static void note(struct iop_transfers *self, enum iop_failure failure, int cause) {
    if (self->failure == IOP_FAILURE_NONE) {
        self->failure = failure;
        self->cause = cause;
    }
}

/* Each block begins with a word of its own, so none can be deduplicated or mistaken for another. */
static void write_one(struct iop_transfers *self, int fd, uint64_t offset) {
    for (size_t i = 0; i < self->size / IOP_PROBE_BLOCK; i++)
        self->buffer[i * WORDS_PER_BLOCK] = self->mark + offset + i;
    if (iop_write_at(fd, self->buffer, self->size, offset) != 0)
        note(self, IOP_FAILURE_WRITE, errno);
}

static void read_one(struct iop_transfers *self, int fd, uint64_t offset) {
    if (iop_read_at(fd, self->buffer, self->size, offset) != 0)
        note(self, IOP_FAILURE_READ, errno);
    for (size_t i = 0; i < self->size / IOP_PROBE_BLOCK; i++)
        if (self->buffer[i * WORDS_PER_BLOCK] != self->mark + offset + i)
            note(self, IOP_FAILURE_WRONG_DATA, 0);
}

static int open_file(struct iop_transfers *self) {
    int flags = (self->direction == IOP_WRITE ? O_WRONLY | O_CREAT : O_RDONLY) | O_CLOEXEC;
    int fd = open(self->path, flags | O_DIRECT, 0600);
    self->is_buffered = fd < 0 && errno == EINVAL;
    return self->is_buffered ? open(self->path, flags, 0600) : fd;
}

void iop_transfers_run(struct iop_transfers *self) {
    bool writes = self->direction == IOP_WRITE;
    int fd = open_file(self);
    if (fd < 0) {
        note(self, IOP_FAILURE_OPEN, errno);
        return;
    }
    do
        (writes ? write_one : read_one)(self, fd, self->offset + self->done++ * self->stride);
    while (!self->failure && self->done < self->most && iop_steady_clock() < self->deadline &&
           !iop_stop_requested());
    if (writes && !self->failure && !iop_stop_requested() && fsync(fd) != 0)
        note(self, IOP_FAILURE_WRITE, errno);
    if (self->is_buffered)
        posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    if (close(fd) != 0 && writes)
        note(self, IOP_FAILURE_WRITE, errno);
}
