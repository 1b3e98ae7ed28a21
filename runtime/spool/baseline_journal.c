#include "runtime/spool/baseline_journal.h"

#include "runtime/base/memory.h"
#include "runtime/system/checksum.h"
#include "runtime/system/disk.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Little-endian. */
struct journal_header {
    uint64_t generation;
    uint32_t size, checksum;
};

static char *path_of(const char *folder, struct iop_journal_place place) {
    return iop_format("%s/baselines.%d", folder, (int)(place.generation % 2));
}

static struct journal_header header_of(struct iop_journal_place place,
                                       const struct iop_buffer *changes) {
    return (struct journal_header){ htole64(place.generation), htole32((uint32_t)changes->size),
                                    htole32(iop_checksum(changes->data, changes->size)) };
}

struct iop_journal_place iop_journal_after(struct iop_journal_place place, size_t size) {
    place.offset += size ? sizeof(struct journal_header) + size : 0;
    return place;
}

int iop_journal_write(const char *folder, struct iop_journal_place place,
                      const struct iop_buffer *changes, struct iop_error *err) {
    struct journal_header header = header_of(place, changes);
    char *path = path_of(folder, place);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | (place.offset ? 0 : O_TRUNC), 0600);
    bool stored =
        fd >= 0 && iop_write_at(fd, &header, sizeof header, place.offset) == 0 &&
        iop_write_at(fd, changes->data, changes->size, place.offset + sizeof header) == 0 &&
        fdatasync(fd) == 0 && (place.offset > 0 || iop_sync_folder(folder) == 0);
    int rc = stored ? 0 : iop_fail(err, "%s: %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    free(path);
    return rc;
}

static bool read_changes(int fd, struct iop_journal_place place, uint64_t end,
                         struct iop_buffer *changes) {
    struct journal_header header;
    if (iop_read_at(fd, &header, sizeof header, place.offset) != 0)
        return false;
    size_t size = le32toh(header.size);
    changes->size = 0;
    if (size == 0 || size > end - place.offset ||
        iop_read_at(fd, iop_buffer_room(changes, size), size, place.offset + sizeof header) != 0)
        return false;
    changes->size = size;
    struct journal_header right = header_of(place, changes);
    return header.generation == right.generation && header.checksum == right.checksum;
}

int iop_journal_read(const char *folder, struct iop_journal_place end,
                     bool (*take)(void *context, const struct iop_buffer *changes), void *context,
                     struct iop_error *err) {
    struct iop_journal_place place = { end.generation, 0 };
    struct iop_buffer changes = { 0 };
    char *path = path_of(folder, end);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    const char *cause = fd < 0 ? strerror(errno) : "it is damaged";
    while (fd >= 0 && place.offset < end.offset && read_changes(fd, place, end.offset, &changes) &&
           take(context, &changes))
        place = iop_journal_after(place, changes.size);
    int rc = place.offset == end.offset ? 0 : iop_fail(err, "%s: %s", path, cause);
    if (fd >= 0)
        close(fd);
    iop_buffer_free(&changes);
    free(path);
    return rc;
}
