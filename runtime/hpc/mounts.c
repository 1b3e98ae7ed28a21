#include "runtime/hpc/mounts.h"

#include "runtime/base/memory.h"

#include <errno.h>
#include <sys/vfs.h>

static const struct {
    uint32_t magic;
    struct iop_mount mount;
} kinds[] = {
    { 0x0bd00bd0, { IOP_MOUNT_LUSTRE, .is_remote = true } },
    { 0x47504653, { IOP_MOUNT_GPFS, .is_remote = true } },
    { 0x00006969, { IOP_MOUNT_NFS, .is_remote = true } },
    { 0x19830326, { "BeeGFS", .is_remote = true } },
    { 0x00c36400, { "CephFS", .is_remote = true } },
    { 0xff534d42, { "SMB", .is_remote = true } },
    { 0xfe534d42, { "SMB", .is_remote = true } },
    { 0x65735546, { .kind = "FUSE" } },
    { 0x01021994, { .kind = "tmpfs" } },
    { 0x858458f6, { .kind = "ramfs" } },
};

int iop_mount_of(const char *path, struct iop_mount *mount, struct iop_error *err) {
    struct statfs status;
    if (statfs(path, &status) != 0) {
        int cause = errno;
        iop_error_set(err, "%s: %s", path, strerror(cause));
        errno = cause;
        return -1;
    }
    *mount = (struct iop_mount){ .kind = IOP_MOUNT_LOCAL };
    for (size_t i = 0; i < IOP_COUNT_OF(kinds); i++)
        if (kinds[i].magic == (uint32_t)status.f_type)
            *mount = kinds[i].mount;
    mount->available = (uint64_t)status.f_bavail * (uint64_t)status.f_bsize;
    return 0;
}
