/* Mount points, and the names of what is mounted there. */
#ifndef IOP_RUNTIME_UTIL_MOUNT_NAMES_H
#define IOP_RUNTIME_UTIL_MOUNT_NAMES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The length of "oak" in "oak:/home", or of "[fe80::1]". */
size_t iop_nfs_server_length(const char *place);

/* How much of an export names its file system: the server, which is the same on all nodes wherever
 * they mount it, and `depth` folders. */
size_t iop_nfs_name_length(const char *place, uint64_t depth);

/* Whether the path, which may be NULL, is the folder of that length or lies below it. */
bool iop_lies_in(const char *path, const char *folder, size_t length);

#endif
