#include "runtime/replay/relay.h"

#include "runtime/replay/parcel.h"

#include <pthread.h>

/* Each thread works on a batch of its own, and copies it to or from the ring in one go. Reading
 * another core's memory record by record takes several times as long. */
enum { BATCHES = 64, BATCH_SIZE = 32 << 10 };

struct iop_relay {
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
static bool await_batch(struct iop_relay *relay, uint64_t done) {
    pthread_mutex_lock(&relay->lock);
    relay->taken = done;
    relay->has_failed = *relay->failure->text;
    if (relay->given - done == BATCHES / 2) /* waking is costly, so it is done seldom */
        pthread_cond_signal(&relay->changed);
    while (relay->given == done && !relay->has_ended)
        pthread_cond_wait(&relay->changed, &relay->lock);
    bool has_more = relay->given > done;
    pthread_mutex_unlock(&relay->lock);
    return has_more;
}

static void *take_batches(void *context) {
    struct iop_relay *relay = context;
    struct iop_unpacking room = { 0 };
    struct iop_buffer own = { 0 };
    for (uint64_t done = 0; await_batch(relay, done); done++) {
        own.size = 0;
        move_batch(&own, &relay->batch[done % BATCHES]);
        if (!*relay->failure->text)
            iop_parcels_deliver(&own, &room, relay->out);
    }
    iop_buffer_free(&own);
    free(room.parts.item);
    return NULL;
}

/* It returns only when the ring has room for the next one. */
static void hand_over(struct iop_relay *relay, bool is_last) {
    move_batch(&relay->batch[relay->given % BATCHES], &relay->filling);
    pthread_mutex_lock(&relay->lock);
    relay->given++;
    relay->has_ended = is_last;
    if (is_last || relay->given - relay->taken == BATCHES / 4)
        pthread_cond_signal(&relay->changed);
    while (relay->given - relay->taken == BATCHES)
        pthread_cond_wait(&relay->changed, &relay->lock);
    if (relay->has_failed && !*relay->seen_failure.text)
        relay->seen_failure = *relay->failure;
    pthread_mutex_unlock(&relay->lock);
}

static void take(void *context, const struct iop_record *record) {
    struct iop_relay *relay = context;
    iop_parcel_pack(&relay->filling, record);
    if (relay->filling.size >= BATCH_SIZE)
        hand_over(relay, false);
}

/* Where no thread can be had, the records go straight through. */
struct iop_relay *iop_relay_start(struct iop_output out, const struct iop_error *failure) {
    struct iop_relay *relay = iop_alloc(sizeof *relay);
    relay->out = out;
    relay->failure = failure;
    pthread_mutex_init(&relay->lock, NULL);
    pthread_cond_init(&relay->changed, NULL);
    relay->has_thread = pthread_create(&relay->thread, NULL, take_batches, relay) == 0;
    return relay;
}

struct iop_output iop_relay_input(struct iop_relay *relay) {
    return relay->has_thread ? (struct iop_output){ take, relay } : relay->out;
}

const struct iop_error *iop_relay_failure(const struct iop_relay *relay) {
    return relay->has_thread ? &relay->seen_failure : relay->failure;
}

void iop_relay_finish(struct iop_relay *relay) {
    if (relay->has_thread) {
        hand_over(relay, true);
        pthread_join(relay->thread, NULL);
    }
    for (size_t i = 0; i < BATCHES; i++)
        iop_buffer_free(&relay->batch[i]);
    iop_buffer_free(&relay->filling);
    pthread_cond_destroy(&relay->changed);
    pthread_mutex_destroy(&relay->lock);
    free(relay);
}
