#include "tools/dashboard/access.h"

#include "runtime/base/scan.h"
#include "runtime/http/token.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <strings.h>

#define SESSION "/s-"

/* Fit for both an address and a cookie. */
static char *percent_encoded(const char *text) {
    struct iop_buffer encoded = { 0 };
    for (; *text; text++)
        if (isalnum((unsigned char)*text))
            iop_buffer_putc(&encoded, *text);
        else
            iop_buffer_printf(&encoded, "%%%02X", (unsigned char)*text);
    return iop_buffer_text(&encoded);
}

const char *iop_path_within_session(const char *path) {
    if (!iop_starts_with(path, SESSION))
        return path;
    const char *name = path + strlen(SESSION), *end = name + strspn(name, "0123456789abcdef");
    return end - name == IOP_MADE_TOKEN_LENGTH && *end == '/' ? end : path;
}

bool iop_is_admitted(const struct iop_http_request *request, const char *token) {
    char *encoded = percent_encoded(token);
    bool has_cookie = request->cookie && iop_is_same_secret(request->cookie, encoded);
    free(encoded);
    return has_cookie || iop_has_token(request->authorization, token);
}

bool iop_is_login(const struct iop_http_request *request, const char *token) {
    const struct iop_http_parameter *first = request->parameters.item;
    return strcmp(iop_path_within_session(request->path), "/") == 0 &&
           request->parameters.count == 1 && strcmp(first->name, "token") == 0 &&
           iop_is_same_secret(first->value, token);
}

/* It takes two steps, because a cookie without a Path gets the folder of the address that set it.
 * That is right under any path that a proxy adds, which cannot be known here. */
int iop_log_in(const struct iop_http_request *request, const char *token,
               struct iop_http_response *response, struct iop_error *err) {
    bool has_session = iop_path_within_session(request->path) != request->path;
    char *session = has_session ? NULL : iop_token_make(err);
    if (!has_session && !session)
        return -1;
    char *encoded = percent_encoded(token);
    if (has_session) {
        iop_http_add_header(response, "Set-Cookie", IOP_HTTP_COOKIE "=%s; HttpOnly; SameSite=Lax",
                            encoded);
        iop_http_add_header(response, "Location", "./");
    } else {
        iop_http_add_header(response, "Location", "." SESSION "%s/?token=%s", session, encoded);
    }
    free(encoded);
    free(session);
    return 0;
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
