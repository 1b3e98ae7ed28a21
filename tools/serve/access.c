#include "tools/serve/access.h"

#include "runtime/util/memory.h"
#include "runtime/util/scan.h"
#include "schemas/buffer.h"

#include <arpa/inet.h>
#include <strings.h>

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

static bool is_same_secret(const char *given, const char *secret) {
    size_t given_length = strlen(given), length = strlen(secret);
    volatile size_t difference = given_length ^ length;
    for (size_t i = 0; i < given_length; i++)
        difference |= (unsigned char)(given[i] ^ secret[i % length]);
    return difference == 0;
}

bool iop_has_token(const char *authorization, const char *token) {
    if (authorization && strncasecmp(authorization, "Bearer ", 7) == 0)
        return is_same_secret(iop_skip_blanks(authorization + 7), token);
    if (!authorization || strncasecmp(authorization, "Basic ", 6) != 0)
        return false;
    struct iop_buffer pair = { 0 };
    decode_base64(iop_skip_blanks(authorization + 6), &pair);
    const char *colon = strchr(iop_buffer_text(&pair), ':');
    bool has = colon && is_same_secret(colon + 1, token);
    iop_buffer_free(&pair);
    return has;
}

static char *without_port(const char *host) {
    size_t length = *host == '[' ? strcspn(host, "]") + 1 : strcspn(host, ":");
    return iop_format("%.*s", (int)length, host);
}

bool iop_is_own_host(const char *host, const char *address) {
    if (!host) /* no browser leaves it out */
        return true;
    char *name = without_port(host), *own = without_port(address);
    struct in_addr number;
    bool is_own =
        strcasecmp(name, "localhost") == 0 || strcmp(name, "[::1]") == 0 ||
        strcasecmp(name, own) == 0 ||
        (inet_pton(AF_INET, name, &number) == 1 && ntohl(number.s_addr) >> 24 == IN_LOOPBACKNET);
    free(name);
    free(own);
    return is_own;
}
