#include "runtime/host/record_channel.h"

#include "runtime/base/memory.h"
#include "schemas/formats/buffer.h"
#include "schemas/formats/record_copy.h"
#include "schemas/records/record.h"

#include <pthread.h>

/* In a batch, each record is its type and then a copy that needs nothing else, all in words of
 * eight bytes. Samples are most of them, and are packed by hand. */

enum {
    WORD = sizeof(uint64_t),
    SAMPLE_HEAD = offsetof(struct iop_sample, counters),
    SAMPLE_ROOM = WORD + sizeof(struct iop_sample), /* the most, without its job's id */
};

static uint64_t *put(uint64_t *word, const void *bytes, size_t size) {
    memcpy(word, bytes, size);
    return word + (size + WORD - 1) / WORD;
}

static uint64_t *get(uint64_t *word, void *bytes, size_t size) {
    memcpy(bytes, word, size);
    return word + (size + WORD - 1) / WORD;
}

/* The struct that points to a text is copied first, and so tells whether one follows. */
static size_t size_of_text(const char *text) {
    return text ? strlen(text) + WORD : 0;
}

static uint64_t *put_text(uint64_t *word, const char *text) {
    return text ? put(word, text, strlen(text) + 1) : word;
}

static uint64_t *get_text(uint64_t *word, const char **text) {
    if (!*text)
        return word;
    *text = (const char *)word;
    return word + strlen(*text) / WORD + 1;
}

static inline uint64_t *put_counters(uint64_t *word, const struct iop_counters *counters) {
    *word = counters->present;
    return counters->present ? iop_counters_store(counters, word + 1) : word + 1;
}

static inline uint64_t *get_counters(uint64_t *word, struct iop_counters *counters) {
    counters->present = *word;
    return *word ? (uint64_t *)iop_counters_load(counters, *word, word + 1) : word + 1;
}

static uint64_t *get_sample(uint64_t *word, struct iop_sample *sample) {
    word = get_counters(get(word, sample, SAMPLE_HEAD), &sample->counters);
    return get_text(get_counters(word, &sample->sizes), &sample->job);
}

/* `out` must have room for it. `job` is the sample's, apart so that a caller's NULL is a constant.
 */
static inline void pack_sample(struct iop_buffer *out, const struct iop_sample *sample,
                               const char *job) {
    uint64_t *word = (void *)(out->data + out->size);
    *word++ = IOP_SAMPLE;
    word = put_counters(put(word, sample, SAMPLE_HEAD), &sample->counters);
    word = put_text(put_counters(word, &sample->sizes), job);
    out->size = (size_t)((char *)word - out->data);
}

/* Appends any record of a replay. */
static void record_batch_pack(struct iop_buffer *out, const struct iop_record *record) {
    if (record->type == IOP_SAMPLE) {
        iop_buffer_room(out, SAMPLE_ROOM + size_of_text(record->sample->job));
        pack_sample(out, record->sample, record->sample->job);
    } else {
        iop_buffer_add(out, &(uint64_t){ record->type }, WORD);
        iop_record_copy_write(out, record, true);
    }
}

/* Passes on all that was packed, which can be done only once. */
static void record_batch_deliver(struct iop_buffer *record_batch, struct iop_sample *room,
                                 struct iop_output out) {
    uint64_t *word = (void *)record_batch->data, *end = word + record_batch->size / WORD;
    while (word < end) {
        struct iop_record record = { .type = (enum iop_record_type) * word++ };
        if (record.type == IOP_SAMPLE) {
            word = get_sample(word, room);
            record.sample = room;
        } else {
            word = iop_record_copy_read(word, &record);
        }
        out.take(out.context, &record);
    }
}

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
    struct iop_sample room;
    struct iop_buffer own = { 0 };
    for (uint64_t done = 0; await_batch(channel, done); done++) {
        own.size = 0;
        move_batch(&own, &channel->batch[done % BATCHES]);
        if (!*channel->failure->text)
            record_batch_deliver(&own, &room, channel->out);
    }
    iop_buffer_free(&own);
    return NULL;
}

/* It returns only when the ring has room for the next one. */
static void hand_over(struct iop_channel *channel, bool is_last) {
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

/* Out of line, so that the usual sample does not pay for its registers. */
__attribute__((noinline)) static void take_any(struct iop_channel *channel,
                                               const struct iop_record *record) {
    record_batch_pack(&channel->filling, record);
    if (channel->filling.size >= BATCH_SIZE)
        hand_over(channel, false);
}

static void take(void *context, const struct iop_record *record) {
    struct iop_channel *channel = context;
    if (record->type == IOP_SAMPLE && !record->sample->job && channel->filling.size < BATCH_SIZE)
        pack_sample(&channel->filling, record->sample, NULL);
    else
        take_any(channel, record);
}

/* Where no thread can be had, the records go straight through. */
struct iop_channel *iop_channel_start(struct iop_output out, const struct iop_error *failure) {
    struct iop_channel *channel = iop_alloc(sizeof *channel);
    channel->out = out;
    channel->failure = failure;
    iop_buffer_room(&channel->filling, BATCH_SIZE + SAMPLE_ROOM);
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
