/* Reads and writes files whole, in spite of short transfers and signals. It also keeps temporary
 * files, and finds the files that are installed with the programs. */
#ifndef IOP_RUNTIME_SYSTEM_DISK_H
#define IOP_RUNTIME_SYSTEM_DISK_H

#include "runtime/base/error.h"
#include "schemas/formats/buffer.h"

#include <stdint.h>

/* These return -1 and set errno on failure. A file that ends too soon is EIO. */
int iop_write_at(int fd, const void *bytes, size_t size, uint64_t offset);
int iop_read_at(int fd, void *bytes, size_t size, uint64_t offset);

/* Appends all of a file to `contents`. */
int iop_read_file(const char *path, struct iop_buffer *contents);

/* Makes the names in a folder durable. */
int iop_sync_folder(const char *path);

/* Makes a folder and those above it. */
int iop_make_folder(const char *path, struct iop_error *err);

/* Bytes that are kept in memory, and past a megabyte in a nameless file in $TMPDIR.
 * Starts out zeroed. */
struct iop_scratch {
    struct iop_buffer tail; /* append here, and then call iop_scratch_settle */
    uint64_t written;
    int fd;
};

static inline uint64_t iop_scratch_size(const struct iop_scratch *scratch) {
    return scratch->written + scratch->tail.size;
}

int iop_scratch_settle(struct iop_scratch *scratch, struct iop_error *err);
int iop_scratch_read(const struct iop_scratch *scratch, void *bytes, size_t size, uint64_t offset,
                     struct iop_error *err);
void iop_scratch_free(struct iop_scratch *scratch);

/* From the kernel's generator. */
uint64_t iop_random_id(void);

/* Files that are installed with the programs. */

/* Its path from the program's own folder, so that an installation can be moved. The caller frees
 * it. */
char *iop_installed_library(const char *name);

#endif
