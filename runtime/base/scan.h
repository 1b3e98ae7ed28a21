/* Takes lines of text apart in place, into words and numbers. The functions are in line and ignore
 * the locale, because every line of every source passes through them. */
#ifndef IOP_RUNTIME_BASE_SCAN_H
#define IOP_RUNTIME_BASE_SCAN_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline bool iop_is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline bool iop_is_blank(char c) {
    return c == ' ' || c == '\t';
}

static inline bool iop_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline char *iop_skip_blanks(const char *text) {
    while (iop_is_blank(*text))
        text++;
    return (char *)text;
}

/* Ends the next word with a NUL and moves *rest past it. At the end, the word is empty. */
static inline char *iop_next_word(char **rest) {
    char *word = iop_skip_blanks(*rest), *end = word;
    while ((unsigned char)*end > ' ' || (*end && !iop_is_blank(*end)))
        end++;
    *rest = *end ? end + 1 : end;
    *end = '\0';
    return word;
}

static inline char *iop_trim(char *text) {
    text = iop_skip_blanks(text);
    for (size_t length = strlen(text); length > 0 && iop_is_blank(text[length - 1]);)
        text[--length] = '\0';
    return text;
}

/* Reads the digits at `text`. Returns what follows, or NULL if there are none or they reach 2^63.
 */
static inline const char *iop_scan_digits(const char *text, uint64_t *number) {
    const char *at = text;
    uint64_t value = 0;
    for (; iop_is_digit(*at); at++)
        value = value * 10 + (uint64_t)(*at - '0');
    *number = value;
    return at == text || at - text > 19 || value > INT64_MAX ? NULL : at;
}

/* Whether all of `word` is a count. */
static inline bool iop_scan_count(const char *word, uint64_t *number) {
    const char *end = iop_scan_digits(word, number);
    return end && *end == '\0';
}

/* Whether all of `word` is seconds such as "12.0345". Gives microseconds, without rounding error.
 */
static inline bool iop_scan_seconds(const char *word, int64_t *microseconds) {
    uint64_t whole = 0;
    const char *at = iop_scan_digits(word, &whole);
    if (!at || whole >= INT64_MAX / 1000000)
        return false;
    *microseconds = (int64_t)whole * 1000000;
    at += *at == '.';
    for (int64_t unit = 100000; iop_is_digit(*at); unit /= 10)
        *microseconds += (*at++ - '0') * unit;
    return *at == '\0';
}

#endif
