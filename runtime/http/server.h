/* A small HTTP server that answers GET and HEAD, on a thread of its own. */
#ifndef IOP_RUNTIME_HTTP_SERVER_H
#define IOP_RUNTIME_HTTP_SERVER_H

#include "runtime/util/error.h"
#include "schemas/buffer.h"

struct iop_http_handler {
    /* Fills `body` and returns its content type, or returns NULL if there is no such page. Calls
     * come one at a time. */
    const char *(*get)(void *context, const char *path, struct iop_buffer *body);
    void *context;
};

struct iop_http_server;

/* HOST:PORT, or [IPV6]:PORT. The host must be given, so that nothing is published by accident. */
int iop_http_check_address(const char *address, struct iop_error *err);

struct iop_http_server *iop_http_serve(const char *address, struct iop_http_handler handler,
                                       struct iop_error *err);

/* Takes NULL. The handler is not called after it returns. */
void iop_http_server_stop(struct iop_http_server *server);

#endif
