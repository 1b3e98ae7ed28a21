/* Finds which file a descriptor is of, where that is mounted, and whether it is to be traced. */
#ifndef IOP_TOOLS_TRACER_POSIX_PATHS_H
#define IOP_TOOLS_TRACER_POSIX_PATHS_H

#include "schemas/records/input.h"

#include <limits.h>
#include <sys/stat.h>

/* The latest that were found. Starts out zeroed. */
struct mounts {
    size_t count;
    struct mount {
        dev_t device;
        char path[IOP_NAME_LIMIT + 1];
    } item[16];
};

/* Without /proc it is "#" and the number of the inode. */
void path_of_descriptor(int fd, const struct stat *status, char path[PATH_MAX]);

/* Whether it is one of the paths, which have line ends between them, or is below one. */
bool path_is_among(const char *path, const char *paths);

/* How much of a real path is its mount point, or 0. The path is changed, and put back. */
size_t mount_length(struct mounts *mounts, char *path, dev_t device);

#endif
