/* Takes apart the lines that Lustre prints nearly all the time, eight bytes at once, where they lie
 * in the text that iop_lines_ahead shows. Each function returns what follows the piece that it
 * took, or NULL if the text is another or is NULL itself. None goes past the end of the line. */
#ifndef IOP_PRODUCERS_LUSTRE_COLUMNS_H
#define IOP_PRODUCERS_LUSTRE_COLUMNS_H

#include "runtime/base/scan.h"

#include <endian.h>

#define IOP_EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

static inline uint64_t iop_column_word(const char *text) {
    uint64_t word = 0;
    memcpy(&word, text, sizeof word);
    return le64toh(word);
}

/* The bytes, if any, that are as `bits` under `mask`. */
static inline const char *iop_column_run(const char *text, uint8_t mask, uint8_t bits) {
    for (; text; text += sizeof(uint64_t)) {
        uint64_t others = (iop_column_word(text) & IOP_EACH_BYTE(mask)) ^ IOP_EACH_BYTE(bits);
        if (others)
            return text + (unsigned)__builtin_ctzll(others) / 8;
    }
    return NULL;
}

static inline const char *iop_column_spaces(const char *text) {
    return iop_column_run(text, 0xff, ' ');
}

/* From '@' on, so letters and the underscore. */
static inline const char *iop_column_letters(const char *text) {
    return iop_column_run(text, 0xc0, '@');
}

/* From '`' on, so without the brackets. */
static inline const char *iop_column_lower_case(const char *text) {
    return iop_column_run(text, 0xe0, '`');
}

/* From '0' up to '?', so a number that is not needed. */
static inline const char *iop_column_digits(const char *text) {
    return iop_column_run(text, 0xf0, '0');
}

/* From the space up to '?', so numbers that are not needed and the punctuation around them. */
static inline const char *iop_column_figures(const char *text) {
    return iop_column_run(text, 0xe0, ' ');
}

/* `key` is no longer than IOP_LINES_MARGIN. */
static inline const char *iop_column_key(const char *text, const char *key) {
    return text && memcmp(text, key, strlen(key)) == 0 ? text + strlen(key) : NULL;
}

/* Of eight digits' values, the first in the lowest byte. */
static inline uint64_t iop_column_value(uint64_t digits) {
    digits = (digits * (1 + (10 << 8)) >> 8) & UINT64_C(0x00ff00ff00ff00ff);
    digits = (digits * (1 + (100 << 16)) >> 16) & UINT64_C(0x0000ffff0000ffff);
    return digits * (1 + (UINT64_C(10000) << 32)) >> 32;
}

/* How many of the bytes are a digit's value, before one is not. */
static inline unsigned iop_column_length(uint64_t digits) {
    uint64_t others = ((digits + IOP_EACH_BYTE(0x80 - 10)) | digits) & IOP_EACH_BYTE(0x80);
    return others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
}

/* As iop_scan_digits. Link-time optimisation would leave it out of line. */
__attribute__((always_inline)) static inline const char *iop_column_count(const char *text,
                                                                          uint64_t *count) {
    static const uint32_t powers[] = { 1, 10, 100, 1000, 10000, 100000, 1000000, 10000000 };
    if (!text)
        return NULL;
    uint64_t digits = iop_column_word(text) ^ IOP_EACH_BYTE('0');
    unsigned length = iop_column_length(digits);
    if (length == 0)
        return NULL;
    *count = iop_column_value(digits << (64 - 8 * length));
    if (length < 8)
        return text + length;
    digits = iop_column_word(text + 8) ^ IOP_EACH_BYTE('0');
    length = iop_column_length(digits);
    if (length == 8)
        return iop_scan_digits(text, count);
    *count = *count * powers[length] + iop_column_value(digits << 8 << (56 - 8 * length));
    return text + 8 + length;
}

#endif
