#include "runtime/replay/relay.h"

#include "runtime/util/memory.h"
#include "schemas/flat.h"

#include <pthread.h>

/* Together they stay in the cache. */
enum { BATCHES = 16, BATCH_SIZE = 128 << 10 };

/* A sample is this mark, the length of its id, its first members, the id, and the counters that
 * are there. Any other record is its type, and itself flattened. All comes in words of 8 bytes. */
enum { PACKED_SAMPLE = IOP_RECORD_TYPES, SAMPLE_HEAD = offsetof(struct iop_sample, counters) };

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

static uint64_t *pack_counters(uint64_t *word, const struct iop_counters *counters) {
    *word = counters->present;
    return iop_counters_store(counters, word + 1);
}

static void pack_sample(struct iop_buffer *batch, const struct iop_sample *sample) {
    size_t id_words = sample->job ? strlen(sample->job) / 8 + 1 : 0;
    uint64_t *word = (void *)iop_buffer_room(batch, sizeof *sample + 8 * (2 + id_words));
    word[0] = PACKED_SAMPLE;
    word[1] = id_words;
    memcpy(word + 2, sample, SAMPLE_HEAD);
    word += 2 + SAMPLE_HEAD / 8;
    if (sample->job)
        strncpy((char *)word, sample->job, 8 * id_words);
    word = pack_counters(pack_counters(word + id_words, &sample->counters), &sample->sizes);
    batch->size = (size_t)((char *)word - batch->data);
}

static const uint64_t *unpack_sample(const uint64_t *word, struct iop_sample *sample) {
    size_t id_words = word[1];
    memcpy(sample, word + 2, SAMPLE_HEAD);
    word += 2 + SAMPLE_HEAD / 8;
    sample->job = id_words ? (const char *)word : NULL;
    word = iop_counters_load(&sample->counters, word[id_words], word + id_words + 1);
    return iop_counters_load(&sample->sizes, *word, word + 1);
}

static void pass_on(struct iop_output out, struct iop_buffer *batch) {
    const uint64_t *word = (void *)batch->data, *end = word + batch->size / 8;
    struct iop_sample sample;
    while (word < end) {
        struct iop_record record = { IOP_SAMPLE, .sample = &sample };
        word = *word == PACKED_SAMPLE ? unpack_sample(word, &sample)
                                      : iop_unflatten((void *)(word + 1), &record);
        out.take(out.context, &record);
    }
    batch->size = 0;
}

static void *take_batches(void *context) {
    struct iop_relay *relay = context;
    pthread_mutex_lock(&relay->lock);
    while (relay->taken < relay->given || !relay->has_ended) {
        if (relay->taken == relay->given) {
            pthread_cond_wait(&relay->changed, &relay->lock);
            continue;
        }
        bool is_in_vain = relay->has_failed;
        pthread_mutex_unlock(&relay->lock);
        if (!is_in_vain)
            pass_on(relay->out, &relay->batch[relay->taken % BATCHES]);
        pthread_mutex_lock(&relay->lock);
        relay->has_failed = *relay->failure->text;
        if (relay->given - ++relay->taken <= BATCHES / 2) /* waking is costly, so make it seldom */
            pthread_cond_signal(&relay->changed);
    }
    pthread_mutex_unlock(&relay->lock);
    return NULL;
}

static void hand_over(struct iop_relay *relay, bool is_last) {
    pthread_mutex_lock(&relay->lock);
    while (relay->given - relay->taken == BATCHES)
        pthread_cond_wait(&relay->changed, &relay->lock);
    struct iop_buffer *next = &relay->batch[relay->given++ % BATCHES], used = *next;
    *next = relay->filling;
    relay->filling = used;
    relay->filling.size = 0;
    relay->has_ended = is_last;
    if (relay->has_failed)
        relay->seen_failure = *relay->failure;
    pthread_cond_signal(&relay->changed);
    pthread_mutex_unlock(&relay->lock);
}

static void take(void *context, const struct iop_record *record) {
    struct iop_relay *relay = context;
    if (record->type == IOP_SAMPLE) {
        pack_sample(&relay->filling, record->sample);
    } else {
        iop_buffer_add(&relay->filling, &(uint64_t){ record->type }, sizeof(uint64_t));
        iop_flatten(&relay->filling, record, true);
    }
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
