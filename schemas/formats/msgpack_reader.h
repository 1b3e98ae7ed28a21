/* Reads MessagePack where it lies, one value or head of an array at a time. Every sample is read
 * so, since building a tree first would take several times as long. */
#ifndef IOP_SCHEMAS_FORMATS_MSGPACK_READER_H
#define IOP_SCHEMAS_FORMATS_MSGPACK_READER_H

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

/* Takes the tag, and so many bytes after it. */
static inline struct iop_token iop_pass_token(struct iop_tokens *in, size_t bytes,
                                              enum iop_token_kind kind, uint64_t value) {
    in->at += 1 + bytes;
    in->pending = in->pending - 1 + (kind == IOP_TOKEN_ARRAY ? value : 0);
    return (struct iop_token){ kind, value };
}

/* One must be pending. It may be of any kind, but the usual forms of `likely` are read in line. */
static inline struct iop_token iop_next_token(struct iop_tokens *in, enum iop_token_kind likely) {
    size_t room = (size_t)(in->end - in->at);
    unsigned tag = room ? *in->at : 0xc1; /* which is unused */
    uint64_t bytes = 0;
    if (likely == IOP_TOKEN_UNSIGNED && tag < 0x80)
        return iop_pass_token(in, 0, likely, tag);
    if (likely == IOP_TOKEN_UNSIGNED && (tag & ~3U) == 0xcc && room > sizeof bytes) {
        size_t width = (size_t)1 << (tag & 3);
        memcpy(&bytes, in->at + 1, sizeof bytes);
        return iop_pass_token(in, width, likely, be64toh(bytes) >> (64 - 8 * width));
    }
    if (likely == IOP_TOKEN_ARRAY && (tag & ~15U) == 0x90 && (tag & 15) < room)
        return iop_pass_token(in, 0, likely, tag & 15);
    if (likely == IOP_TOKEN_BYTES && (tag & ~31U) == 0xa0 && (tag & 31) < room)
        return iop_pass_token(in, tag & 31, likely, tag & 31);
    if (likely != IOP_TOKEN_UNSIGNED && tag == 0xc0)
        return iop_pass_token(in, 0, IOP_TOKEN_NIL, 0);
    return iop_any_token(in);
}

/* Passes over values until only so many are pending. */
void iop_skip_tokens(struct iop_tokens *in, uint64_t pending);

#endif
