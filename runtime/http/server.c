#include "runtime/http/server.h"

#include "runtime/base/scan.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

/* Past the first number, each new connection ends an old one. The rest is room for those that are
 * still closing, or whose pages are being made. */
enum { USUAL_CONNECTIONS = 256, MOST_CONNECTIONS = 480, IDLE_SECONDS = 30 };

/* A client is awaited while it sends its request, and while it takes the answer. */
enum server_stage { AWAITED, BEING_ANSWERED, EVICTED };

struct client {
    int fd;
    enum server_stage stage;
};

struct iop_http_server {
    struct MHD_Daemon *daemon;
    struct iop_http_handler handler;
    pthread_mutex_t lock;                /* for the clients */
    IOP_VECTOR(struct client *) clients; /* in the order in which they entered their stage */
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

/* Returns what getaddrinfo does. */
static int resolve(const char *address, struct addrinfo **places) {
    const char *colon = strrchr(address, ':');
    int brackets = *address == '[';
    char *host = iop_format("%.*s", (int)(colon - address) - 2 * brackets, address + brackets);
    int code =
        getaddrinfo(host, colon + 1, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, places);
    free(host);
    return code;
}

static bool is_loopback(const struct addrinfo *place) {
    const struct sockaddr_in *four = (const void *)place->ai_addr;
    const struct sockaddr_in6 *six = (const void *)place->ai_addr;
    return place->ai_family == AF_INET
               ? ntohl(four->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
               : place->ai_family == AF_INET6 && IN6_IS_ADDR_LOOPBACK(&six->sin6_addr);
}

bool iop_http_is_loopback(const char *address) {
    struct addrinfo *places = NULL;
    bool all = resolve(address, &places) == 0;
    for (const struct addrinfo *place = places; place; place = place->ai_next)
        all &= is_loopback(place);
    if (places)
        freeaddrinfo(places);
    return all;
}

/* The library could do this, but would not say why it failed. */
static int listen_on(const char *address, struct iop_error *err) {
    struct addrinfo *places = NULL;
    int fd = -1, code = resolve(address, &places);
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
    return fd;
}

/* A client that sends a byte now and then never times out, and a limit for each address is no use
 * on loopback or behind a proxy. A real request arrives at once, so the client that has been
 * awaited longest must go. */
static void make_room(struct iop_http_server *server) {
    struct client *victim = NULL;
    size_t open = 0;
    IOP_EACH (client, server->clients) {
        open += (*client)->stage != EVICTED;
        if (!victim && (*client)->stage == AWAITED)
            victim = *client;
    }
    if (open < USUAL_CONNECTIONS || !victim)
        return;
    victim->stage = EVICTED;
    shutdown(victim->fd, SHUT_RDWR);
}

static void unlist(struct iop_http_server *server, const struct client *client) {
    size_t count = 0;
    IOP_EACH (other, server->clients)
        if (*other != client)
            server->clients.item[count++] = *other;
    server->clients.count = count;
}

/* The library tells of an end before it closes the socket, so no listed descriptor is stale. */
static void track_client(void *context, struct MHD_Connection *connection, void **own,
                         enum MHD_ConnectionNotificationCode event) {
    struct iop_http_server *server = context;
    pthread_mutex_lock(&server->lock);
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        struct client *client = *own = iop_alloc(sizeof *client);
        client->fd =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        make_room(server);
        *IOP_PUSH(server->clients) = client;
    } else {
        unlist(server, *own);
        free(*own);
    }
    pthread_mutex_unlock(&server->lock);
}

static void enter_stage(struct iop_http_server *server, struct MHD_Connection *connection,
                        enum server_stage stage) {
    struct client *client =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    pthread_mutex_lock(&server->lock);
    if (client->stage != EVICTED)
        client->stage = stage;
    unlist(server, client);
    *IOP_PUSH(server->clients) = client;
    pthread_mutex_unlock(&server->lock);
}

void iop_http_add_header(struct iop_http_response *response, const char *name, const char *format,
                         ...) {
    char *value = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&value, format, arguments);
    va_end(arguments);
    if (length < 0)
        iop_out_of_memory();
    *IOP_PUSH(response->headers) = (struct iop_http_header){ name, value };
}

static enum MHD_Result respond(struct MHD_Connection *connection, struct iop_http_response *ours) {
    struct MHD_Response *response =
        MHD_create_response_from_buffer(ours->body.size, ours->body.data, MHD_RESPMEM_MUST_FREE);
    if (!response)
        iop_out_of_memory();
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, ours->type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    IOP_EACH (header, ours->headers) {
        MHD_add_response_header(response, header->name, header->value);
        free(header->value);
    }
    free(ours->headers.item);
    enum MHD_Result result = MHD_queue_response(connection, ours->status, response);
    MHD_destroy_response(response);
    return result;
}

static void refuse(struct iop_http_response *response, unsigned status, const char *why) {
    response->status = status;
    response->type = "text/plain";
    iop_buffer_puts(&response->body, why);
}

/* Stops at a NUL byte, which would cut a text short. */
static enum MHD_Result take_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                      size_t name_size, const char *value, size_t value_size) {
    struct iop_http_request *request = context;
    (void)kind;
    value = value ? value : "";
    if (strlen(name) != name_size || strlen(value) != value_size) {
        request->path = NULL;
        return MHD_NO;
    }
    *IOP_PUSH(request->parameters) = (struct iop_http_parameter){ name, value };
    return MHD_YES;
}

struct header_search {
    const char *name, *value;
    size_t count;
};

static enum MHD_Result match_header(void *context, enum MHD_ValueKind kind, const char *name,
                                    const char *value) {
    struct header_search *search = context;
    (void)kind;
    if (strcasecmp(name, search->name) == 0) {
        search->value = value ? value : "";
        search->count++;
    }
    return MHD_YES;
}

size_t iop_http_find_header(const struct iop_http_request *request, const char *name,
                            const char **value) {
    struct header_search search = { .name = name };
    MHD_get_connection_values(request->connection, MHD_HEADER_KIND, match_header, &search);
    *value = search.value;
    return search.count;
}

/* Its parameters are the library's. */
static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **state) { /* NOLINT */
    struct iop_http_server *server = context;
    struct iop_http_response response = { 0 };
    struct iop_http_request request = {
        .path = path,
        .connection = connection,
        .host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host"),
        .authorization = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Authorization"),
        .cookie = MHD_lookup_connection_value(connection, MHD_COOKIE_KIND, IOP_HTTP_COOKIE),
    };
    (void)version, (void)upload, (void)upload_size, (void)state;
    enter_stage(server, connection, BEING_ANSWERED);
    MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, take_parameter, &request);
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        refuse(&response, MHD_HTTP_METHOD_NOT_ALLOWED, "Only GET and HEAD are served.\n");
    else if (!request.path)
        refuse(&response, MHD_HTTP_BAD_REQUEST, "A parameter has a NUL byte in it.\n");
    else
        server->handler.get(server->handler.context, &request, &response);
    if (!response.status)
        refuse(&response, MHD_HTTP_NOT_FOUND, "There is no such page.\n");
    free(request.parameters.item);
    enter_stage(server, connection, AWAITED);
    return respond(connection, &response);
}

struct iop_http_server *iop_http_serve(const char *address, struct iop_http_handler handler,
                                       struct iop_error *err) {
    int fd = iop_http_check_address(address, err) ? -1 : listen_on(address, err);
    if (fd < 0)
        return NULL;
    struct iop_http_server *server = iop_alloc(sizeof *server);
    server->handler = handler;
    pthread_mutex_init(&server->lock, NULL);
    unsigned threads = handler.concurrent ? MHD_USE_THREAD_PER_CONNECTION : 0;
    server->daemon = MHD_start_daemon(
        MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC | threads, 0, NULL, NULL, answer, server,
        MHD_OPTION_NOTIFY_CONNECTION, track_client, server, MHD_OPTION_LISTEN_SOCKET, fd,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    if (server->daemon)
        return server;
    /* The socket is left, since the library may have closed it. */
    iop_error_set(err, "cannot start a server on %s", address);
    free(server);
    return NULL;
}

void iop_http_server_stop(struct iop_http_server *server) {
    if (!server)
        return;
    MHD_stop_daemon(server->daemon);
    pthread_mutex_destroy(&server->lock);
    free(server->clients.item);
    free(server);
}
