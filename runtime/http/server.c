#include "runtime/http/server.h"

#include "runtime/util/memory.h"
#include "runtime/util/scan.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <unistd.h>

enum { MOST_CONNECTIONS = 256, IDLE_SECONDS = 30 };

struct iop_http_server {
    struct MHD_Daemon *daemon;
    struct iop_http_handler handler;
};

int iop_http_check_address(const char *address, struct iop_error *err) {
    const char *colon = strrchr(address, ':');
    uint64_t port = 0;
    if (colon && colon > address && iop_scan_count(colon + 1, &port) && port >= 1 &&
        port <= UINT16_MAX && (*address == '[' ? colon[-1] == ']' : strchr(address, ':') == colon))
        return 0;
    return iop_fail(err,
                    "expected HOST:PORT, such as 127.0.0.1:9469, or 0.0.0.0:9469 for every "
                    "interface, got \"%s\"",
                    address);
}

/* Returns the socket, or -1 with errno set. */
static int listen_at(const struct addrinfo *place) {
    int fd = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0 &&
                   bind(fd, place->ai_addr, place->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0))
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

/* The library could do this, but would not say why it failed. */
static int listen_on(const char *address, struct iop_error *err) {
    const char *colon = strrchr(address, ':');
    int brackets = *address == '[', fd = -1;
    char *host = iop_format("%.*s", (int)(colon - address) - 2 * brackets, address + brackets);
    struct addrinfo *places = NULL;
    int code =
        getaddrinfo(host, colon + 1, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &places);
    /* A port that is taken at one of a name's addresses is a mistake, whatever the others. */
    for (const struct addrinfo *place = places; place; place = place->ai_next) {
        fd = listen_at(place);
        if (fd >= 0 || errno == EADDRINUSE)
            break;
    }
    if (fd < 0)
        iop_error_set(err, "cannot listen on %s: %s", address,
                      code ? gai_strerror(code) : strerror(errno));
    if (places)
        freeaddrinfo(places);
    free(host);
    return fd;
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *type,
                               struct iop_buffer *body) {
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body->size, body->data, MHD_RESPMEM_MUST_FREE);
    if (!response)
        iop_out_of_memory();
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

/* Its parameters are the library's. */
static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **request) { /* NOLINT */
    const struct iop_http_handler *handler = context;
    struct iop_buffer body = { 0 };
    (void)version, (void)upload, (void)upload_size, (void)request;
    bool is_read = strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0;
    const char *type = is_read ? handler->get(handler->context, path, &body) : NULL;
    if (type)
        return respond(connection, MHD_HTTP_OK, type, &body);
    iop_buffer_puts(&body,
                    is_read ? "There is no such page.\n" : "Only GET and HEAD are served.\n");
    return respond(connection, is_read ? MHD_HTTP_NOT_FOUND : MHD_HTTP_METHOD_NOT_ALLOWED,
                   "text/plain", &body);
}

struct iop_http_server *iop_http_serve(const char *address, struct iop_http_handler handler,
                                       struct iop_error *err) {
    int fd = iop_http_check_address(address, err) ? -1 : listen_on(address, err);
    if (fd < 0)
        return NULL;
    struct iop_http_server *server = iop_alloc(sizeof *server);
    server->handler = handler;
    server->daemon = MHD_start_daemon(
        MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, &server->handler,
        MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    if (server->daemon)
        return server;
    /* The socket is left, since the library may have closed it. */
    iop_error_set(err, "cannot start a server on %s", address);
    free(server);
    return NULL;
}

void iop_http_server_stop(struct iop_http_server *server) {
    if (server)
        MHD_stop_daemon(server->daemon);
    free(server);
}
