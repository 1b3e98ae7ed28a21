#include "runtime/system/bookmark.h"

#include "runtime/base/memory.h"
#include "runtime/system/checksum.h"
#include "runtime/system/disk.h"

#include <endian.h>
#include <fcntl.h>
#include <unistd.h>

/* Little-endian. */
struct stored_bookmark {
    uint64_t value[IOP_BOOKMARK_VALUES], checksum;
};

static uint64_t checksum_of(const struct stored_bookmark *stored) {
    return htole64(iop_checksum(stored->value, sizeof stored->value));
}

struct iop_bookmark iop_bookmark_open(const char *folder, const char *name) {
    char *path = iop_format("%s/%s", folder, name);
    struct iop_bookmark bookmark = { .fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) };
    struct stored_bookmark stored;
    if (iop_read_at(bookmark.fd, &stored, sizeof stored, 0) == 0 &&
        stored.checksum == checksum_of(&stored))
        for (size_t i = 0; i < IOP_BOOKMARK_VALUES; i++)
            bookmark.value[i] = le64toh(stored.value[i]);
    iop_bookmark_save(&bookmark); /* takes its room before the disk is full */
    free(path);
    return bookmark;
}

void iop_bookmark_save(const struct iop_bookmark *bookmark) {
    struct stored_bookmark stored;
    for (size_t i = 0; i < IOP_BOOKMARK_VALUES; i++)
        stored.value[i] = htole64(bookmark->value[i]);
    stored.checksum = checksum_of(&stored);
    iop_write_at(bookmark->fd, &stored, sizeof stored, 0);
}

void iop_bookmark_close(const struct iop_bookmark *bookmark) {
    if (bookmark->fd >= 0)
        close(bookmark->fd);
}
