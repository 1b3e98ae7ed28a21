/* Packs numbers into as few bytes as they need, for baselines, of which there can be 100,000. */
#ifndef IOP_RUNTIME_SERIES_VARINT_H
#define IOP_RUNTIME_SERIES_VARINT_H

#include "schemas/records/counters.h"

enum { IOP_PACKED_NUMBER = 10, IOP_PACKED_COUNTERS = (2 + 64) * IOP_PACKED_NUMBER }; /* at most */

/* Reading past the end gives zeros, and sets `at` to NULL. */
struct iop_unpacker {
    const uint8_t *at, *end;
};

static inline uint8_t *iop_pack_number(uint8_t *to, uint64_t number) {
    for (; number >= 0x80; number >>= 7)
        *to++ = (uint8_t)(number | 0x80);
    *to++ = (uint8_t)number;
    return to;
}

static inline uint64_t iop_unpack_number(struct iop_unpacker *in) {
    uint64_t number = 0;
    const uint8_t *at = in->at;
    for (unsigned shift = 0; at && at < in->end && shift < 64; shift += 7) {
        number |= (uint64_t)(*at & 0x7f) << shift;
        if (*at++ < 0x80) {
            in->at = at;
            return number;
        }
    }
    in->at = NULL;
    return 0;
}

static inline uint8_t *iop_pack_counters(uint8_t *to, const struct iop_counters *counters) {
    uint64_t nonzero = iop_counters_nonzero(counters);
    to = iop_pack_number(iop_pack_number(to, counters->present), nonzero);
    IOP_EACH_BIT (i, nonzero)
        to = iop_pack_number(to, counters->value[i]);
    return to;
}

static inline void iop_unpack_counters(struct iop_unpacker *in, struct iop_counters *counters) {
    counters->present = iop_unpack_number(in);
    uint64_t nonzero = iop_unpack_number(in);
    IOP_EACH_BIT (i, counters->present)
        counters->value[i] = nonzero & IOP_BIT(i) ? iop_unpack_number(in) : 0;
}

#endif
