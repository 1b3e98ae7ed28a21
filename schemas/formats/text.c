#include "schemas/formats/text.h"

#include <math.h>

enum { SIGNIFICANT_DIGITS = 12 };

static const uint64_t powers[] = {
    1U,
    10U,
    100U,
    1000U,
    10000U,
    100000U,
    1000000U,
    10000000U,
    100000000U,
    1000000000U,
    10000000000U,
    100000000000U,
    1000000000000U,
    10000000000000U,
    100000000000000U,
    1000000000000000U,
    10000000000000000U,
    100000000000000000U,
    1000000000000000000U,
    10000000000000000000U,
};

static size_t digits_of(uint64_t count) {
    /* A bit is worth 1233 / 4096 of a digit. */
    size_t guess = (size_t)(64 - __builtin_clzll(count | 1)) * 1233 / 4096;
    return guess + ((count | 1) >= powers[guess]);
}

/* Two digits at a time, which halves the divisions. */
static void write_padded(struct iop_buffer *out, uint64_t count, size_t width) {
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    char *digits = iop_buffer_room(out, width);
    out->size += width;
    for (; width >= 2; width -= 2, count /= 100)
        memcpy(digits + width - 2, pairs + 2 * (count % 100), 2);
    if (width > 0)
        *digits = (char)('0' + count);
}

void iop_write_count(struct iop_buffer *out, uint64_t count) {
    write_padded(out, count, digits_of(count));
}

/* Writes `scaled` over ten to the power of `decimals`. */
static void write_fixed(struct iop_buffer *out, uint64_t scaled, size_t decimals) {
    uint64_t fraction = scaled % powers[decimals];
    iop_write_count(out, scaled / powers[decimals]);
    if (fraction == 0)
        return;
    iop_buffer_putc(out, '.');
    write_padded(out, fraction, decimals);
    while (out->data[out->size - 1] == '0')
        out->size--;
}

/* printf would take most of the time that a profile takes to write. */
void iop_write_real(struct iop_buffer *out, double real) {
    if (real == 0) {
        iop_buffer_putc(out, '0');
    } else if (real < 1e-6 || real >= 1e18) {
        iop_buffer_printf(out, "%.*g", SIGNIFICANT_DIGITS, real);
    } else {
        size_t whole = digits_of((uint64_t)real);
        size_t decimals = whole < SIGNIFICANT_DIGITS ? SIGNIFICANT_DIGITS - whole : 0;
        while (real * (double)(int64_t)powers[decimals] < 1e11)
            decimals++;
        write_fixed(out, (uint64_t)llround(real * (double)(int64_t)powers[decimals]), decimals);
    }
}

/* Seconds since the epoch, with a fraction only if there is one. */
static void write_time(struct iop_buffer *out, iop_time time) {
    if (time < 0)
        iop_buffer_putc(out, '-');
    write_fixed(out, (uint64_t)(time < 0 ? -time : time), 6);
}

size_t iop_utf8_length(const char *text) {
    static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
    const unsigned char *byte = (const unsigned char *)text;
    if (byte[0] < 0x80)
        return 1;
    if (byte[0] < 0xc0 || byte[0] > 0xf4)
        return 0;
    size_t length = byte[0] >= 0xf0 ? 4 : byte[0] >= 0xe0 ? 3 : 2;
    uint32_t code = byte[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((byte[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (byte[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < least[length] || code > 0x10ffff || surrogate ? 0 : length;
}

bool iop_is_utf8(const char *text) {
    for (size_t length = 0; *text; text += length) {
        length = iop_utf8_length(text);
        if (length == 0)
            return false;
    }
    return true;
}

/* U+2028 to U+202E and U+2066 to U+2069 break a line, or turn the rest of it around. */
static bool is_layout_control(const unsigned char *byte) {
    return byte[0] == 0xe2 && ((byte[1] == 0x80 && byte[2] >= 0xa8 && byte[2] <= 0xae) ||
                               (byte[1] == 0x81 && byte[2] >= 0xa6 && byte[2] <= 0xa9));
}

static bool is_control(const char *text) {
    const unsigned char *byte = (const unsigned char *)text;
    return byte[0] < 0x20 || byte[0] == 0x7f || (byte[0] == 0xc2 && byte[1] < 0xa0) ||
           is_layout_control(byte);
}

static void write_escaped(struct iop_buffer *out, const char *text, bool controls) {
    while (*text) {
        size_t length = iop_utf8_length(text);
        if (length == 0 || (controls && is_control(text))) {
            iop_buffer_printf(out, "\\x%02x", (unsigned char)*text++);
        } else {
            iop_buffer_add(out, text, length);
            text += length;
        }
    }
}

void iop_write_utf8(struct iop_buffer *out, const char *text) {
    write_escaped(out, text, false);
}

void iop_write_printable(struct iop_buffer *out, const char *text) {
    write_escaped(out, text, true);
}

void iop_write_literal(struct iop_buffer *out, struct iop_value value) {
    switch (value.kind) {
    case IOP_BOOL:
        iop_buffer_puts(out, value.truth ? "true" : "false");
        break;
    case IOP_COUNT:
        iop_write_count(out, value.count);
        break;
    case IOP_REAL:
        iop_write_real(out, value.real);
        break;
    case IOP_TIME:
        write_time(out, value.time);
        break;
    default:
        iop_buffer_puts(out, "null");
    }
}

void iop_write_csv(struct iop_buffer *out, struct iop_value value) {
    if (value.kind != IOP_TEXT) {
        if (value.kind != IOP_NULL)
            iop_write_literal(out, value);
        return;
    }
    struct iop_buffer text = { 0 };
    if (*value.text && strchr("=+-@", *value.text))
        iop_buffer_putc(&text, '\'');
    iop_write_printable(&text, value.text);
    const char *quote = strpbrk(iop_buffer_text(&text), ",;\"") ? "\"" : "";
    iop_buffer_puts(out, quote);
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '"')
            iop_buffer_putc(out, '"');
        iop_buffer_putc(out, text.data[i]);
    }
    iop_buffer_puts(out, quote);
    iop_buffer_free(&text);
}
