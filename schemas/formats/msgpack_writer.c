#include "schemas/formats/msgpack_writer.h"

#include "schemas/formats/text.h"

static void put_count(struct iop_buffer *out, unsigned short_tag, unsigned long_tag, size_t count) {
    if (count < 16)
        iop_put_tagged(out, short_tag + (unsigned)count, 0, 0);
    else if (count <= UINT16_MAX)
        iop_put_tagged(out, long_tag, count, 2);
    else
        iop_put_tagged(out, long_tag + 1, count, 4);
}

void iop_put_array(struct iop_buffer *out, size_t count) {
    put_count(out, 0x90, 0xdc, count);
}

void iop_put_map(struct iop_buffer *out, size_t count) {
    put_count(out, 0x80, 0xde, count);
}

static void put_bytes(struct iop_buffer *out, unsigned tag, const void *bytes, size_t size) {
    unsigned power = iop_width_power(size);
    iop_put_tagged(out, tag + power, size, 1U << power);
    iop_buffer_add(out, bytes, size);
}

void iop_put_bin(struct iop_buffer *out, const void *bytes, size_t size) {
    put_bytes(out, 0xc4, bytes, size);
}

/* Names and keys are nearly all such, and are checked while they are copied. */
static bool put_short_ascii(struct iop_buffer *out, const char *text) {
    enum { LONGEST = 31 };
    char *room = iop_buffer_room(out, 1 + LONGEST);
    size_t length = 0;
    for (; (signed char)text[length] > 0 && length < LONGEST; length++)
        room[1 + length] = text[length];
    if (text[length])
        return false;
    *room = (char)(0xa0 + length);
    out->size += 1 + length;
    return true;
}

void iop_put_text(struct iop_buffer *out, const char *text) {
    if (!text) {
        iop_put_nil(out);
        return;
    }
    if (put_short_ascii(out, text))
        return;
    size_t length = strlen(text);
    if (!iop_is_utf8(text)) {
        iop_put_bin(out, text, length);
    } else if (length < 32) {
        iop_put_tagged(out, 0xa0 + (unsigned)length, 0, 0);
        iop_buffer_add(out, text, length);
    } else {
        put_bytes(out, 0xd9, text, length);
    }
}
