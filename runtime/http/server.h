/* This is the small HTTP server behind the dashboard and /metrics. It answers GET and HEAD, on
 * threads of its own. */
#ifndef IOP_RUNTIME_HTTP_SERVER_H
#define IOP_RUNTIME_HTTP_SERVER_H

#include "runtime/base/error.h"
#include "runtime/base/memory.h"
#include "schemas/formats/buffer.h"

/* The name of the one cookie that is read. */
#define IOP_HTTP_COOKIE "iopulse"

struct iop_http_parameter {
    const char *name, *value;
};

struct iop_http_request {
    const char *path;
    const char *host, *authorization, *cookie; /* NULL if they were not sent */
    IOP_VECTOR(struct iop_http_parameter) parameters;
    void *connection; /* the library's */
};

/* Returns how often the header was sent, and sets *value to one of them, or to NULL. */
size_t iop_http_find_header(const struct iop_http_request *request, const char *name,
                            const char **value);

struct iop_http_header {
    const char *name;
    char *value;
};

struct iop_http_response {
    unsigned status;
    const char *type;
    struct iop_buffer body;
    IOP_VECTOR(struct iop_http_header) headers;
};

/* The name must outlive the handler's call. The value is formatted like printf. */
void iop_http_add_header(struct iop_http_response *response, const char *name, const char *format,
                         ...) __attribute__((format(printf, 3, 4)));

struct iop_http_handler {
    /* Sets the status and the type, or leaves the response as it is if there is no such page. */
    void (*get)(void *context, const struct iop_http_request *request,
                struct iop_http_response *response);
    void *context;
    bool concurrent; /* each connection has a thread; otherwise calls come one at a time */
};

struct iop_http_server;

/* HOST:PORT, or [IPV6]:PORT. The host must be given, so that nothing is published by accident. */
int iop_http_check_address(const char *address, struct iop_error *err);

/* Of a checked address: whether its host stands only for this machine's loopback. */
bool iop_http_is_loopback(const char *address);

struct iop_http_server *iop_http_serve(const char *address, struct iop_http_handler handler,
                                       struct iop_error *err);

/* Takes NULL. The handler is not called after it returns. */
void iop_http_server_stop(struct iop_http_server *server);

#endif
