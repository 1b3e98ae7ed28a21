#include "schemas/formats/text.h"

#include <endian.h>
#include <stdio.h>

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

/* The eight digits of a number below 10^8, one in each byte and the first in the lowest. All parts
 * of the word are divided at once: halves by 100, and then quarters by 10. */
static uint64_t eight_digits(uint64_t number) {
    uint64_t halves = number / 10000 | number % 10000 << 32;
    uint64_t hundreds = halves * 10486 >> 20 & UINT64_C(0x0000007f0000007f);
    uint64_t quarters = hundreds | (halves - 100 * hundreds) << 16;
    uint64_t tens = quarters * 103 >> 10 & UINT64_C(0x000f000f000f000f);
    return tens | (quarters - 10 * tens) << 8;
}

/* Takes up eight bytes, of which `count` stay. */
static char *put_digits(char *at, uint64_t digits, int count) {
    uint64_t text = htole64(digits | UINT64_C(0x3030303030303030));
    memcpy(at, &text, sizeof text);
    return at + count;
}

/* Both take a number from 1 to 10^8 - 1. */
static char *put_without_leading_zeros(char *at, uint64_t number) {
    uint64_t digits = eight_digits(number);
    int zeros = __builtin_ctzll(digits) / 8;
    return put_digits(at, digits >> 8 * zeros, 8 - zeros);
}

static char *put_without_trailing_zeros(char *at, uint64_t number) {
    uint64_t digits = eight_digits(number);
    return put_digits(at, digits, 8 - __builtin_clzll(digits) / 8);
}

char *iop_spell_count(char *at, uint64_t count) {
    if (count < 10) {
        *at = (char)('0' + count);
        return at + 1;
    }
    if (count < powers[8])
        return put_without_leading_zeros(at, count);
    return put_digits(iop_spell_count(at, count / powers[8]), eight_digits(count % powers[8]), 8);
}

/* Spells `scaled` over ten to the power of `decimals`. It is below 10^16 if those are over 16. */
static char *spell_fixed(char *at, uint64_t scaled, size_t decimals) {
    uint64_t fraction = scaled % powers[decimals];
    at = iop_spell_count(at, scaled / powers[decimals]);
    if (fraction == 0)
        return at;
    *at++ = '.';
    for (; decimals > 16; decimals--)
        *at++ = '0';
    fraction *= powers[16 - decimals];
    uint64_t first = fraction / powers[8], second = fraction % powers[8];
    return second ? put_without_trailing_zeros(put_digits(at, eight_digits(first), 8), second)
                  : put_without_trailing_zeros(at, first);
}

/* printf would take most of the time that a profile takes to write. */
char *iop_spell_real(char *at, double real) {
    if (real == 0)
        return iop_spell_count(at, 0);
    if (!(real >= 1e-6 && real < 1e18))
        return at + snprintf(at, IOP_NUMBER_ROOM, "%.*g", SIGNIFICANT_DIGITS, real);
    size_t whole = digits_of((uint64_t)(int64_t)real);
    size_t decimals = whole < SIGNIFICANT_DIGITS ? SIGNIFICANT_DIGITS - whole : 0;
    double scaled = real * (double)(int64_t)powers[decimals];
    while (scaled < 1e11)
        scaled = real * (double)(int64_t)powers[++decimals];
    /* From 2^52 on there is nothing to round, and a half cannot be added exactly. */
    return spell_fixed(at, (uint64_t)(int64_t)(scaled < 0x1p52 ? scaled + 0.5 : scaled), decimals);
}

char *iop_spell_time(char *at, iop_time time) {
    if (time < 0)
        *at++ = '-';
    return spell_fixed(at, (uint64_t)(time < 0 ? -time : time), 6);
}

void iop_write_count(struct iop_buffer *out, uint64_t count) {
    iop_buffer_use(out, iop_spell_count(iop_buffer_room(out, IOP_NUMBER_ROOM), count));
}

void iop_write_real(struct iop_buffer *out, double real) {
    iop_buffer_use(out, iop_spell_real(iop_buffer_room(out, IOP_NUMBER_ROOM), real));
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
    for (size_t length = 1; length > 0; text += length) {
        while ((signed char)*text > 0)
            text++;
        if (!*text)
            return true;
        length = iop_utf8_length(text);
    }
    return false;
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
    if (iop_is_utf8(text))
        iop_buffer_puts(out, text);
    else
        write_escaped(out, text, false);
}

void iop_write_printable(struct iop_buffer *out, const char *text) {
    write_escaped(out, text, true);
}

void iop_write_literal(struct iop_buffer *out, struct iop_value value) {
    iop_buffer_use(out, iop_spell_literal(iop_buffer_room(out, IOP_NUMBER_ROOM), value));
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
