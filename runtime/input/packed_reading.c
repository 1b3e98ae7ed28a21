#include "runtime/input/packed_reading.h"

#include "runtime/base/map.h"

static size_t head_size(bool is_sample) {
    return is_sample ? offsetof(struct iop_sample, counters)
                     : offsetof(struct iop_reading, counters);
}

static inline uint64_t *put_values(uint64_t *word, const struct iop_counters *counters,
                                   const struct iop_counters *sizes) {
    word = iop_counters_store(counters, word);
    return sizes->present ? iop_counters_store(sizes, word) : word;
}

static uint64_t *put_job(uint64_t *word, const char *job) {
    size_t length = strlen(job);
    word[length / 8] = 0; /* the padding is hashed */
    memcpy(word, job, length + 1);
    return word + length / 8 + 1;
}

/* Made once for each kind, so that the head has a constant size and is copied without a call. */
__attribute__((always_inline)) static inline struct iop_packed_reading *
pack(struct iop_buffer *out, const struct iop_found *found, bool is_sample) {
    const struct iop_sample *sample = found->sample;
    const struct iop_reading *reading = found->reading;
    const struct iop_counters *counters = is_sample ? &sample->counters : &reading->counters,
                              *sizes = is_sample ? &sample->sizes : &reading->sizes;
    const char *job = is_sample ? sample->job : reading->job;
    struct iop_packed_reading *packed = (void *)iop_buffer_room(
        out, sizeof *packed + sizeof(union iop_unpacked_reading) + (job ? strlen(job) + 8 : 0));
    *packed = (struct iop_packed_reading){ .is_sample = is_sample,
                                           .unsure = !is_sample && reading->unsure,
                                           .time = is_sample ? sample->t0 : reading->time,
                                           .file = found->file,
                                           .line = found->line,
                                           .present = counters->present,
                                           .sizes = sizes->present };
    memcpy(packed + 1, is_sample ? (const void *)sample : reading, head_size(is_sample));
    uint64_t *end =
        put_values((uint64_t *)(packed + 1) + head_size(is_sample) / 8, counters, sizes);
    end = job ? put_job(end, job) : end;
    packed->size = (uint32_t)((char *)end - (char *)packed);
    out->size += packed->size;
    return packed;
}

struct iop_packed_reading *iop_reading_pack(struct iop_buffer *out, const struct iop_found *found) {
    return found->sample ? pack(out, found, true) : pack(out, found, false);
}

struct iop_found iop_reading_unpack(const struct iop_packed_reading *packed,
                                    union iop_unpacked_reading *body) {
    struct iop_found found = { .file = packed->file, .line = packed->line };
    const uint64_t *value = (const uint64_t *)(packed + 1) + head_size(packed->is_sample) / 8;
    if (packed->is_sample) {
        memcpy(body, packed + 1, head_size(true));
        value = iop_counters_load(&body->sample.counters, packed->present, value);
        value = iop_counters_load(&body->sample.sizes, packed->sizes, value);
        body->sample.job = body->sample.job ? (const char *)value : NULL;
        found.sample = &body->sample;
    } else {
        memcpy(body, packed + 1, head_size(false));
        value = iop_counters_load(&body->reading.counters, packed->present, value);
        value = iop_counters_load(&body->reading.sizes, packed->sizes, value);
        body->reading.job = body->reading.job ? (const char *)value : NULL;
        found.reading = &body->reading;
    }
    return found;
}

/* The struct's own bytes would not do: it has padding, and the address that its job id once had. */
uint64_t iop_packed_sample_hash(const struct iop_packed_reading *packed) {
    const char *head = (const char *)(packed + 1), *tail = head + head_size(true);
    struct iop_sample sample;
    memcpy(&sample, head, head_size(true));
    const uint64_t words[] = { (uintptr_t)sample.node,
                               (uintptr_t)sample.fs,
                               (uint64_t)sample.t0,
                               (uint64_t)sample.t1,
                               (uint64_t)sample.interval,
                               (uint64_t)sample.booted,
                               sample.side * 8U + sample.reset * 4U + sample.metadata_target * 2U +
                                   sample.lower_bound,
                               packed->present,
                               packed->sizes,
                               iop_hash(tail, packed->size - sizeof *packed - head_size(true)) };
    return iop_hash(words, sizeof words);
}
