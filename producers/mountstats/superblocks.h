/* Mounts that share a superblock show the same counters, which must count once. */
#ifndef IOP_PRODUCERS_MOUNTSTATS_SUPERBLOCKS_H
#define IOP_PRODUCERS_MOUNTSTATS_SUPERBLOCKS_H

#include "producers/mountstats/mount.h"
#include "runtime/base/map.h"
#include "runtime/base/memory.h"

/* Starts out zeroed. */
struct iop_superblocks {
    IOP_VECTOR(struct iop_nfs_numbered *) lines; /* the NFS lines of mountinfo */
    struct iop_map by_place;                     /* the last of them that no mount has taken */
    struct iop_map seen;
};

bool iop_is_mountinfo(const char *line);
int iop_superblocks_take_mountinfo(struct iop_superblocks *blocks, char *line,
                                   struct iop_error *err);

/* Gives the mount its number, if mountinfo has it. Call it for the last mount first: several can
 * be in one place, and both files list them in the same order. */
void iop_superblocks_number(struct iop_superblocks *blocks, struct iop_nfs_mount *mount);

/* Whether no mount that was offered before has the same superblock. Keeps the pointer. */
bool iop_superblocks_is_new(struct iop_superblocks *blocks, struct iop_nfs_mount *mount);

void iop_superblocks_free(struct iop_superblocks *blocks);

#endif
