/* Tells what kind of file system a path is on. Asking touches the mount, so the agent never
 * does. */
#ifndef IOP_RUNTIME_HPC_MOUNTS_H
#define IOP_RUNTIME_HPC_MOUNTS_H

#include "runtime/base/error.h"

#include <stdbool.h>
#include <stdint.h>

/* The kinds that a live source can say that it counts. */
#define IOP_MOUNT_LUSTRE "Lustre"
#define IOP_MOUNT_GPFS "GPFS"
#define IOP_MOUNT_NFS "NFS"
#define IOP_MOUNT_LOCAL "a local disk"

struct iop_mount {
    const char *kind; /* in words for people */
    bool is_remote;
    uint64_t available; /* bytes */
};

/* Leaves errno set on failure. */
int iop_mount_of(const char *path, struct iop_mount *mount, struct iop_error *err);

#endif
