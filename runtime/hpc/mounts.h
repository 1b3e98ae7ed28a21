/* What kind of file system a path is on. Asking touches the mount, so the agent never does. */
#ifndef IOP_RUNTIME_HPC_MOUNTS_H
#define IOP_RUNTIME_HPC_MOUNTS_H

#include "runtime/base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct iop_mount {
    const char *kind;   /* for people: "Lustre", "a local disk" */
    const char *source; /* the built-in one that counts its I/O on this node, or NULL */
    bool is_remote;
    uint64_t available; /* bytes */
};

/* Leaves errno set on failure. */
int iop_mount_of(const char *path, struct iop_mount *mount, struct iop_error *err);

#endif
