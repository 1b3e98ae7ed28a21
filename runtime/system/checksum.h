/* The checksum of all that iopulse stores or sends is zlib's CRC-32. Its values are part of the
 * formats of the spool, of checkpoints and of messages, so it must not change. */
#ifndef IOP_RUNTIME_SYSTEM_CHECKSUM_H
#define IOP_RUNTIME_SYSTEM_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>
#include <zlib.h>

/* Of bytes whose checksum is `before`, with these after them. An empty buffer may have no memory,
 * and zlib would start afresh at its NULL. */
static inline uint32_t iop_checksum_more(uint32_t before, const void *bytes, size_t size) {
    return size > 0 ? (uint32_t)crc32_z(before, bytes, size) : before;
}

static inline uint32_t iop_checksum(const void *bytes, size_t size) {
    return iop_checksum_more(0, bytes, size);
}

/* FNV-1a, for ids and keys that are stored. The tables' hash may change, and these must not. */
static inline uint64_t iop_stable_hash(const char *text) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return hash;
}

#endif
