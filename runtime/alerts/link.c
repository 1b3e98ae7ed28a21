#include "runtime/alerts/link.h"

#include "runtime/base/scan.h"
#include "schemas/formats/buffer.h"

#define UNRESERVED "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~"
#define IN_A_BASE UNRESERVED ":/[]%"

static bool is_address(const char *url, const char *allowed) {
    const char *host = iop_starts_with(url, "https://")  ? url + strlen("https://")
                       : iop_starts_with(url, "http://") ? url + strlen("http://")
                                                         : "";
    return *host && *host != '/' && !host[strspn(host, allowed)];
}

int iop_check_dashboard_url(const char *url, struct iop_error *err) {
    if (is_address(url, IN_A_BASE))
        return 0;
    return iop_fail(err, "expected an address such as https://io.example.org/iopulse, with no "
                         "token, login or query, since everyone who gets an alert sees it");
}

char *iop_alert_link(const struct iop_config *config, const char *id) {
    const char *base = config ? iop_config_get(config, "general", "dashboard_url") : NULL;
    struct iop_buffer link = { 0 };
    if (!base || !*base)
        return NULL;
    iop_buffer_puts(&link, base);
    while (link.size > 0 && link.data[link.size - 1] == '/')
        link.size--;
    iop_buffer_puts(&link, "/alerts?id=");
    for (; *id; id++)
        iop_buffer_printf(&link, strchr(UNRESERVED, *id) ? "%c" : "%%%02X", (unsigned char)*id);
    return iop_buffer_text(&link);
}

bool iop_is_plain_link(const char *link) {
    return link && is_address(link, IN_A_BASE "?=");
}
