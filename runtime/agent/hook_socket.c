/* A hook sends one input message and closes its side. The agent answers with one byte. */
#include "runtime/agent/hook_socket.h"

#include "runtime/system/disk.h"

#include <errno.h>
#include <sys/un.h>
#include <unistd.h>

enum { LARGEST_MESSAGE = 32 << 20 };
enum { STORED = '\n', NOT_STORED = '?' };

struct caller {
    uv_pipe_t pipe;
    struct iop_hook_socket *hook_socket;
    struct iop_buffer message;
    bool heard;
};

struct iop_hook_socket {
    uv_pipe_t listener;
    struct iop_names *names;
    struct iop_event_taker taker;
    IOP_VECTOR(struct caller *) callers;
};

/* Binds or connects a new socket. A path goes through the folder's descriptor, because that of a
 * socket may be only about 100 bytes long. */
static int attach(struct iop_hook_socket_address address, bool serving) {
    struct sockaddr_un name = { .sun_family = AF_UNIX };
    int folder = address.folder ? open(address.folder, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (address.folder && folder < 0)
        return -1;
    if (address.folder)
        snprintf(name.sun_path, sizeof name.sun_path, "/proc/self/fd/%d/notify.sock", folder);
    else
        snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "%.40s/%.60s", address.prefix,
                 address.node);
    if (serving && address.folder)
        unlink(name.sun_path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    const struct sockaddr *generic = (const struct sockaddr *)&name;
    int rc = fd < 0    ? -1
             : serving ? bind(fd, generic, sizeof name)
                       : connect(fd, generic, sizeof name);
    int cause = errno;
    if (folder >= 0)
        close(folder);
    if (rc != 0 && fd >= 0)
        close(fd);
    errno = cause;
    return rc == 0 ? fd : -1;
}

static int cannot(const char *verb, struct iop_hook_socket_address address, struct iop_error *err) {
    if (address.folder)
        return iop_fail(err, "cannot %s %s/notify.sock: %s", verb, address.folder, strerror(errno));
    return iop_fail(err, "cannot %s the socket for node %s and prefix %s: %s", verb, address.node,
                    address.prefix, strerror(errno));
}

static void free_caller(uv_handle_t *pipe) {
    struct caller *caller = pipe->data;
    iop_buffer_free(&caller->message);
    free(caller);
}

static void hang_up(struct caller *caller) {
    struct iop_hook_socket *hook_socket = caller->hook_socket;
    IOP_EACH (other, hook_socket->callers)
        if (*other == caller)
            *other = hook_socket->callers.item[--hook_socket->callers.count];
    uv_close((uv_handle_t *)&caller->pipe, free_caller);
}

static void answer(struct caller *caller, char word) {
    uv_try_write((uv_stream_t *)&caller->pipe, &(uv_buf_t){ .base = &word, .len = 1 }, 1);
    hang_up(caller);
}

static void make_room(uv_handle_t *pipe, size_t suggested, uv_buf_t *room) {
    enum { BLOCK = 4096 };
    (void)suggested;
    *room = uv_buf_init(iop_buffer_room(&((struct caller *)pipe->data)->message, BLOCK), BLOCK);
}

static void take_bytes(uv_stream_t *pipe, ssize_t size, const uv_buf_t *room) {
    struct caller *caller = pipe->data;
    struct iop_hook_socket *hook_socket = caller->hook_socket;
    (void)room;
    caller->message.size += size > 0 ? (size_t)size : 0;
    if (size >= 0 && caller->message.size <= LARGEST_MESSAGE)
        return;
    uv_read_stop(pipe);
    caller->heard = true; /* first, because the answer may come at once */
    enum iop_event_fate fate =
        caller->message.size == 0
            ? IOP_EVENT_REFUSED
            : iop_hook_decode(&caller->message, hook_socket->names, hook_socket->taker);
    if (fate == IOP_EVENT_WAITS)
        answer(caller, NOT_STORED);
    else if (fate == IOP_EVENT_REFUSED)
        hang_up(caller);
}

/* Anyone can connect to an abstract socket, but only root and the agent's user speak for jobs. */
static bool is_trusted(const uv_pipe_t *pipe) {
    struct ucred peer;
    uv_os_fd_t fd = -1;
    return uv_fileno((const uv_handle_t *)pipe, &fd) == 0 &&
           getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) == 0 &&
           (peer.uid == 0 || peer.uid == geteuid());
}

static void take_call(uv_stream_t *listener, int status) {
    struct iop_hook_socket *hook_socket = listener->data;
    if (status != 0)
        return;
    struct caller *caller = iop_alloc(sizeof *caller);
    uv_stream_t *pipe = (uv_stream_t *)&caller->pipe;
    uv_pipe_init(listener->loop, &caller->pipe, 0);
    caller->pipe.data = caller;
    caller->hook_socket = hook_socket;
    *IOP_PUSH(hook_socket->callers) = caller;
    if (uv_accept(listener, pipe) != 0 || !is_trusted(&caller->pipe) ||
        uv_read_start(pipe, make_room, take_bytes) != 0)
        hang_up(caller);
}

struct iop_hook_socket *iop_hook_socket_open(uv_loop_t *loop,
                                             struct iop_hook_socket_address address,
                                             struct iop_names *names, struct iop_event_taker taker,
                                             struct iop_error *err) {
    if (address.folder && iop_make_folder(address.folder, err) != 0)
        return NULL;
    int fd = attach(address, true);
    if (fd < 0) {
        cannot("listen on", address, err);
        return NULL;
    }
    struct iop_hook_socket *hook_socket = iop_alloc(sizeof *hook_socket);
    hook_socket->names = names;
    hook_socket->taker = taker;
    uv_pipe_init(loop, &hook_socket->listener, 0);
    hook_socket->listener.data = hook_socket;
    uv_pipe_open(&hook_socket->listener, fd);
    uv_listen((uv_stream_t *)&hook_socket->listener, SOMAXCONN, take_call);
    return hook_socket;
}

void iop_hook_socket_receive(struct iop_hook_socket *hook_socket, bool are_stored) {
    for (size_t i = hook_socket ? hook_socket->callers.count : 0; i-- > 0;) {
        struct caller *caller = hook_socket->callers.item[i];
        if (caller->heard)
            answer(caller, are_stored ? STORED : NOT_STORED);
    }
}

static void free_hook_socket(uv_handle_t *listener) {
    struct iop_hook_socket *hook_socket = listener->data;
    free(hook_socket->callers.item);
    free(hook_socket);
}

void iop_hook_socket_close(struct iop_hook_socket *hook_socket) {
    if (!hook_socket)
        return;
    iop_hook_socket_receive(hook_socket, false);
    while (hook_socket->callers.count > 0)
        hang_up(hook_socket->callers.item[0]);
    uv_close((uv_handle_t *)&hook_socket->listener, free_hook_socket);
}

int iop_hook_socket_ping(struct iop_hook_socket_address address, struct iop_error *err) {
    int fd = attach(address, false), cause = fd < 0 ? errno : 0;
    if (fd < 0)
        cannot("reach an agent at", address, err);
    else
        close(fd);
    return cause;
}

int iop_hook_socket_listener(struct iop_hook_socket_address address, struct ucred *listener) {
    int fd = attach(address, false);
    if (fd < 0)
        return -1;
    int rc = getsockopt(fd, SOL_SOCKET, SO_PEERCRED, listener, &(socklen_t){ sizeof *listener });
    close(fd);
    return rc;
}

static int converse(int fd, const struct iop_buffer *message, iop_time patience,
                    struct iop_error *err) {
    struct timeval timeout = { patience / IOP_SECOND, patience % IOP_SECOND };
    char word = 0;
    fcntl(fd, F_SETFL, 0);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    bool sent = send(fd, message->data, message->size, MSG_NOSIGNAL) == (ssize_t)message->size &&
                shutdown(fd, SHUT_WR) == 0;
    ssize_t got = sent ? recv(fd, &word, 1, 0) : 0;
    /* An agent that is slow to answer still gets the message. */
    if (got > 0 || (got < 0 && errno == EAGAIN))
        return word == STORED ? 0 : IOP_HOOK_SOCKET_UNCONFIRMED;
    return iop_fail(err, "the agent did not take the event; hooks must run as root or as its user");
}

int iop_hook_socket_send(struct iop_hook_socket_address address, struct iop_hook_event event,
                         iop_time patience, struct iop_error *err) {
    int fd = attach(address, false);
    if (fd < 0)
        return cannot("reach an agent at", address, err);
    struct iop_buffer message = { 0 };
    iop_hook_encode(event, &message);
    int rc = converse(fd, &message, patience, err);
    close(fd);
    iop_buffer_free(&message);
    return rc;
}
