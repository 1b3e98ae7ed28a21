#include "runtime/live/fetch.h"

#include "runtime/util/disk.h"

#include <errno.h>
#include <unistd.h>

enum { MOST_OUTPUT = 64 << 20, MOST_ARGUMENTS = 16 };

struct iop_fetch {
    struct iop_live_source source;
    iop_fetch_done done; /* NULL once abandoned */
    void *context;
    struct iop_buffer text, complaint;
    struct iop_error failure;
    pthread_mutex_t lock; /* between a file's thread and the loop, for `done` and `holders` */
    int holders;          /* open handles, and the thread */
    int awaited;          /* events until it is complete */
    uv_async_t file_read;
    uv_process_t process;
    uv_pipe_t output[2];
    bool is_running;
};

static void let_go(struct iop_fetch *fetch) {
    pthread_mutex_lock(&fetch->lock);
    bool is_last = --fetch->holders == 0;
    pthread_mutex_unlock(&fetch->lock);
    if (!is_last)
        return;
    iop_buffer_free(&fetch->text);
    iop_buffer_free(&fetch->complaint);
    pthread_mutex_destroy(&fetch->lock);
    free(fetch);
}

static void closed(uv_handle_t *handle) {
    let_go(handle->data);
}

static void close_handles(struct iop_fetch *fetch) {
    void *handles[] = { &fetch->file_read, &fetch->process, &fetch->output[0], &fetch->output[1] };
    for (size_t i = 0; i < IOP_COUNT_OF(handles); i++)
        if (((uv_handle_t *)handles[i])->data)
            uv_close(handles[i], closed);
}

static void hold(struct iop_fetch *fetch, void *handle) {
    ((uv_handle_t *)handle)->data = fetch;
    fetch->holders++;
}

static void note_event(struct iop_fetch *fetch) {
    if (--fetch->awaited > 0)
        return;
    char *complaint = iop_buffer_text(&fetch->complaint);
    struct iop_error failure;
    complaint[strcspn(complaint, "\n")] = '\0';
    iop_error_set(&failure, "%s: %s%s%.200s", fetch->source.path, fetch->failure.text,
                  *complaint ? ": " : "", complaint);
    close_handles(fetch);
    fetch->done(fetch->context, &fetch->text, *fetch->failure.text ? failure.text : NULL);
}

/* A thread of its own, because one stuck in libuv's pool would block others, and the exit. */
static void *read_file(void *context) {
    struct iop_fetch *fetch = context;
    if (iop_read_file(fetch->source.path, &fetch->text) != 0)
        iop_error_set(&fetch->failure, "%s", strerror(errno));
    pthread_mutex_lock(&fetch->lock);
    if (fetch->done)
        uv_async_send(&fetch->file_read);
    pthread_mutex_unlock(&fetch->lock);
    let_go(fetch);
    return NULL;
}

static void file_was_read(uv_async_t *async) {
    note_event(async->data);
}

static void fail_soon(struct iop_fetch *fetch, const char *cause) {
    iop_error_set(&fetch->failure, "%s", cause);
    uv_async_send(&fetch->file_read);
}

static void start_thread(struct iop_fetch *fetch) {
    pthread_t thread;
    fetch->holders++;
    int code = pthread_create(&thread, NULL, read_file, fetch);
    if (code == 0) {
        pthread_detach(thread);
    } else {
        fetch->holders--;
        fail_soon(fetch, strerror(code));
    }
}

static struct iop_buffer *buffer_of(uv_handle_t *pipe) {
    struct iop_fetch *fetch = pipe->data;
    return pipe == (uv_handle_t *)&fetch->output[0] ? &fetch->text : &fetch->complaint;
}

static void make_room(uv_handle_t *pipe, size_t suggested, uv_buf_t *room) {
    enum { BLOCK = 8192 };
    (void)suggested;
    *room = uv_buf_init(iop_buffer_room(buffer_of(pipe), BLOCK), BLOCK);
}

static void take_output(uv_stream_t *pipe, ssize_t size, const uv_buf_t *room) {
    struct iop_fetch *fetch = pipe->data;
    struct iop_buffer *buffer = buffer_of((uv_handle_t *)pipe);
    (void)room;
    buffer->size += size > 0 ? (size_t)size : 0;
    if (buffer->size > MOST_OUTPUT) {
        iop_error_set(&fetch->failure, "it printed more than %d MiB", MOST_OUTPUT >> 20);
        iop_fetch_interrupt(fetch);
    }
    if (size < 0 || buffer->size > MOST_OUTPUT) {
        uv_read_stop(pipe);
        note_event(fetch);
    }
}

static void exited(uv_process_t *process, int64_t status, int signal) {
    struct iop_fetch *fetch = process->data;
    if ((signal || status) && !*fetch->failure.text)
        iop_error_set(&fetch->failure, signal ? "ended by signal %d" : "exit status %d",
                      signal ? signal : (int)status);
    note_event(fetch);
}

/* The request is far smaller than a pipe, so it can be written before the program starts. */
static int pipe_with(const char *request) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    bool written = !request || write(ends[1], request, strlen(request)) > 0;
    close(ends[1]);
    if (!written)
        close(ends[0]);
    return written ? ends[0] : -1;
}

static void start_program(uv_loop_t *loop, struct iop_fetch *fetch) {
    char *argv[MOST_ARGUMENTS + 2] = { fetch->source.path };
    for (size_t i = 0; i < MOST_ARGUMENTS && fetch->source.arguments[i]; i++)
        argv[i + 1] = (char *)fetch->source.arguments[i];
    uv_stdio_container_t stdio[3] = { { UV_INHERIT_FD,
                                        .data.fd = pipe_with(fetch->source.request) } };
    for (size_t i = 0; i < 2; i++) {
        uv_pipe_init(loop, &fetch->output[i], 0);
        hold(fetch, &fetch->output[i]);
        stdio[i + 1] = (uv_stdio_container_t){ UV_CREATE_PIPE | UV_WRITABLE_PIPE,
                                               .data.stream = (uv_stream_t *)&fetch->output[i] };
    }
    /* Detached, it leads a process group, so that its own children can be killed with it. */
    int code = uv_spawn(loop, &fetch->process,
                        &(uv_process_options_t){ .exit_cb = exited,
                                                 .file = argv[0],
                                                 .args = argv,
                                                 .flags = UV_PROCESS_DETACHED,
                                                 .stdio_count = 3,
                                                 .stdio = stdio });
    hold(fetch, &fetch->process);
    if (stdio[0].data.fd >= 0)
        close(stdio[0].data.fd);
    if (code != 0) {
        fail_soon(fetch, uv_strerror(code));
        return;
    }
    fetch->is_running = true;
    fetch->awaited = 3;
    for (size_t i = 0; i < 2; i++)
        uv_read_start((uv_stream_t *)&fetch->output[i], make_room, take_output);
}

struct iop_fetch *iop_fetch_start(uv_loop_t *loop, const struct iop_live_source *source,
                                  iop_fetch_done done, void *context) {
    struct iop_fetch *fetch = iop_alloc(sizeof *fetch);
    fetch->source = *source;
    fetch->done = done;
    fetch->context = context;
    fetch->awaited = 1;
    pthread_mutex_init(&fetch->lock, NULL);
    uv_async_init(loop, &fetch->file_read, file_was_read);
    hold(fetch, &fetch->file_read);
    if (source->arguments)
        start_program(loop, fetch);
    else
        start_thread(fetch);
    return fetch;
}

void iop_fetch_interrupt(struct iop_fetch *fetch) {
    if (fetch->is_running)
        uv_kill(-fetch->process.pid, SIGKILL);
}

void iop_fetch_abandon(struct iop_fetch *fetch) {
    iop_fetch_interrupt(fetch);
    pthread_mutex_lock(&fetch->lock);
    fetch->done = NULL;
    pthread_mutex_unlock(&fetch->lock);
    close_handles(fetch);
}
