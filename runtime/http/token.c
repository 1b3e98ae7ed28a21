#include "runtime/http/token.h"

#include "runtime/base/memory.h"
#include "runtime/base/scan.h"
#include "runtime/system/disk.h"

#include <errno.h>
#include <inttypes.h>
#include <strings.h>
#include <unistd.h>

enum { SHORTEST_TOKEN = 16, LONGEST_TOKEN = 1024 };

char *iop_token_parse(const char *text, const char *place, struct iop_error *err) {
    const char *token = iop_skip_blanks(text + (iop_starts_with(text, "\xef\xbb\xbf") ? 3 : 0));
    size_t length = strlen(token), plain = 0;
    while (length > 0 && strchr(" \t\r\n", token[length - 1]))
        length--;
    while (plain < length && token[plain] >= ' ' && token[plain] <= '~')
        plain++;
    if (plain == length && length >= SHORTEST_TOKEN && length <= LONGEST_TOKEN)
        return iop_format("%.*s", (int)length, token);
    iop_error_set(err, "%s: a token is one line of %d to %d ASCII characters", place,
                  SHORTEST_TOKEN, LONGEST_TOKEN);
    return NULL;
}

char *iop_token_read(const char *path, struct iop_error *err) {
    struct iop_buffer text = { 0 };
    char *token = NULL;
    if (iop_read_file(path, &text) == 0)
        token = iop_token_parse(iop_buffer_text(&text), path, err);
    else
        iop_error_set(err, "%s: %s", path, strerror(errno));
    iop_buffer_free(&text);
    return token;
}

/* Not from iop_random_id, which falls back on the clock. */
char *iop_token_make(struct iop_error *err) {
    uint64_t bits[2];
    if (getentropy(bits, sizeof bits) == 0)
        return iop_format("%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
    iop_error_set(err, "cannot make a token: %s", strerror(errno));
    return NULL;
}

/* Up to the first byte that is no digit of it. */
static void decode_base64(const char *text, struct iop_buffer *out) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    unsigned bits = 0, count = 0;
    for (const char *digit = NULL; *text && (digit = strchr(digits, *text)); text++) {
        bits = bits << 6 | (unsigned)(digit - digits);
        count += 6;
        if (count >= 8) {
            count -= 8;
            iop_buffer_putc(out, (char)(bits >> count & 0xff));
        }
    }
}

bool iop_is_same_secret(const char *given, const char *secret) {
    size_t given_length = strlen(given), length = strlen(secret);
    volatile size_t difference = given_length ^ length;
    for (size_t i = 0; i < given_length; i++)
        difference |= (unsigned char)(given[i] ^ secret[i % length]);
    return difference == 0;
}

bool iop_has_token(const char *authorization, const char *token) {
    if (authorization && strncasecmp(authorization, "Bearer ", 7) == 0)
        return iop_is_same_secret(iop_skip_blanks(authorization + 7), token);
    if (!authorization || strncasecmp(authorization, "Basic ", 6) != 0)
        return false;
    struct iop_buffer pair = { 0 };
    decode_base64(iop_skip_blanks(authorization + 6), &pair);
    const char *colon = strchr(iop_buffer_text(&pair), ':');
    bool has = colon && iop_is_same_secret(colon + 1, token);
    iop_buffer_free(&pair);
    return has;
}
