#include "runtime/input/read_ahead.h"

#include <pthread.h>

/* The thread rests until half of them are free, so that it is seldom woken. */
enum { BLOCKS = 8 };

struct iop_read_ahead {
    iop_block_reader read;
    void *source;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct iop_buffer ring[BLOCKS];
    size_t filled, given; /* blocks so far; the last that was given is still in use */
    bool has_ended, has_failed, is_stopped;
    struct iop_error failure;
};

static size_t free_blocks(const struct iop_read_ahead *ahead) {
    return BLOCKS - 1 - (ahead->filled - ahead->given);
}

static void *fill_ring(void *context) {
    struct iop_read_ahead *ahead = context;
    for (bool goes_on = true; goes_on;) {
        struct iop_buffer *copy = &ahead->ring[ahead->filled % BLOCKS];
        const void *block = NULL;
        ssize_t size = ahead->read(ahead->source, &block, &ahead->failure);
        copy->size = 0;
        iop_buffer_add(copy, block, (size_t)IOP_MAX(size, 0));

        pthread_mutex_lock(&ahead->lock);
        ahead->filled += size > 0;
        ahead->has_ended = size <= 0;
        ahead->has_failed = size < 0;
        pthread_cond_signal(&ahead->changed);
        while (free_blocks(ahead) == 0 && !ahead->is_stopped)
            pthread_cond_wait(&ahead->changed, &ahead->lock);
        goes_on = !ahead->has_ended && !ahead->is_stopped;
        pthread_mutex_unlock(&ahead->lock);
    }
    return NULL;
}

struct iop_read_ahead *iop_read_ahead_start(iop_block_reader read, void *source) {
    struct iop_read_ahead *ahead = iop_alloc(sizeof *ahead);
    *ahead = (struct iop_read_ahead){ read, source, .lock = PTHREAD_MUTEX_INITIALIZER,
                                      .changed = PTHREAD_COND_INITIALIZER };
    if (pthread_create(&ahead->thread, NULL, fill_ring, ahead) == 0)
        return ahead;
    free(ahead);
    return NULL;
}

void iop_read_ahead_stop(struct iop_read_ahead *ahead) {
    if (!ahead)
        return;
    pthread_mutex_lock(&ahead->lock);
    ahead->is_stopped = true;
    pthread_cond_signal(&ahead->changed);
    pthread_mutex_unlock(&ahead->lock);
    pthread_join(ahead->thread, NULL);
    for (size_t i = 0; i < BLOCKS; i++)
        iop_buffer_free(&ahead->ring[i]);
    free(ahead);
}

ssize_t iop_read_ahead_next(struct iop_read_ahead *ahead, const void **block,
                            struct iop_error *err) {
    pthread_mutex_lock(&ahead->lock);
    while (ahead->given == ahead->filled && !ahead->has_ended)
        pthread_cond_wait(&ahead->changed, &ahead->lock);
    const struct iop_buffer *next =
        ahead->given < ahead->filled ? &ahead->ring[ahead->given++ % BLOCKS] : NULL;
    if (free_blocks(ahead) == BLOCKS / 2)
        pthread_cond_signal(&ahead->changed);
    pthread_mutex_unlock(&ahead->lock);
    if (!next)
        return ahead->has_failed ? iop_fail(err, "%s", ahead->failure.text) : 0;
    *block = next->data;
    return (ssize_t)next->size;
}
