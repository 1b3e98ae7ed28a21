/* Two files take turns. Each is written from its start again, in place, once all in it has been
 * delivered; so the newest record always survives, and a full disk does no harm while Kafka keeps
 * up. Recovery takes every record whose checksum is right, wherever it lies. */
#include "runtime/spool/spool.h"

#include "runtime/base/memory.h"
#include "runtime/base/units.h"
#include "runtime/system/bookmark.h"
#include "runtime/system/checksum.h"
#include "runtime/system/disk.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

enum { VERSION = 1, ALIGNMENT = 8, RESERVED = 128 * 1024 };

/* In the bookmark: the last record that was delivered, the last that was sent, and the number of
 * partitions that it was sent to. */
enum { DELIVERED, SENT, PARTITIONS };

static const char magic[4] = "iops";

/* Little-endian. The checksum covers all that follows it. */
struct spool_header {
    char magic[4];
    uint32_t checksum, version, size;
    uint64_t number;
    uint64_t delivered; /* all records up to this one were delivered when it was written */
};

struct spool_entry {
    uint64_t number, offset;
    uint32_t size, file;
};

struct iop_spool {
    char *path[2];
    int fd[2];
    uint64_t length[2]; /* on the disk */
    uint64_t limit, reserved;
    uint32_t current;
    uint64_t used, last_number;
    IOP_VECTOR(struct spool_entry) waiting;
    size_t first; /* of those that still wait */
    struct iop_bookmark progress;
};

static uint64_t padded(uint64_t size) {
    return (sizeof(struct spool_header) + size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static int failed(const struct iop_spool *spool, uint32_t file, struct iop_error *err) {
    return iop_fail(err, "%s: %s", spool->path[file], strerror(errno));
}

static uint32_t checksum_of(const char *record, size_t size) {
    size_t skipped = offsetof(struct spool_header, version);
    return iop_checksum(record + skipped, sizeof(struct spool_header) + size - skipped);
}

/* Returns whether a whole record lies at the start of the `room` bytes. */
static bool parse_header(const char *bytes, uint64_t room, struct spool_header *header) {
    if (room < sizeof *header || memcmp(bytes, magic, sizeof magic) != 0)
        return false;
    memcpy(header, bytes, sizeof *header);
    header->version = le32toh(header->version);
    header->size = le32toh(header->size);
    header->number = le64toh(header->number);
    header->delivered = le64toh(header->delivered);
    return header->size <= room - sizeof *header &&
           le32toh(header->checksum) == checksum_of(bytes, header->size);
}

static int scan(struct iop_spool *spool, uint32_t file, uint64_t *delivered,
                struct iop_error *err) {
    uint64_t length = spool->length[file];
    if (length == 0)
        return 0;
    const char *bytes = mmap(NULL, length, PROT_READ, MAP_PRIVATE, spool->fd[file], 0);
    if (bytes == MAP_FAILED)
        return failed(spool, file, err);
    int rc = 0;
    for (uint64_t at = 0, step = 0; at < length && rc == 0; at += step) {
        struct spool_header header;
        bool whole = parse_header(bytes + at, length - at, &header);
        step = whole ? padded(header.size) : ALIGNMENT;
        if (whole && header.version != VERSION)
            rc = iop_fail(err, "%s: a newer iopulse wrote this spool", spool->path[file]);
        else if (whole)
            *IOP_PUSH(spool->waiting) =
                (struct spool_entry){ header.number, at, header.size, file };
        *delivered = whole ? IOP_MAX(*delivered, header.delivered) : *delivered;
    }
    munmap((void *)bytes, length);
    return rc;
}

static int open_file(struct iop_spool *spool, const char *folder, uint32_t file,
                     struct iop_error *err) {
    spool->path[file] = iop_format("%s/spool.%u", folder, file);
    int fd = spool->fd[file] = open(spool->path[file], O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return failed(spool, file, err);
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return iop_fail(err, "%s: another agent is using it", spool->path[file]);
    errno = posix_fallocate(fd, 0, (off_t)spool->reserved);
    if (errno != 0 && errno != ENOSPC && errno != EDQUOT) /* appending tells of a full disk */
        return failed(spool, file, err);
    spool->length[file] = (uint64_t)lseek(fd, 0, SEEK_END);
    return 0;
}

static int compare_entries(const void *a, const void *b) {
    return IOP_COMPARE(((const struct spool_entry *)a)->number,
                       ((const struct spool_entry *)b)->number);
}

static int recover(struct iop_spool *spool, uint64_t delivered, struct iop_buffer *latest,
                   struct iop_error *err) {
    if (spool->waiting.count == 0)
        return 0;
    IOP_SORT(spool->waiting, compare_entries);
    const struct spool_entry *newest = &spool->waiting.item[spool->waiting.count - 1];
    spool->current = newest->file;
    spool->used = newest->offset + padded(newest->size);
    spool->last_number = newest->number;
    if (iop_spool_read(spool, spool->waiting.count - 1, latest, err) != 0)
        return -1;
    while (iop_spool_count(spool) > 0 && spool->waiting.item[spool->first].number <= delivered)
        spool->first++;
    uint64_t lost = spool->last_number - delivered - iop_spool_count(spool);
    if (lost > 0)
        iop_log("%s: %" PRIu64 " damaged records were left out", spool->path[spool->current], lost);
    return 0;
}

/* The bookmark is ahead of the records if the newest are gone. Their numbers are not used again. */
static void skip_delivered(struct iop_spool *spool) {
    uint64_t delivered = spool->progress.value[DELIVERED];
    while (iop_spool_count(spool) > 0 && iop_spool_number(spool, 0) <= delivered)
        spool->first++;
    spool->last_number = IOP_MAX(spool->last_number, delivered);
}

struct iop_spool *iop_spool_open(const char *folder, uint64_t limit, struct iop_buffer *latest,
                                 struct iop_error *err) {
    struct iop_spool *spool = iop_alloc(sizeof *spool);
    uint64_t delivered = 0;
    spool->fd[0] = spool->fd[1] = -1;
    spool->limit = limit;
    spool->reserved = IOP_MIN(RESERVED, limit / 2);
    spool->progress.fd = -1;
    int rc = iop_make_folder(folder, err);
    for (uint32_t file = 0; file < 2 && rc == 0; file++)
        rc = open_file(spool, folder, file, err) ? -1 : scan(spool, file, &delivered, err);
    if (rc == 0 && iop_sync_folder(folder) != 0)
        rc = iop_fail(err, "%s: %s", folder, strerror(errno));
    if (rc == 0)
        spool->progress = iop_bookmark_open(folder, "delivered");
    if (rc == 0 && recover(spool, delivered, latest, err) == 0) {
        skip_delivered(spool);
        return spool;
    }
    iop_spool_close(spool);
    return NULL;
}

void iop_spool_close(struct iop_spool *spool) {
    if (!spool)
        return;
    for (size_t file = 0; file < 2; file++) {
        if (spool->fd[file] >= 0)
            close(spool->fd[file]);
        free(spool->path[file]);
    }
    iop_bookmark_close(&spool->progress);
    free(spool->waiting.item);
    free(spool);
}

size_t iop_spool_count(const struct iop_spool *spool) {
    return spool->waiting.count - spool->first;
}

static void turn_if_due(struct iop_spool *spool, uint64_t size) {
    uint32_t other = !spool->current;
    if (iop_spool_count(spool) > 0 && spool->waiting.item[spool->first].file == other)
        return;
    if (spool->length[other] > spool->reserved &&
        ftruncate(spool->fd[other], (off_t)spool->reserved) == 0)
        spool->length[other] = spool->reserved;
    if (spool->used > 0 && spool->used + size > spool->reserved) {
        spool->current = other;
        spool->used = 0;
    }
}

int iop_spool_append(struct iop_spool *spool, const struct iop_buffer *record,
                     struct iop_error *err) {
    uint64_t size = padded(record->size);
    turn_if_due(spool, size);
    uint32_t file = spool->current;
    uint64_t length = IOP_MAX(spool->length[file], spool->used + size);
    bool grows = length > spool->length[file];
    if (grows && length + spool->length[!file] > spool->limit && iop_spool_count(spool) > 0)
        return iop_fail(err, "it is full at %s", iop_size_label((double)spool->limit).text);

    uint64_t number = spool->last_number + 1;
    uint64_t oldest = iop_spool_count(spool) ? spool->waiting.item[spool->first].number : number;
    struct spool_header *header = iop_alloc(size);
    *header = (struct spool_header){ .version = htole32(VERSION),
                                     .size = htole32((uint32_t)record->size),
                                     .number = htole64(number),
                                     .delivered = htole64(oldest - 1) };
    memcpy(header->magic, magic, sizeof magic);
    memcpy(header + 1, record->data, record->size);
    header->checksum = htole32(checksum_of((const char *)header, record->size));
    bool stored = iop_write_at(spool->fd[file], header, size, spool->used) == 0 &&
                  fdatasync(spool->fd[file]) == 0;
    int rc = stored ? 0 : failed(spool, file, err);
    free(header);
    if (rc != 0)
        return rc;
    *IOP_PUSH(spool->waiting) =
        (struct spool_entry){ number, spool->used, (uint32_t)record->size, file };
    spool->length[file] = length;
    spool->used += size;
    spool->last_number = number;
    return 0;
}

int iop_spool_read(const struct iop_spool *spool, size_t index, struct iop_buffer *record,
                   struct iop_error *err) {
    const struct spool_entry *entry = &spool->waiting.item[spool->first + index];
    record->size = 0;
    if (iop_read_at(spool->fd[entry->file], iop_buffer_room(record, entry->size), entry->size,
                    entry->offset + sizeof(struct spool_header)) != 0)
        return failed(spool, entry->file, err);
    record->size = entry->size;
    return 0;
}

uint64_t iop_spool_number(const struct iop_spool *spool, size_t index) {
    return index < iop_spool_count(spool) ? spool->waiting.item[spool->first + index].number
                                          : spool->last_number + 1;
}

int32_t iop_spool_route(struct iop_spool *spool, size_t index, int32_t partitions) {
    uint64_t *progress = spool->progress.value, number = iop_spool_number(spool, index);
    if (number <= progress[SENT])
        return (int32_t)IOP_MIN(progress[PARTITIONS], (uint64_t)partitions);
    if (progress[PARTITIONS] != (uint64_t)partitions &&
        iop_spool_number(spool, 0) <= progress[SENT])
        return 0;
    progress[SENT] = number;
    progress[PARTITIONS] = (uint64_t)partitions;
    iop_bookmark_save(&spool->progress);
    return partitions;
}

void iop_spool_pop(struct iop_spool *spool) {
    spool->progress.value[DELIVERED] = iop_spool_number(spool, 0);
    iop_bookmark_save(&spool->progress);
    if (2 * ++spool->first < spool->waiting.count)
        return;
    spool->waiting.count -= spool->first;
    memmove(spool->waiting.item, spool->waiting.item + spool->first,
            spool->waiting.count * sizeof *spool->waiting.item);
    spool->first = 0;
}
