/* Files that are installed with the programs. */
#ifndef IOP_RUNTIME_SYSTEM_INSTALLED_FILES_H
#define IOP_RUNTIME_SYSTEM_INSTALLED_FILES_H

/* Its path from the program's own folder, so that an installation can be moved. The caller frees
 * it. */
char *iop_installed_library(const char *name);

#endif
