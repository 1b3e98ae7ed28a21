/* Reads MessagePack where it lies, one value or head of an array at a time. Every sample is read
 * so, since building a tree first would take several times as long. */
#ifndef IOP_SCHEMAS_TOKENS_H
#define IOP_SCHEMAS_TOKENS_H

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum iop_token_kind {
    IOP_TOKEN_NIL,
    IOP_TOKEN_UNSIGNED, /* any integer that is not negative */
    IOP_TOKEN_BYTES,    /* a str or a bin, of `value` bytes, which end where the reader then is */
    IOP_TOKEN_ARRAY,    /* of `value` elements, which come next */
    IOP_TOKEN_OTHER,
};

struct iop_token {
    enum iop_token_kind kind;
    uint64_t value;
};

struct iop_tokens {
    const uint8_t *at, *end;
    uint64_t pending; /* values that were announced, in any array or map, and are not yet read */
    bool is_cut;      /* the bytes do not hold them all; all tokens are then nil */
};

/* For `count` values in a row. */
static inline struct iop_tokens iop_tokens_in(const void *bytes, size_t size, uint64_t count) {
    return (struct iop_tokens){ bytes, (const uint8_t *)bytes + size, count, false };
}

struct iop_token iop_any_token(struct iop_tokens *in);

/* One must be pending. */
static inline struct iop_token iop_next_token(struct iop_tokens *in) {
    uint64_t bytes = 0;
    if (in->end - in->at <= (ptrdiff_t)sizeof bytes)
        return iop_any_token(in);
    unsigned tag = *in->at;
    if (tag >= 0x80 && (tag & ~3U) != 0xcc)
        return iop_any_token(in);
    in->pending--;
    in->at++;
    if (tag < 0x80)
        return (struct iop_token){ IOP_TOKEN_UNSIGNED, tag };
    unsigned width = 1U << (tag & 3);
    memcpy(&bytes, in->at, sizeof bytes);
    in->at += width;
    return (struct iop_token){ IOP_TOKEN_UNSIGNED, be64toh(bytes) >> (64 - 8 * width) };
}

/* Passes over values until only so many are pending. */
void iop_skip_tokens(struct iop_tokens *in, uint64_t pending);

#endif
