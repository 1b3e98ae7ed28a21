#include "runtime/system/disk.h"

#include "runtime/base/calendar.h"
#include "runtime/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static int transfer(int fd, char *bytes, size_t size, uint64_t offset, bool writing) {
    while (size > 0) {
        ssize_t done = writing ? pwrite(fd, bytes, size, (off_t)offset)
                               : pread(fd, bytes, size, (off_t)offset);
        if (done < 0 && errno == EINTR)
            continue;
        if (done <= 0) {
            errno = done == 0 ? EIO : errno;
            return -1;
        }
        bytes += done;
        size -= (size_t)done;
        offset += (uint64_t)done;
    }
    return 0;
}

int iop_write_at(int fd, const void *bytes, size_t size, uint64_t offset) {
    return transfer(fd, (char *)bytes, size, offset, true);
}

int iop_read_at(int fd, void *bytes, size_t size, uint64_t offset) {
    return transfer(fd, bytes, size, offset, false);
}

int iop_read_file(const char *path, struct iop_buffer *contents) {
    enum { BLOCK = 8192 };
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    ssize_t got = 0;
    do {
        got = read(fd, iop_buffer_room(contents, BLOCK), BLOCK);
        contents->size += got > 0 ? (size_t)got : 0;
    } while (got > 0 || (got < 0 && errno == EINTR));
    int cause = errno;
    close(fd);
    errno = cause;
    return got < 0 ? -1 : 0;
}

int iop_sync_folder(const char *path) {
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    int rc = fsync(fd), cause = errno;
    close(fd);
    errno = cause;
    return rc;
}

int iop_make_folder(const char *path, struct iop_error *err) {
    char *walk = iop_format("%s/", path);
    int rc = 0;
    for (char *slash = strchr(walk + 1, '/'); slash && rc == 0; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(walk, 0755) != 0 && errno != EEXIST)
            rc = iop_fail(err, "cannot make the folder %s: %s", walk, strerror(errno));
        *slash = '/';
    }
    free(walk);
    return rc;
}

static const char *scratch_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static int scratch_failed(struct iop_error *err) {
    return iop_fail(err, "cannot use a temporary file in %s: %s; set TMPDIR to a folder with room",
                    scratch_folder(), strerror(errno));
}

static int open_nameless(void) {
    char *path = iop_format("%s/iopulse.XXXXXX", scratch_folder());
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    free(path);
    return fd;
}

int iop_scratch_settle(struct iop_scratch *scratch, struct iop_error *err) {
    if (scratch->tail.size < (size_t)1 << 20)
        return 0;
    if (scratch->fd <= 0)
        scratch->fd = open_nameless();
    if (scratch->fd < 0 ||
        iop_write_at(scratch->fd, scratch->tail.data, scratch->tail.size, scratch->written) != 0)
        return scratch_failed(err);
    scratch->written += scratch->tail.size;
    scratch->tail.size = 0;
    return 0;
}

int iop_scratch_read(const struct iop_scratch *scratch, void *bytes, size_t size, uint64_t offset,
                     struct iop_error *err) {
    size_t on_disk = offset < scratch->written ? IOP_MIN(size, scratch->written - offset) : 0;
    if (iop_read_at(scratch->fd, bytes, on_disk, offset) != 0)
        return scratch_failed(err);
    if (size > on_disk)
        memcpy((char *)bytes + on_disk, scratch->tail.data + (offset + on_disk - scratch->written),
               size - on_disk);
    return 0;
}

void iop_scratch_free(struct iop_scratch *scratch) {
    if (scratch->fd > 0)
        close(scratch->fd);
    iop_buffer_free(&scratch->tail);
    *scratch = (struct iop_scratch){ 0 };
}

uint64_t iop_random_id(void) {
    uint64_t id = 0;
    if (getrandom(&id, sizeof id, 0) != sizeof id)
        id = (uint64_t)iop_wall_clock() ^ (uint64_t)getpid() << 40;
    return id >> 1;
}

char *iop_installed_library(const char *name) {
    char *prefix = realpath("/proc/self/exe", NULL);
    for (int i = 0; i < 2 && prefix && strrchr(prefix, '/'); i++)
        *strrchr(prefix, '/') = '\0';
    char *path = iop_format("%s/lib/iopulse/%s", prefix ? prefix : "", name);
    free(prefix);
    return path;
}
