/* Gives each device of /proc/self/mountinfo the name of its file system, which is the one that the
 * other sources give it. Reading that table touches no mount. */
#ifndef IOP_PRODUCERS_VFS_MOUNT_TABLE_H
#define IOP_PRODUCERS_VFS_MOUNT_TABLE_H

#include "runtime/base/map.h"
#include "runtime/hpc/mount_names.h"
#include "runtime/plugin/contract.h"

struct iop_vfs_mount {
    const struct iop_name *fs;
    const struct iop_name *type; /* "nfs" for all its versions */
    bool is_whole;               /* and not a folder of it that was bound elsewhere */
};

/* Starts out zeroed. */
struct iop_mount_table {
    IOP_VECTOR(struct iop_vfs_mount *) mounts; /* only those that store data */
    struct iop_map by_device;
};

/* Adds one line of mountinfo. */
int iop_mount_table_add(struct iop_mount_table *table, const struct iop_nfs_settings *nfs,
                        struct iop_names *names, char *line, struct iop_error *err);

static inline const struct iop_vfs_mount *iop_mount_table_find(const struct iop_mount_table *table,
                                                               uint64_t device) {
    return iop_map_get(&table->by_device, &device, sizeof device);
}

/* What stands in for a mount that the table lacks, such as one that only a job's container has. Its
 * `fs` is NULL if it stores no data. */
struct iop_vfs_mount iop_unlisted_mount(struct iop_names *names, uint64_t device, const char *type);

void iop_mount_table_free(struct iop_mount_table *table);

#endif
