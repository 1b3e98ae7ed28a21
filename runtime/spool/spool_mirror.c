#include "runtime/spool/spool_mirror.h"

#include "runtime/base/memory.h"
#include "runtime/system/checksum.h"
#include "runtime/system/disk.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

struct mirror_header {
    uint64_t number;
    uint32_t size, checksum;
};

/* Anyone can make files in /dev/shm, so only one that is all ours is used. */
static bool is_ours(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
           status.st_nlink == 1 && !(status.st_mode & (S_IRWXG | S_IRWXO)) &&
           flock(fd, LOCK_EX | LOCK_NB) == 0;
}

int iop_mirror_open(const char *folder, const char *owner) {
    const char *place = getenv("XDG_RUNTIME_DIR");
    char *whole = realpath(folder, NULL);
    if (!whole)
        return -1;
    char *path = iop_format("%s/iopulse-%u-%08" PRIx32 "%08" PRIx32,
                            place && access(place, W_OK) == 0 ? place : "/dev/shm", geteuid(),
                            iop_checksum(whole, strlen(whole)), iop_checksum(owner, strlen(owner)));
    int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    free(path);
    free(whole);
    if (fd < 0 || is_ours(fd))
        return fd;
    close(fd);
    return -1;
}

static uint32_t checksum_of(uint64_t number, const struct iop_buffer *record) {
    return iop_checksum_more(iop_checksum(&number, sizeof number), record->data, record->size);
}

/* After a failure it is torn or older than the spool, and so is not used. */
void iop_mirror_write(int mirror, uint64_t number, const struct iop_buffer *record) {
    if (mirror < 0)
        return;
    struct mirror_header header = { number, (uint32_t)record->size, checksum_of(number, record) };
    if (iop_write_at(mirror, record->data, record->size, sizeof header) == 0)
        iop_write_at(mirror, &header, sizeof header, 0);
}

bool iop_mirror_read(int mirror, uint64_t *number, struct iop_buffer *record) {
    struct mirror_header header;
    if (iop_read_at(mirror, &header, sizeof header, 0) != 0 ||
        header.size > lseek(mirror, 0, SEEK_END) ||
        iop_read_at(mirror, iop_buffer_room(record, header.size), header.size, sizeof header) != 0)
        return false;
    record->size = header.size;
    *number = header.number;
    return header.checksum == checksum_of(header.number, record);
}
