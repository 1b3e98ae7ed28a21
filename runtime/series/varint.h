/* Packs numbers into as few bytes as they need, for baselines, of which there can be 100,000. */
#ifndef IOP_RUNTIME_SERIES_VARINT_H
#define IOP_RUNTIME_SERIES_VARINT_H

#include "schemas/records/counters.h"

#include <endian.h>
#include <string.h>

enum { IOP_PACKED_NUMBER = 10, IOP_PACKED_COUNTERS = (2 + 64) * IOP_PACKED_NUMBER }; /* at most */

/* Reading past the end gives zeros, and sets `at` to NULL. */
struct iop_unpacker {
    const uint8_t *at, *end;
};

/* The bit of each byte that says that another follows. */
#define IOP_PACKED_MORE UINT64_C(0x8080808080808080)

/* Counts differ in length, so a loop over their bytes would often be mispredicted. These two move
 * 56 bits into the low seven of each byte of a word, and back. */
static inline uint64_t iop_spread_bits(uint64_t bits) {
    bits = (bits & 0xfffffff) | (bits << 4 & UINT64_C(0x0fffffff00000000));
    bits = (bits & UINT64_C(0x00003fff00003fff)) | (bits << 2 & UINT64_C(0x3fff00003fff0000));
    return (bits & UINT64_C(0x007f007f007f007f)) | (bits << 1 & UINT64_C(0x7f007f007f007f00));
}

static inline uint64_t iop_gather_bits(uint64_t word) {
    word = (word & UINT64_C(0x007f007f007f007f)) | (word & UINT64_C(0x7f007f007f007f00)) >> 1;
    word = (word & UINT64_C(0x00003fff00003fff)) | (word & UINT64_C(0x3fff00003fff0000)) >> 2;
    return (word & 0xfffffff) | (word & UINT64_C(0x0fffffff00000000)) >> 4;
}

/* Needs room for IOP_PACKED_NUMBER bytes, even for a small number. */
static inline uint8_t *iop_pack_number(uint8_t *to, uint64_t number) {
    uint64_t word = iop_spread_bits(number);
    if (number >> 56) {
        word = htole64(word | IOP_PACKED_MORE);
        memcpy(to, &word, sizeof word);
        to[8] = (uint8_t)(number >> 56);
        to[9] = 1;
        return to + 9 + (number >> 63);
    }
    unsigned top = 63 - (unsigned)__builtin_clzll(word | 1);
    word = htole64(word | (IOP_PACKED_MORE & (IOP_BIT(top) - 1)));
    memcpy(to, &word, sizeof word);
    return to + top / 8 + 1;
}

static inline uint64_t iop_unpack_number(struct iop_unpacker *in) {
    uint64_t number = 0;
    unsigned shift = 0;
    const uint8_t *at = in->at;
    if (at && in->end - at >= 8) {
        uint64_t word = 0;
        memcpy(&word, at, sizeof word);
        word = le64toh(word);
        uint64_t last = ~word & IOP_PACKED_MORE;
        number = iop_gather_bits(word & (last ^ (last - 1)));
        if (last) {
            in->at = at + (unsigned)__builtin_ctzll(last) / 8 + 1;
            return number;
        }
        at += 8;
        shift = 56;
    }
    for (; at && at < in->end && shift < 64; shift += 7) {
        number |= (uint64_t)(*at & 0x7f) << shift;
        if (*at++ < 0x80) {
            in->at = at;
            return number;
        }
    }
    in->at = NULL;
    return 0;
}

/* `nonzero` is what iop_counters_nonzero gives. */
static inline uint8_t *iop_pack_counters(uint8_t *to, const struct iop_counters *counters,
                                         uint64_t nonzero) {
    to = iop_pack_number(iop_pack_number(to, counters->present), nonzero);
    IOP_EACH_BIT (i, nonzero)
        to = iop_pack_number(to, counters->value[i]);
    return to;
}

/* Most counters are zero. So it leaves those out of `nonzero`, and returns the mask of all. */
static inline uint64_t iop_unpack_counters(struct iop_unpacker *in, struct iop_counters *nonzero) {
    uint64_t present = iop_unpack_number(in);
    nonzero->present = iop_unpack_number(in) & present;
    IOP_EACH_BIT (i, nonzero->present)
        nonzero->value[i] = iop_unpack_number(in);
    return present;
}

#endif
