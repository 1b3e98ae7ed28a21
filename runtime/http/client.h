/* The client posts JSON to one address, and knows when to try again. The address may be a
 * secret, so no message has any part of it. */
#ifndef IOP_RUNTIME_HTTP_CLIENT_H
#define IOP_RUNTIME_HTTP_CLIENT_H

#include "runtime/config/option.h"
#include "schemas/formats/buffer.h"
#include "schemas/records/input.h"

#include <stdbool.h>

/* The first member of a sink's own struct. */
struct iop_http {
    const char *url, *ca_file;
    iop_time timeout;
    void *curl;
    iop_time last_try, pause, asked_pause;
    struct iop_error trouble; /* of the last post; empty if there was none */
};

/* clang-format off */
#define IOP_HTTP_OPTIONS(what, checker, secret)                                                \
    { IOP_OPTION(iop_http, url, TEXT), .check = (checker), .is_secret = (secret),              \
      .help = what ", or ${file:PATH} or ${env:NAME}." },                                      \
    { IOP_OPTION(iop_http, timeout, DURATION), .fallback = "10s", .min = IOP_SECOND / 100,     \
      .max = 25 * IOP_SECOND, .help = "How long one request may take." },                      \
    { IOP_OPTION(iop_http, ca_file, TEXT),                                                     \
      .help = "The certificates to trust for https, in place of the system's." }
/* clang-format on */

enum iop_http_outcome {
    IOP_HTTP_DELIVERED,
    IOP_HTTP_BODY_REFUSED, /* the body may be at fault, or the receiver */
    IOP_HTTP_FAILED,
};

int iop_http_check_url(const char *url, struct iop_error *err);

/* A handle of libcurl for any protocol, which is fit for a thread. NULL on failure. */
void *iop_curl_open(iop_time timeout, const char *ca_file, struct iop_error *err);

/* Connects to nothing yet. Close it whether or not this succeeds. */
int iop_http_open(struct iop_http *http, struct iop_error *err);
void iop_http_close(struct iop_http *http);

/* `path` is added to the address unless that ends with it. */
enum iop_http_outcome iop_http_post(struct iop_http *http, const char *path,
                                    const struct iop_buffer *body);

/* Whether the pause after a failure is still on. It doubles each time, but is a second at most for
 * one who is in a hurry. It is never shorter than the server asked for. */
bool iop_http_must_wait(const struct iop_http *http, bool in_a_hurry);

/* For a next post that differs from the one that was refused. */
void iop_http_shorten_pause(struct iop_http *http);

#endif
