#include "runtime/agent/read_job.h"

#include "runtime/plugin/read_plan.h"
#include "runtime/system/line_reader.h"
#include "runtime/system/subprocess.h"
#include "schemas/formats/buffer.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

/* The callbacks of glob take no context. */
static _Thread_local const struct iop_plan_step *step_at_hand;
static _Thread_local struct iop_error *trouble;
static _Thread_local size_t folders_opened;

static int note_folder(const char *path, int code) {
    if (code == ENOENT || code == ENOTDIR)
        return 0;
    iop_error_set(trouble, "%s: %s", path, strerror(code));
    return 1;
}

static void *open_folder(const char *path) {
    folders_opened++;
    return opendir(path);
}

static struct dirent *read_folder(void *folder) {
    struct dirent *entry = readdir(folder);
    while (entry && folders_opened == 1 && step_at_hand->ignores(entry->d_name))
        entry = readdir(folder);
    return entry;
}

static void close_folder(void *folder) {
    closedir(folder);
}

/* Call globfree afterwards, even if it fails. */
static int find_files(const struct iop_plan_step *step, glob_t *found, struct iop_error *err) {
    *found = (glob_t){ .gl_opendir = open_folder,
                       .gl_readdir = read_folder,
                       .gl_closedir = close_folder,
                       .gl_lstat = lstat,
                       .gl_stat = stat };
    step_at_hand = step;
    trouble = err;
    folders_opened = 0;
    int outcome = glob(step->pattern, GLOB_BRACE | (step->ignores ? GLOB_ALTDIRFUNC : 0),
                       step->absence == IOP_MAY_BE_HIDDEN ? NULL : note_folder, found);
    if (outcome == GLOB_NOSPACE)
        iop_out_of_memory();
    if (outcome == GLOB_NOMATCH && step->absence == IOP_MUST_EXIST)
        return iop_fail(err, "%s: %s", step->pattern, strerror(ENOENT));
    return outcome == GLOB_ABORTED ? -1 : 0;
}

enum { BLOCK = 32 << 10, CHUNK = 256 << 10 };

struct iop_read_job {
    struct iop_plan plan;
    iop_chunk_taker take;
    void *context;
    struct iop_chunk chunk; /* the loop's while `is_offered`, and otherwise the thread's */
    uv_async_t offer;
    pthread_mutex_t lock; /* for all below */
    pthread_cond_t resumed;
    bool is_offered, is_interrupted, is_abandoned;
    int holders; /* the thread and the loop */
    pid_t child;
    const char *whereabouts;
};

static void empty_chunk(struct iop_chunk *chunk) {
    IOP_EACH (piece, chunk->pieces)
        free((char *)piece->path);
    chunk->pieces.count = chunk->text.size = 0;
}

static void let_go(struct iop_read_job *job) {
    pthread_mutex_lock(&job->lock);
    bool is_last = --job->holders == 0;
    pthread_mutex_unlock(&job->lock);
    if (!is_last)
        return;
    empty_chunk(&job->chunk);
    free(job->chunk.pieces.item);
    iop_buffer_free(&job->chunk.text);
    iop_plan_free(&job->plan);
    free((char *)job->whereabouts);
    pthread_cond_destroy(&job->resumed);
    pthread_mutex_destroy(&job->lock);
    free(job);
}

/* Returns whether to go on, once the loop is done with the chunk. */
static bool offer_chunk(struct iop_read_job *job, bool is_last) {
    pthread_mutex_lock(&job->lock);
    job->chunk.is_last = is_last;
    job->is_offered = !job->is_abandoned && (is_last || !job->is_interrupted);
    if (job->is_offered)
        uv_async_send(&job->offer);
    while (job->is_offered && !is_last)
        pthread_cond_wait(&job->resumed, &job->lock);
    bool goes_on = !job->is_interrupted;
    pthread_mutex_unlock(&job->lock);
    return goes_on;
}

/* Returns whether to go on. */
static bool go_to(struct iop_read_job *job, const char *path, pid_t child) {
    pthread_mutex_lock(&job->lock);
    iop_update_text(&job->whereabouts, path);
    job->child = child;
    bool goes_on = !job->is_interrupted;
    if (child && !goes_on)
        kill(-child, SIGKILL);
    pthread_mutex_unlock(&job->lock);
    return goes_on;
}

static struct iop_chunk_part *open_piece(const struct iop_chunk *chunk) {
    return &chunk->pieces.item[chunk->pieces.count - 1];
}

static void drop_open_piece(struct iop_chunk *chunk) {
    chunk->text.size = open_piece(chunk)->offset;
    free((char *)open_piece(chunk)->path);
    chunk->pieces.count--;
}

/* Hands over all whole lines, and keeps the rest for the next chunk. */
static int make_room(struct iop_read_job *job, struct iop_error *err) {
    struct iop_chunk *chunk = &job->chunk;
    struct iop_chunk_part *piece = open_piece(chunk);
    const char *start = chunk->text.data + piece->offset, *end = start + piece->size;
    const char *newline = memrchr(start, '\n', piece->size);
    if (!newline && piece->size > IOP_LINE_LIMIT)
        return iop_fail(err, "a line is longer than %d MiB", IOP_LINE_LIMIT >> 20);
    if (!newline)
        return 0;
    size_t rest = (size_t)(end - newline - 1);
    piece->size -= rest;
    bool goes_on = offer_chunk(job, false);
    empty_chunk(chunk);
    memmove(chunk->text.data, newline + 1, rest);
    chunk->text.size = IOP_PUSH(chunk->pieces)->size = rest;
    return goes_on ? 0 : iop_fail(err, "it was interrupted");
}

/* From the child if there is one, and else from `fd`. Returns how much, or -1. */
static int64_t pour(struct iop_read_job *job, struct iop_chunk_part first,
                    struct iop_subprocess *child, int fd, struct iop_error *err) {
    struct iop_chunk *chunk = &job->chunk;
    uint64_t limit = job->plan.size_limit;
    first.offset = chunk->text.size;
    *IOP_PUSH(chunk->pieces) = first;
    for (int64_t total = 0;;) {
        char *room = iop_buffer_room(&chunk->text, BLOCK);
        ssize_t size = child ? iop_subprocess_read(child, room, BLOCK) : read(fd, room, BLOCK);
        if (size < 0 && errno == EINTR)
            continue;
        if (size < 0)
            return iop_fail(err, "%s", strerror(errno));
        if (size == 0) {
            iop_buffer_putc(&chunk->text, '\0');
            return total;
        }
        total += size;
        chunk->text.size += (size_t)size;
        open_piece(chunk)->size += (size_t)size;
        if (limit && (uint64_t)total > limit)
            return iop_fail(err, "it gave more than the limit of %" PRIu64 " bytes", limit);
        if (!limit && chunk->text.size >= CHUNK && make_room(job, err) != 0)
            return -1;
    }
}

/* For a file of which nothing was handed over. */
static int skip_file(struct iop_read_job *job, const struct iop_error *err) {
    if (!job->plan.skips_unreadable)
        return -1;
    if (!*job->chunk.skipped.text)
        job->chunk.skipped = *err;
    return 0;
}

static int read_file(struct iop_read_job *job, const char *path, enum iop_absence absence,
                     struct iop_error *err) {
    struct stat status;
    if (!go_to(job, path, 0))
        return iop_fail(err, "it was interrupted");
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && absence != IOP_MUST_EXIST && (errno == ENOENT || errno == ENODEV))
        return 0; /* targets and jobs can go at any moment */
    if (fd < 0) {
        iop_error_set(err, "%s: %s", path, strerror(errno));
        return skip_file(job, err);
    }
    struct iop_chunk_part piece = { iop_strdup(path),
                                    .inode = fstat(fd, &status) ? 0 : status.st_ino };
    int64_t size = pour(job, piece, NULL, fd, err);
    close(fd);
    if (size == 0 && absence == IOP_MUST_EXIST)
        size = iop_fail(err, "it gave nothing");
    if (size >= 0)
        return 0;
    bool is_untouched = open_piece(&job->chunk)->path;
    drop_open_piece(&job->chunk);
    iop_error_prefix(err, "%s", path);
    return is_untouched ? skip_file(job, err) : -1;
}

static int read_files(struct iop_read_job *job, const struct iop_plan_step *step,
                      struct iop_error *err) {
    glob_t found;
    go_to(job, step->pattern, 0);
    int rc = find_files(step, &found, err);
    for (size_t i = 0; rc == 0 && i < found.gl_pathc; i++)
        rc = read_file(job, found.gl_pathv[i], step->absence, err);
    globfree(&found);
    return rc;
}

static int run_program(struct iop_read_job *job, const struct iop_plan_step *step,
                       struct iop_error *err) {
    const char *program = step->arguments[0];
    struct iop_subprocess child;
    struct iop_error end;
    if (!go_to(job, program, 0))
        return iop_fail(err, "it was interrupted");
    if (iop_subprocess_start(&child, step->arguments, step->environment, step->request) != 0)
        return iop_fail(err, "%s: %s", program, strerror(errno));
    go_to(job, program, child.pid);
    int64_t size =
        pour(job, (struct iop_chunk_part){ .path = iop_strdup(step->label) }, &child, -1, err);
    if (size < 0)
        kill(-child.pid, SIGKILL);
    if (iop_subprocess_wait(&child, &end) != 0 && size >= 0)
        size = iop_fail(err, "%s", end.text);
    go_to(job, program, 0);
    iop_subprocess_reap(&child);
    if (size == 0 && step->request)
        size = iop_fail(err, "it gave nothing");
    if (size >= 0)
        return 0;
    drop_open_piece(&job->chunk);
    return iop_fail_at(err, "%s", program);
}

static int take_step(struct iop_read_job *job, const struct iop_plan_step *step,
                     struct iop_error *err) {
    if (!step->function)
        return (step->pattern ? read_files : run_program)(job, step, err);
    return go_to(job, step->label, 0) ? step->function(err) : iop_fail(err, "it was interrupted");
}

static void take_steps(struct iop_read_job *job) {
    struct iop_error err;
    IOP_EACH (step, job->plan.steps) {
        if (take_step(job, step, &err) != 0) {
            job->chunk.failure = err;
            break;
        }
    }
    offer_chunk(job, true);
    let_go(job);
}

/* Threads of our own, because one stuck in libuv's pool would block others, and the exit. One that
 * is done waits for the next read, since making a thread costs more than most reads do. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t called;
    size_t idle;
    IOP_VECTOR(struct iop_read_job *) waiting; /* each has a thread that was idle */
} crew = { PTHREAD_MUTEX_INITIALIZER, .called = PTHREAD_COND_INITIALIZER };

static _Noreturn void *work(void *job) {
    for (;;) {
        take_steps(job);
        pthread_mutex_lock(&crew.lock);
        crew.idle++;
        while (crew.waiting.count == 0)
            pthread_cond_wait(&crew.called, &crew.lock);
        job = crew.waiting.item[--crew.waiting.count];
        pthread_mutex_unlock(&crew.lock);
    }
}

/* Returns 0, or an error number. */
static int give_to_thread(struct iop_read_job *job) {
    pthread_t thread;
    pthread_mutex_lock(&crew.lock);
    bool has_idle = crew.idle > 0;
    if (has_idle) {
        crew.idle--;
        *IOP_PUSH(crew.waiting) = job;
    }
    pthread_mutex_unlock(&crew.lock);
    if (has_idle)
        return pthread_cond_signal(&crew.called);
    int code = pthread_create(&thread, NULL, work, job);
    return code ? code : pthread_detach(thread);
}

static void closed(uv_handle_t *handle) {
    let_go(handle->data);
}

static void take_offer(uv_async_t *offer) {
    struct iop_read_job *job = offer->data;
    pthread_mutex_lock(&job->lock);
    bool is_offered = job->is_offered;
    pthread_mutex_unlock(&job->lock);
    if (!is_offered)
        return;
    if (job->chunk.is_last)
        uv_close((uv_handle_t *)offer, closed);
    job->take(job->context, &job->chunk);
}

struct iop_read_job *iop_read_job_start(uv_loop_t *loop, struct iop_plan *plan,
                                        iop_chunk_taker take, void *context) {
    struct iop_read_job *job = iop_alloc(sizeof *job);
    job->plan = *plan;
    job->take = take;
    job->context = context;
    job->holders = 2;
    *plan = (struct iop_plan){ 0 };
    pthread_mutex_init(&job->lock, NULL);
    pthread_cond_init(&job->resumed, NULL);
    uv_async_init(loop, &job->offer, take_offer);
    job->offer.data = job;
    int code = give_to_thread(job);
    if (code != 0) {
        iop_error_set(&job->chunk.failure, "no thread for the read: %s", strerror(code));
        job->holders--;
        offer_chunk(job, true);
    }
    return job;
}

void iop_read_job_resume(struct iop_read_job *job) {
    pthread_mutex_lock(&job->lock);
    job->is_offered = false;
    pthread_cond_signal(&job->resumed);
    pthread_mutex_unlock(&job->lock);
}

char *iop_read_job_whereabouts(struct iop_read_job *job) {
    pthread_mutex_lock(&job->lock);
    char *path = iop_strdup(job->whereabouts ? job->whereabouts : "the read");
    pthread_mutex_unlock(&job->lock);
    return path;
}

void iop_read_job_interrupt(struct iop_read_job *job) {
    pthread_mutex_lock(&job->lock);
    job->is_interrupted = true;
    if (job->child)
        kill(-job->child, SIGKILL);
    pthread_mutex_unlock(&job->lock);
}

void iop_read_job_abandon(struct iop_read_job *job) {
    iop_read_job_interrupt(job);
    pthread_mutex_lock(&job->lock);
    job->is_abandoned = true;
    pthread_mutex_unlock(&job->lock);
    iop_read_job_resume(job);
    uv_close((uv_handle_t *)&job->offer, closed);
}
