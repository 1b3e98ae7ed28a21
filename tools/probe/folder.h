/* The hidden folder that holds one probe's files. */
#ifndef IOP_TOOLS_PROBE_FOLDER_H
#define IOP_TOOLS_PROBE_FOLDER_H

#include "runtime/base/error.h"

#include <stdint.h>

/* The caller frees it. */
char *iop_probe_folder(const char *parent, int64_t id);

/* Removes what killed probes have left, and makes the folder if `size` bytes can be spared. */
int iop_probe_folder_make(const char *parent, int64_t id, uint64_t size, struct iop_error *err);

/* With the files of all workers. Returns 0 if it is gone, or else an errno. */
int iop_probe_folder_remove(const char *path);

#endif
