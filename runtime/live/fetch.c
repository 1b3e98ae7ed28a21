#include "runtime/live/fetch.h"

#include "runtime/files/lines.h"
#include "runtime/live/child.h"
#include "runtime/live/finder.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BLOCK = 32 << 10, HAUL = 256 << 10 };

struct iop_fetch {
    struct iop_plan plan;
    iop_haul_taker take;
    void *context;
    struct iop_haul haul; /* the loop's while `is_offered`, and otherwise the thread's */
    uv_async_t offer;
    pthread_mutex_t lock; /* for all below */
    pthread_cond_t resumed;
    bool is_offered, is_interrupted, is_abandoned;
    int holders; /* the thread and the loop */
    pid_t child;
    const char *whereabouts;
};

static void empty_haul(struct iop_haul *haul) {
    IOP_EACH (piece, haul->pieces)
        free((char *)piece->path);
    haul->pieces.count = haul->text.size = 0;
}

static void let_go(struct iop_fetch *fetch) {
    pthread_mutex_lock(&fetch->lock);
    bool is_last = --fetch->holders == 0;
    pthread_mutex_unlock(&fetch->lock);
    if (!is_last)
        return;
    empty_haul(&fetch->haul);
    free(fetch->haul.pieces.item);
    iop_buffer_free(&fetch->haul.text);
    iop_plan_free(&fetch->plan);
    free((char *)fetch->whereabouts);
    pthread_cond_destroy(&fetch->resumed);
    pthread_mutex_destroy(&fetch->lock);
    free(fetch);
}

/* Returns whether to go on, once the loop is done with the haul. */
static bool offer_haul(struct iop_fetch *fetch, bool is_last) {
    pthread_mutex_lock(&fetch->lock);
    fetch->haul.is_last = is_last;
    fetch->is_offered = !fetch->is_abandoned && (is_last || !fetch->is_interrupted);
    if (fetch->is_offered)
        uv_async_send(&fetch->offer);
    while (fetch->is_offered && !is_last)
        pthread_cond_wait(&fetch->resumed, &fetch->lock);
    bool goes_on = !fetch->is_interrupted;
    pthread_mutex_unlock(&fetch->lock);
    return goes_on;
}

/* Returns whether to go on. */
static bool go_to(struct iop_fetch *fetch, const char *path, pid_t child) {
    pthread_mutex_lock(&fetch->lock);
    iop_update_text(&fetch->whereabouts, path);
    fetch->child = child;
    bool goes_on = !fetch->is_interrupted;
    if (child && !goes_on)
        kill(-child, SIGKILL);
    pthread_mutex_unlock(&fetch->lock);
    return goes_on;
}

static struct iop_piece *open_piece(const struct iop_haul *haul) {
    return &haul->pieces.item[haul->pieces.count - 1];
}

static void drop_open_piece(struct iop_haul *haul) {
    haul->text.size = open_piece(haul)->offset;
    free((char *)open_piece(haul)->path);
    haul->pieces.count--;
}

/* Hands over all whole lines, and keeps the rest for the next haul. */
static int make_room(struct iop_fetch *fetch, struct iop_error *err) {
    struct iop_haul *haul = &fetch->haul;
    struct iop_piece *piece = open_piece(haul);
    const char *start = haul->text.data + piece->offset, *end = start + piece->size;
    const char *newline = memrchr(start, '\n', piece->size);
    if (!newline && piece->size > IOP_LINE_LIMIT)
        return iop_fail(err, "a line is longer than %d MiB", IOP_LINE_LIMIT >> 20);
    if (!newline)
        return 0;
    size_t rest = (size_t)(end - newline - 1);
    piece->size -= rest;
    bool goes_on = offer_haul(fetch, false);
    empty_haul(haul);
    memmove(haul->text.data, newline + 1, rest);
    haul->text.size = IOP_PUSH(haul->pieces)->size = rest;
    return goes_on ? 0 : iop_fail(err, "it was interrupted");
}

/* From the child if there is one, and else from `fd`. Returns how much, or -1. */
static int64_t pour(struct iop_fetch *fetch, struct iop_piece first, struct iop_child *child,
                    int fd, struct iop_error *err) {
    struct iop_haul *haul = &fetch->haul;
    first.offset = haul->text.size;
    *IOP_PUSH(haul->pieces) = first;
    for (int64_t total = 0;;) {
        char *room = iop_buffer_room(&haul->text, BLOCK);
        ssize_t size = child ? iop_child_read(child, room, BLOCK) : read(fd, room, BLOCK);
        if (size < 0 && errno == EINTR)
            continue;
        if (size < 0)
            return iop_fail(err, "%s", strerror(errno));
        if (size == 0) {
            iop_buffer_putc(&haul->text, '\0');
            return total;
        }
        total += size;
        haul->text.size += (size_t)size;
        open_piece(haul)->size += (size_t)size;
        if (haul->text.size >= HAUL && make_room(fetch, err) != 0)
            return -1;
    }
}

/* For a file of which nothing was handed over. */
static int skip_file(struct iop_fetch *fetch, const struct iop_error *err) {
    if (!fetch->plan.skips_unreadable)
        return -1;
    if (!*fetch->haul.skipped.text)
        fetch->haul.skipped = *err;
    return 0;
}

static int read_file(struct iop_fetch *fetch, const char *path, enum iop_absence absence,
                     struct iop_error *err) {
    struct stat status;
    if (!go_to(fetch, path, 0))
        return iop_fail(err, "it was interrupted");
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && absence != IOP_MUST_EXIST && (errno == ENOENT || errno == ENODEV))
        return 0; /* targets and jobs can go at any moment */
    if (fd < 0) {
        iop_error_set(err, "%s: %s", path, strerror(errno));
        return skip_file(fetch, err);
    }
    struct iop_piece piece = { iop_strdup(path), .inode = fstat(fd, &status) ? 0 : status.st_ino };
    int64_t size = pour(fetch, piece, NULL, fd, err);
    close(fd);
    if (size == 0 && absence == IOP_MUST_EXIST)
        size = iop_fail(err, "it gave nothing");
    if (size >= 0)
        return 0;
    bool is_untouched = open_piece(&fetch->haul)->path;
    drop_open_piece(&fetch->haul);
    iop_error_prefix(err, "%s", path);
    return is_untouched ? skip_file(fetch, err) : -1;
}

static int read_files(struct iop_fetch *fetch, const struct iop_plan_step *step,
                      struct iop_error *err) {
    glob_t found;
    go_to(fetch, step->pattern, 0);
    int rc = iop_find_files(step, &found, err);
    for (size_t i = 0; rc == 0 && i < found.gl_pathc; i++)
        rc = read_file(fetch, found.gl_pathv[i], step->absence, err);
    globfree(&found);
    return rc;
}

static int run_program(struct iop_fetch *fetch, const struct iop_plan_step *step,
                       struct iop_error *err) {
    const char *program = step->arguments[0];
    struct iop_child child;
    struct iop_error end;
    if (!go_to(fetch, program, 0))
        return iop_fail(err, "it was interrupted");
    if (iop_child_start(&child, step) != 0)
        return iop_fail(err, "%s: %s", program, strerror(errno));
    go_to(fetch, program, child.pid);
    int64_t size =
        pour(fetch, (struct iop_piece){ .path = iop_strdup(step->label) }, &child, -1, err);
    if (size < 0)
        kill(-child.pid, SIGKILL);
    if (iop_child_wait(&child, &end) != 0 && size >= 0)
        size = iop_fail(err, "%s", end.text);
    go_to(fetch, program, 0);
    iop_child_reap(&child);
    if (size == 0 && step->request)
        size = iop_fail(err, "it gave nothing");
    if (size >= 0)
        return 0;
    drop_open_piece(&fetch->haul);
    return iop_fail_at(err, "%s", program);
}

static void take_steps(struct iop_fetch *fetch) {
    struct iop_error err;
    IOP_EACH (step, fetch->plan.steps) {
        if ((step->pattern ? read_files : run_program)(fetch, step, &err) != 0) {
            fetch->haul.failure = err;
            break;
        }
    }
    offer_haul(fetch, true);
    let_go(fetch);
}

/* Threads of our own, because one stuck in libuv's pool would block others, and the exit. One that
 * is done waits for the next read, since making a thread costs more than most reads do. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t called;
    size_t idle;
    IOP_VECTOR(struct iop_fetch *) waiting; /* each has a thread that was idle */
} crew = { PTHREAD_MUTEX_INITIALIZER, .called = PTHREAD_COND_INITIALIZER };

static _Noreturn void *work(void *fetch) {
    for (;;) {
        take_steps(fetch);
        pthread_mutex_lock(&crew.lock);
        crew.idle++;
        while (crew.waiting.count == 0)
            pthread_cond_wait(&crew.called, &crew.lock);
        fetch = crew.waiting.item[--crew.waiting.count];
        pthread_mutex_unlock(&crew.lock);
    }
}

/* Returns 0, or an error number. */
static int give_to_thread(struct iop_fetch *fetch) {
    pthread_t thread;
    pthread_mutex_lock(&crew.lock);
    bool has_idle = crew.idle > 0;
    if (has_idle) {
        crew.idle--;
        *IOP_PUSH(crew.waiting) = fetch;
    }
    pthread_mutex_unlock(&crew.lock);
    if (has_idle)
        return pthread_cond_signal(&crew.called);
    int code = pthread_create(&thread, NULL, work, fetch);
    return code ? code : pthread_detach(thread);
}

static void closed(uv_handle_t *handle) {
    let_go(handle->data);
}

static void take_offer(uv_async_t *offer) {
    struct iop_fetch *fetch = offer->data;
    pthread_mutex_lock(&fetch->lock);
    bool is_offered = fetch->is_offered;
    pthread_mutex_unlock(&fetch->lock);
    if (!is_offered)
        return;
    if (fetch->haul.is_last)
        uv_close((uv_handle_t *)offer, closed);
    fetch->take(fetch->context, &fetch->haul);
}

struct iop_fetch *iop_fetch_start(uv_loop_t *loop, struct iop_plan *plan, iop_haul_taker take,
                                  void *context) {
    struct iop_fetch *fetch = iop_alloc(sizeof *fetch);
    fetch->plan = *plan;
    fetch->take = take;
    fetch->context = context;
    fetch->holders = 2;
    *plan = (struct iop_plan){ 0 };
    pthread_mutex_init(&fetch->lock, NULL);
    pthread_cond_init(&fetch->resumed, NULL);
    uv_async_init(loop, &fetch->offer, take_offer);
    fetch->offer.data = fetch;
    int code = give_to_thread(fetch);
    if (code != 0) {
        iop_error_set(&fetch->haul.failure, "no thread for the read: %s", strerror(code));
        fetch->holders--;
        offer_haul(fetch, true);
    }
    return fetch;
}

void iop_fetch_resume(struct iop_fetch *fetch) {
    pthread_mutex_lock(&fetch->lock);
    fetch->is_offered = false;
    pthread_cond_signal(&fetch->resumed);
    pthread_mutex_unlock(&fetch->lock);
}

char *iop_fetch_whereabouts(struct iop_fetch *fetch) {
    pthread_mutex_lock(&fetch->lock);
    char *path = iop_strdup(fetch->whereabouts ? fetch->whereabouts : "the read");
    pthread_mutex_unlock(&fetch->lock);
    return path;
}

void iop_fetch_interrupt(struct iop_fetch *fetch) {
    pthread_mutex_lock(&fetch->lock);
    fetch->is_interrupted = true;
    if (fetch->child)
        kill(-fetch->child, SIGKILL);
    pthread_mutex_unlock(&fetch->lock);
}

void iop_fetch_abandon(struct iop_fetch *fetch) {
    iop_fetch_interrupt(fetch);
    pthread_mutex_lock(&fetch->lock);
    fetch->is_abandoned = true;
    pthread_mutex_unlock(&fetch->lock);
    iop_fetch_resume(fetch);
    uv_close((uv_handle_t *)&fetch->offer, closed);
}
