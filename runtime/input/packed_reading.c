#include "runtime/input/packed_reading.h"

#include "runtime/base/map.h"

static size_t head_size(bool is_sample) {
    return is_sample ? offsetof(struct iop_sample, counters)
                     : offsetof(struct iop_reading, counters);
}

/* Each has a constant size, which the compiler copies without a call. */
static uint64_t *put_head(uint64_t *word, const struct iop_found *found) {
    if (found->sample)
        return mempcpy(word, found->sample, head_size(true));
    return mempcpy(word, found->reading, head_size(false));
}

struct iop_packed_reading *iop_reading_pack(struct iop_buffer *out, const struct iop_found *found) {
    const struct iop_sample *sample = found->sample;
    const struct iop_reading *reading = found->reading;
    const struct iop_counters *counters = sample ? &sample->counters : &reading->counters,
                              *sizes = sample ? &sample->sizes : &reading->sizes;
    const char *job = sample ? sample->job : reading->job;
    size_t job_size = job ? strlen(job) + 1 : 0;
    struct iop_packed_reading *packed = (void *)iop_buffer_room(
        out, sizeof *packed + sizeof(union iop_unpacked_reading) + job_size);
    memset(packed, 0, offsetof(struct iop_packed_reading, time)); /* the sort may write it out */
    packed->is_sample = sample;
    packed->unsure = !sample && reading->unsure;
    packed->time = sample ? sample->t0 : reading->time;
    packed->file = found->file;
    packed->line = found->line;
    packed->present = counters->present;
    packed->sizes = sizes->present;
    uint64_t *end = put_head((uint64_t *)(packed + 1), found);
    end = iop_counters_store(sizes, iop_counters_store(counters, end));
    if (job) {
        end[(job_size - 1) / 8] = 0; /* the padding is hashed */
        memcpy(end, job, job_size);
        end += (job_size + 7) / 8;
    }
    packed->size = (uint32_t)((char *)end - (char *)packed);
    out->size += packed->size;
    return packed;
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
