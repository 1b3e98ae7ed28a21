/* Finds out what a folder is on: the file system as the agent names it, and the software's
 * versions. */
#ifndef IOP_TOOLS_PROBE_PLATFORM_H
#define IOP_TOOLS_PROBE_PLATFORM_H

#include "runtime/plugin/contract.h"

/* An unknown text is empty. */
struct iop_platform {
    char fs[IOP_NAME_LIMIT + 1];
    char kernel[IOP_NAME_LIMIT + 1], os[IOP_NAME_LIMIT + 1], fs_version[IOP_NAME_LIMIT + 1];
    bool is_memory;
};

/* `root` stands for / in the paths of proc, sys and etc. */
void iop_platform_of(const char *folder, const char *root, const struct iop_config *config,
                     struct iop_platform *platform);

#endif
