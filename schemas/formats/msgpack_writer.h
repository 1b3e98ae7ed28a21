/* Writes MessagePack, each value in its shortest form. In line, because a timeline or a checkpoint
 * has millions of values. */
#ifndef IOP_SCHEMAS_FORMATS_MSGPACK_WRITER_H
#define IOP_SCHEMAS_FORMATS_MSGPACK_WRITER_H

#include "schemas/formats/buffer.h"

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>

/* A tag, and then the last `width` bytes of `value`. */
static inline void iop_put_tagged(struct iop_buffer *out, unsigned tag, uint64_t value,
                                  size_t width) {
    uint64_t bytes = htobe64(width ? value << (64 - 8 * width) : 0);
    size_t size = out->size;
    char *room = iop_buffer_room(out, 1 + sizeof bytes);
    *room = (char)tag;
    memcpy(room + 1, &bytes, sizeof bytes);
    out->size = size + 1 + width;
}

static inline void iop_put_nil(struct iop_buffer *out) {
    iop_put_tagged(out, 0xc0, 0, 0);
}

static inline void iop_put_bool(struct iop_buffer *out, bool truth) {
    iop_put_tagged(out, 0xc2U + truth, 0, 0);
}

/* The number takes 2 to the power of this many bytes. */
static inline unsigned iop_width_power(uint64_t number) {
    return (unsigned)(number > UINT8_MAX) + (number > UINT16_MAX) + (number > UINT32_MAX);
}

static inline void iop_put_unsigned(struct iop_buffer *out, uint64_t number) {
    unsigned power = iop_width_power(number);
    if (number < 0x80)
        iop_put_tagged(out, (unsigned)number, 0, 0);
    else
        iop_put_tagged(out, 0xcc + power, number, 1U << power);
}

static inline void iop_put_signed(struct iop_buffer *out, int64_t number) {
    uint64_t bits = (uint64_t)number;
    unsigned power = iop_width_power(~bits << 1);
    if (number >= 0)
        iop_put_unsigned(out, bits);
    else if (number >= -32)
        iop_put_tagged(out, bits & 0xff, 0, 0);
    else
        iop_put_tagged(out, 0xd0 + power, bits, 1U << power);
}

static inline void iop_put_real(struct iop_buffer *out, double real) {
    uint64_t bits = 0;
    memcpy(&bits, &real, sizeof bits);
    iop_put_tagged(out, 0xcb, bits, sizeof bits);
}

/* The elements, or the keys and values, are to follow. */
void iop_put_array(struct iop_buffer *out, size_t count);
void iop_put_map(struct iop_buffer *out, size_t count);

void iop_put_bin(struct iop_buffer *out, const void *bytes, size_t size);

/* nil for NULL, str for UTF-8, and bin for other bytes. */
void iop_put_text(struct iop_buffer *out, const char *text);

#endif
