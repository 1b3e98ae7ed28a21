/* Turns mount points and exports into the names of file systems, so that every part of iopulse
 * calls one file system the same. */
#ifndef IOP_RUNTIME_HPC_MOUNT_NAMES_H
#define IOP_RUNTIME_HPC_MOUNT_NAMES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The length of "oak" in "oak:/home", or of "[fe80::1]". */
size_t iop_nfs_server_length(const char *place);

/* How much of an export names its file system: the server, which is the same on all nodes wherever
 * they mount it, and `depth` folders. */
size_t iop_nfs_name_length(const char *place, uint64_t depth);

/* The choices of mountstats.name. */
enum iop_nfs_naming { IOP_NFS_NAME_AUTO, IOP_NFS_NAME_SERVER, IOP_NFS_NAME_MOUNT };
extern const char *const iop_nfs_namings[];

/* The section mountstats, which `vfs` reads too. */
struct iop_nfs_settings {
    unsigned layer, name;
    uint64_t depth;
    bool every_mount;
};

/* Whether a mount's options give further addresses of its server, as those of VAST's client do. */
bool iop_nfs_is_multipath(const char *options);

/* Whether the mount point names the file system. One of a server's many addresses would not be the
 * same on all nodes. */
bool iop_nfs_goes_by_mount(enum iop_nfs_naming naming, const char *place, bool is_multipath);

/* Whether the path, which may be NULL, is the folder of that length or lies below it. */
bool iop_lies_in(const char *path, const char *folder, size_t length);

/* In its tables of mounts, the kernel writes a blank in a path as \040. */
void iop_unescape_path(char *to, size_t size, const char *from);

#endif
