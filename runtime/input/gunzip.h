/* Unpacks gzip with zlib, and lets other bytes through. libarchive could do it, but it checks
 * neither a member's checksum nor what follows the member, so it passes damaged files. */
#ifndef IOP_RUNTIME_INPUT_GUNZIP_H
#define IOP_RUNTIME_INPUT_GUNZIP_H

#include "runtime/system/line_reader.h"

struct iop_gunzip;

struct iop_gunzip *iop_gunzip_create(iop_block_reader read, void *source);
void iop_gunzip_destroy(struct iop_gunzip *gunzip);

/* An iop_block_reader. Damage may show only after the blocks that it spoiled. */
ssize_t iop_gunzip_read(void *source, const void **block, struct iop_error *err);

/* After the first read: whether the bytes are gzip. */
bool iop_gunzip_is_active(const struct iop_gunzip *gunzip);

#endif
