#include "runtime/host/record_channel.h"

#include "runtime/base/memory.h"
#include "runtime/host/record_batch.h"

#include <pthread.h>

/* Each thread works on a batch of its own, and copies it to or from the ring in one go. Reading
 * another core's memory record by record takes several times as long. */
enum { BATCHES = 64, BATCH_SIZE = 32 << 10 };

struct iop_channel {
    struct iop_output out;
    const struct iop_error *failure;
    pthread_t thread;
    bool has_thread;
    struct iop_buffer filling;
    struct iop_error seen_failure;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct iop_buffer batch[BATCHES];
    uint64_t given, taken; /* batches */
    bool has_failed, has_ended;
};

static void move_batch(struct iop_buffer *to, struct iop_buffer *from) {
    iop_buffer_add(to, from->data, from->size);
    from->size = 0;
}

/* Says that `done` batches have been taken, and waits for another. Returns false at the end. */
static bool await_batch(struct iop_channel *channel, uint64_t done) {
    pthread_mutex_lock(&channel->lock);
    channel->taken = done;
    channel->has_failed = *channel->failure->text;
    if (channel->given - done == BATCHES / 2) /* waking is costly, so it is done seldom */
        pthread_cond_signal(&channel->changed);
    while (channel->given == done && !channel->has_ended)
        pthread_cond_wait(&channel->changed, &channel->lock);
    bool has_more = channel->given > done;
    pthread_mutex_unlock(&channel->lock);
    return has_more;
}

static void *take_batches(void *context) {
    struct iop_channel *channel = context;
    struct iop_buffer own = { 0 };
    for (uint64_t done = 0; await_batch(channel, done); done++) {
        own.size = 0;
        move_batch(&own, &channel->batch[done % BATCHES]);
        if (!*channel->failure->text)
            iop_batch_deliver(&own, channel->out);
    }
    iop_buffer_free(&own);
    return NULL;
}

/* It returns only when the ring has room for the next one. */
__attribute__((noinline)) static void hand_over(struct iop_channel *channel, bool is_last) {
    move_batch(&channel->batch[channel->given % BATCHES], &channel->filling);
    pthread_mutex_lock(&channel->lock);
    channel->given++;
    channel->has_ended = is_last;
    if (is_last || channel->given - channel->taken == BATCHES / 4)
        pthread_cond_signal(&channel->changed);
    while (channel->given - channel->taken == BATCHES)
        pthread_cond_wait(&channel->changed, &channel->lock);
    if (channel->has_failed && !*channel->seen_failure.text)
        channel->seen_failure = *channel->failure;
    pthread_mutex_unlock(&channel->lock);
}

static void take(void *context, const struct iop_record *record) {
    struct iop_channel *channel = context;
    if (channel->filling.size >= BATCH_SIZE)
        hand_over(channel, false);
    iop_batch_pack(&channel->filling, record);
}

/* Where no thread can be had, the records go straight through. */
struct iop_channel *iop_channel_start(struct iop_output out, const struct iop_error *failure) {
    struct iop_channel *channel = iop_alloc(sizeof *channel);
    channel->out = out;
    channel->failure = failure;
    pthread_mutex_init(&channel->lock, NULL);
    pthread_cond_init(&channel->changed, NULL);
    channel->has_thread = pthread_create(&channel->thread, NULL, take_batches, channel) == 0;
    return channel;
}

struct iop_output iop_channel_input(struct iop_channel *channel) {
    return channel->has_thread ? (struct iop_output){ take, channel } : channel->out;
}

const struct iop_error *iop_channel_failure(const struct iop_channel *channel) {
    return channel->has_thread ? &channel->seen_failure : channel->failure;
}

void iop_channel_finish(struct iop_channel *channel) {
    if (channel->has_thread) {
        hand_over(channel, true);
        pthread_join(channel->thread, NULL);
    }
    for (size_t i = 0; i < BATCHES; i++)
        iop_buffer_free(&channel->batch[i]);
    iop_buffer_free(&channel->filling);
    pthread_cond_destroy(&channel->changed);
    pthread_mutex_destroy(&channel->lock);
    free(channel);
}
