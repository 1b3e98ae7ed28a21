#include "runtime/database/batch_queue.h"

#include "runtime/base/memory.h"

#include <pthread.h>
#include <stdint.h>

enum { BATCHES = 8 };

struct iop_batch_queue {
    iop_batch_storer *store;
    void *context;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct iop_buffer batch[BATCHES];
    uint64_t given, stored;
    bool has_ended, has_failed;
    struct iop_error failure; /* the thread's own until `has_failed` */
};

/* Says that `done` batches are stored, and waits for another. Returns false at the end. */
static bool await_batch(struct iop_batch_queue *queue, uint64_t done, bool has_failed) {
    pthread_mutex_lock(&queue->lock);
    queue->stored = done;
    queue->has_failed = has_failed;
    pthread_cond_signal(&queue->changed);
    while (queue->given == done && !queue->has_ended)
        pthread_cond_wait(&queue->changed, &queue->lock);
    bool has_more = queue->given > done;
    pthread_mutex_unlock(&queue->lock);
    return has_more;
}

static void *store_batches(void *context) {
    struct iop_batch_queue *queue = context;
    int rc = 0;
    for (uint64_t done = 0; await_batch(queue, done, rc != 0); done++)
        rc = rc ? rc : queue->store(queue->context, &queue->batch[done % BATCHES], &queue->failure);
    return NULL;
}

static void free_queue(struct iop_batch_queue *queue) {
    for (size_t i = 0; i < BATCHES; i++)
        iop_buffer_free(&queue->batch[i]);
    pthread_cond_destroy(&queue->changed);
    pthread_mutex_destroy(&queue->lock);
    free(queue);
}

struct iop_batch_queue *iop_batch_queue_start(iop_batch_storer *store, void *context) {
    struct iop_batch_queue *queue = iop_alloc(sizeof *queue);
    queue->store = store;
    queue->context = context;
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->changed, NULL);
    if (pthread_create(&queue->thread, NULL, store_batches, queue) == 0)
        return queue;
    free_queue(queue);
    return NULL;
}

int iop_batch_queue_add(struct iop_batch_queue *queue, struct iop_buffer *batch,
                        struct iop_error *err) {
    pthread_mutex_lock(&queue->lock);
    while (queue->given - queue->stored == BATCHES)
        pthread_cond_wait(&queue->changed, &queue->lock);
    struct iop_buffer *place = &queue->batch[queue->given++ % BATCHES], used = *place;
    *place = *batch;
    *batch = (struct iop_buffer){ used.data, 0, used.capacity };
    bool has_failed = queue->has_failed;
    pthread_cond_signal(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    return has_failed ? iop_fail(err, "%s", queue->failure.text) : 0;
}

int iop_batch_queue_wait(struct iop_batch_queue *queue, struct iop_error *err) {
    pthread_mutex_lock(&queue->lock);
    while (queue->stored < queue->given)
        pthread_cond_wait(&queue->changed, &queue->lock);
    bool has_failed = queue->has_failed;
    pthread_mutex_unlock(&queue->lock);
    return has_failed ? iop_fail(err, "%s", queue->failure.text) : 0;
}

int iop_batch_queue_finish(struct iop_batch_queue *queue, struct iop_error *err) {
    pthread_mutex_lock(&queue->lock);
    queue->has_ended = true;
    pthread_cond_signal(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    pthread_join(queue->thread, NULL);
    int rc = queue->has_failed ? iop_fail(err, "%s", queue->failure.text) : 0;
    free_queue(queue);
    return rc;
}
