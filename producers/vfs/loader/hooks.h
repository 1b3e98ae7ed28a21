/* The kernel's functions that the BPF program is attached to. Kernels differ in which they have, so
 * they are grouped by the kind of I/O that they cover, and a group is used only if all of it is
 * there. */
#ifndef IOP_PRODUCERS_VFS_LOADER_HOOKS_H
#define IOP_PRODUCERS_VFS_LOADER_HOOKS_H

#include "producers/vfs/loader/libbpf.h"
#include "producers/vfs/loader/program.h"

/* Chooses which of the object's programs are to be loaded, and for which function. */
int iop_vfs_choose_hooks(struct bpf_object *object, const char *without,
                         struct iop_vfs_coverage *coverage, struct iop_error *err);

#endif
