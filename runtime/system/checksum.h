#ifndef IOP_RUNTIME_SYSTEM_CHECKSUM_H
#define IOP_RUNTIME_SYSTEM_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* The CRC-32 of zlib and gzip, which the agent does not link. */
uint32_t iop_checksum(const void *bytes, size_t size);

/* Of bytes whose checksum is `before`, with these after them. */
uint32_t iop_checksum_more(uint32_t before, const void *bytes, size_t size);

#endif
