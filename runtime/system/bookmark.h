/* A bookmark is a few numbers in a small file that say how far a reader has come. Saving them is
 * one write and no wait for the disk, so it can follow every step. They survive a kill. After a
 * power failure they may be older or zero, so they serve only where reading again is safe. */
#ifndef IOP_RUNTIME_SYSTEM_BOOKMARK_H
#define IOP_RUNTIME_SYSTEM_BOOKMARK_H

#include <stdint.h>

enum { IOP_BOOKMARK_VALUES = 3 };

struct iop_bookmark {
    int fd;
    uint64_t value[IOP_BOOKMARK_VALUES];
};

/* The values are zero if the file is new or damaged. */
struct iop_bookmark iop_bookmark_open(const char *folder, const char *name);
void iop_bookmark_save(const struct iop_bookmark *bookmark);
void iop_bookmark_close(const struct iop_bookmark *bookmark);

#endif
