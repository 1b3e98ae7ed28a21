#include "runtime/config/secret.h"

#include "runtime/base/memory.h"
#include "runtime/base/scan.h"
#include "runtime/system/disk.h"

#include <errno.h>

static bool is_reference(const char *value) {
    return (iop_starts_with(value, "${file:") || iop_starts_with(value, "${env:")) &&
           value[strlen(value) - 1] == '}';
}

int iop_resolve_secret(const char *value, struct iop_buffer *out, struct iop_error *err) {
    bool from_file = iop_starts_with(value, "${file:");
    if (!is_reference(value)) {
        iop_buffer_puts(out, value);
        return 0;
    }
    const char *start = strchr(value, ':') + 1;
    char *name = iop_format("%.*s", (int)strlen(start) - 1, start);
    const char *variable = from_file ? "" : getenv(name);
    int rc = 0;
    if (!variable)
        rc = iop_fail(err, "the variable %s is not set", name);
    else if (from_file && iop_read_file(name, out) != 0)
        rc = iop_fail(err, "%s: %s", name, strerror(errno));
    else
        iop_buffer_puts(out, variable);
    while (out->size > 0 && strchr("\r\n", out->data[out->size - 1]))
        out->size--;
    free(name);
    return rc;
}

static bool ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && strcasecmp(text + strlen(text) - strlen(end), end) == 0;
}

/* By its end, so that this also serves librdkafka's properties and plugins from outside. */
static bool is_secret_key(const char *key) {
    static const char *const ends[] = {
        "password", "passwd", "passphrase", "secret",      "token",
        "key.pem",  "_key",   "apikey",     "jaas.config", "oauthbearer.config"
    };
    for (size_t i = 0; i < IOP_COUNT_OF(ends); i++)
        if (ends_with(key, ends[i]))
            return true;
    return false;
}

/* Web services also take a token as the user's name, or in the query. */
static bool has_credentials(const char *value) {
    const char *rest = strstr(value, "://"), *at = rest ? strrchr(rest, '@') : NULL;
    const char *query = rest ? strchr(rest, '?') : NULL;
    /* libpq decodes a query's keys, so one with an escape may spell "password". */
    if (strcasestr(value, "password=") || (query && strchr(query, '%')))
        return true;
    if (rest && strncasecmp(value, "http", strlen("http")) == 0)
        return strpbrk(rest, "@?");
    return at && memchr(rest + 1, ':', (size_t)(at - rest - 1));
}

bool iop_hide_secret(const char *key, char *value, bool is_secret) {
    if (!*value || is_reference(value))
        return false;
    is_secret = is_secret || is_secret_key(key) || has_credentials(value);
    /* The path of any other address could be a secret, as that of a webhook is. */
    if (is_secret || ends_with(key, "url"))
        memset(value, '*', strlen(value));
    return is_secret;
}
