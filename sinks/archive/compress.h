#ifndef IOP_SINKS_ARCHIVE_COMPRESS_H
#define IOP_SINKS_ARCHIVE_COMPRESS_H

#include "runtime/base/error.h"

/* Replaces the file by PATH.gz, without a last line that was cut short. Whenever the process dies,
 * one of the two is whole. An empty file is simply removed. */
int iop_compress_lines(const char *path, struct iop_error *err);

#endif
