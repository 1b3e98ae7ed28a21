/* What the BPF program and the agent share: the keys and values of the maps. The program adds each
 * call to an entry, and the agent takes all entries out at each reading. */
#ifndef IOP_PRODUCERS_VFS_COUNTS_H
#define IOP_PRODUCERS_VFS_COUNTS_H

#include <linux/types.h>

/* clang-format off */
#define IOP_VFS_CALL_LIST(X) \
    X(READ_OPS) X(WRITE_OPS) X(OPENS) X(CLOSES) X(STAT) X(CREATE) X(UNLINK) X(MKDIR) X(RMDIR) \
    X(RENAME) X(LINK) X(LOOKUP) X(READDIR) X(SYNC)
/* clang-format on */
#define IOP_VFS_CALL_ENUM(counter) IOP_VFS_##counter,

/* The first two are also the directions. */
enum iop_vfs_call { IOP_VFS_CALL_LIST(IOP_VFS_CALL_ENUM) IOP_VFS_CALLS };

enum { IOP_VFS_SIZE_BUCKETS = 32, IOP_VFS_CGROUP_LEVELS = 6, IOP_VFS_CGROUP_NAME = 64 };

/* Slurm gives each task a cgroup, so the tasks of a job do not contend for one entry. */
struct iop_vfs_key {
    __u64 cgroup;
    __u32 uid;
    __u32 device; /* as the kernel has it: 12 bits of the major number, and 20 of the minor */
};

struct iop_vfs_counts {
    __u64 calls[IOP_VFS_CALLS], nanoseconds[IOP_VFS_CALLS];
    __u64 bytes[2], sizes[2][IOP_VFS_SIZE_BUCKETS];
    __u64 unsized; /* transfers of which only the beginning was seen */
};

/* The names are copied when the entry is made, since the cgroup and the mount may be gone by the
 * time it is read. */
struct iop_vfs_entry {
    struct iop_vfs_counts counts;
    char cgroup[IOP_VFS_CGROUP_LEVELS][IOP_VFS_CGROUP_NAME]; /* the top folders of its path */
    char fs_type[24];
};

struct iop_vfs_settings {
    __u32 page_size;
    __u32 has_cgroup_v1; /* and so Slurm keeps its jobs in the freezer's hierarchy */
};

#endif
