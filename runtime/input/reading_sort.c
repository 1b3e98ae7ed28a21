#include "runtime/input/reading_sort.h"

#include "runtime/base/map.h"
#include "runtime/series/series.h"
#include "runtime/system/external_sort.h"

/* The file never leaves this process, so it can hold pointers. */
struct entry {
    iop_time time;
    uint64_t rank;
    const struct iop_name *node, *fs;
    const char *file;
    uint64_t line, present, sizes;
    union {
        struct {
            const struct iop_name *part, *cluster;
            uint64_t narrow, epoch;
            iop_time age;
            uint32_t time_step;
            bool lasting;
        } reading;
        struct {
            iop_time t1, interval, booted;
            bool reset;
        } sample;
    };
    uint8_t side, kind;
    bool is_sample, unsure, metadata_target, lower_bound;
    uint16_t job_size; /* with its NUL; 0 for none */
    uint64_t value[];  /* one for each bit of `present` and of `sizes`, and then the job id */
};

enum {
    LARGEST_ENTRY = sizeof(struct entry) + 2 * sizeof(struct iop_counters) + IOP_NAME_LIMIT + 1
};

struct iop_reading_sort {
    struct iop_external_sort external_sort;
    struct iop_buffer entry; /* the one at hand */
};

/* Of two equal readings, the one that is surely whole comes first. */
static int compare(const void *first, const void *second) {
    const struct entry *a = first, *b = second;
    if (a->time != b->time)
        return IOP_COMPARE(a->time, b->time);
    return a->rank != b->rank ? IOP_COMPARE(a->rank, b->rank) : a->unsure - b->unsure;
}

struct iop_reading_sort *iop_reading_sort_create(size_t memory) {
    struct iop_reading_sort *sorter = iop_alloc(sizeof *sorter);
    sorter->external_sort = (struct iop_external_sort){ .compare = compare, .memory = memory };
    return sorter;
}

void iop_reading_sort_destroy(struct iop_reading_sort *sorter) {
    if (!sorter)
        return;
    iop_external_sort_free(&sorter->external_sort);
    iop_buffer_free(&sorter->entry);
    free(sorter);
}

uint64_t iop_reading_sort_count(const struct iop_reading_sort *sorter) {
    return sorter->external_sort.count;
}

static size_t size_of(const struct entry *entry) {
    size_t words =
        iop_bit_count(entry->present) + iop_bit_count(entry->sizes) + (entry->job_size + 7U) / 8;
    return sizeof *entry + 8 * words;
}

static void set_tail(struct entry *entry, const struct iop_counters *counters,
                     const struct iop_counters *sizes, const char *job) {
    uint64_t *value = iop_counters_store(sizes, iop_counters_store(counters, entry->value));
    entry->present = counters->present;
    entry->sizes = sizes->present;
    if (!job)
        return;
    size_t length = strnlen(job, IOP_NAME_LIMIT);
    entry->job_size = (uint16_t)(length + 1);
    value[length / 8] = 0;
    memcpy(value, job, length);
}

static void set_reading(struct entry *entry, const struct iop_reading *reading) {
    entry->time = reading->time;
    entry->rank = iop_reading_rank(reading);
    entry->node = reading->node;
    entry->fs = reading->fs;
    entry->side = (uint8_t)reading->side;
    entry->kind = (uint8_t)reading->kind;
    entry->unsure = reading->unsure;
    entry->reading.part = reading->part;
    entry->reading.cluster = reading->cluster;
    entry->reading.narrow = reading->narrow;
    entry->reading.time_step = reading->time_step;
    entry->reading.epoch = reading->epoch;
    entry->reading.age = reading->age;
    entry->reading.lasting = reading->lasting;
    entry->metadata_target = reading->metadata_target;
    entry->lower_bound = reading->lower_bound;
    set_tail(entry, &reading->counters, &reading->sizes, reading->job);
}

/* Its rank is a hash of all that it says, which puts copies side by side. */
static void set_sample(struct entry *entry, const struct iop_sample *sample) {
    entry->is_sample = true;
    entry->time = sample->t0;
    entry->node = sample->node;
    entry->fs = sample->fs;
    entry->side = (uint8_t)sample->side;
    entry->sample.t1 = sample->t1;
    entry->sample.interval = sample->interval;
    entry->sample.reset = sample->reset;
    entry->sample.booted = sample->booted;
    entry->metadata_target = sample->metadata_target;
    entry->lower_bound = sample->lower_bound;
    set_tail(entry, &sample->counters, &sample->sizes, sample->job);
    entry->rank = iop_hash(entry, size_of(entry));
}

int iop_reading_sort_add(struct iop_reading_sort *sorter, const struct iop_found *found,
                         struct iop_error *err) {
    struct entry *entry = memset(iop_buffer_room(&sorter->entry, LARGEST_ENTRY), 0, sizeof *entry);
    if (found->sample)
        set_sample(entry, found->sample);
    else
        set_reading(entry, found->reading);
    entry->file = found->file;
    entry->line = found->line;
    iop_external_sort_add(&sorter->external_sort, entry, size_of(entry));
    return iop_external_sort_check(&sorter->external_sort, err);
}

/* Returns the job id. */
static const char *get_tail(const struct entry *entry, struct iop_counters *counters,
                            struct iop_counters *sizes) {
    const uint64_t *value = iop_counters_load(counters, entry->present, entry->value);
    value = iop_counters_load(sizes, entry->sizes, value);
    return entry->job_size ? (const char *)value : NULL;
}

static void get_reading(const struct entry *entry, struct iop_reading *reading) {
    iop_reading_init(reading, entry->unsure);
    reading->time = entry->time;
    reading->node = entry->node;
    reading->fs = entry->fs;
    reading->side = entry->side;
    reading->kind = entry->kind;
    reading->part = entry->reading.part;
    reading->cluster = entry->reading.cluster;
    reading->narrow = entry->reading.narrow;
    reading->time_step = entry->reading.time_step;
    reading->epoch = entry->reading.epoch;
    reading->age = entry->reading.age;
    reading->lasting = entry->reading.lasting;
    reading->metadata_target = entry->metadata_target;
    reading->lower_bound = entry->lower_bound;
    reading->job = get_tail(entry, &reading->counters, &reading->sizes);
}

static void get_sample(const struct entry *entry, struct iop_sample *sample) {
    sample->t0 = entry->time;
    sample->node = entry->node;
    sample->fs = entry->fs;
    sample->side = entry->side;
    sample->t1 = entry->sample.t1;
    sample->interval = entry->sample.interval;
    sample->reset = entry->sample.reset;
    sample->booted = entry->sample.booted;
    sample->metadata_target = entry->metadata_target;
    sample->lower_bound = entry->lower_bound;
    sample->job = get_tail(entry, &sample->counters, &sample->sizes);
}

static int give(const struct entry *entry, iop_found_taker take, void *context,
                struct iop_error *err) {
    struct iop_reading reading;
    struct iop_sample sample;
    struct iop_found found = { .file = entry->file, .line = entry->line };
    if (entry->is_sample) {
        get_sample(entry, &sample);
        found.sample = &sample;
    } else {
        get_reading(entry, &reading);
        found.reading = &reading;
    }
    return take(context, &found, err);
}

int iop_reading_sort_read(struct iop_reading_sort *sorter, iop_found_taker take, void *context,
                          struct iop_error *err) {
    struct iop_external_sort_reader reader;
    iop_time last_time = IOP_NO_TIME;
    uint64_t last_rank = 0;
    int rc = 0;
    iop_external_sort_open(&reader, &sorter->external_sort);
    for (const struct entry *entry = NULL; rc == 0 && (entry = iop_external_sort_next(&reader));) {
        if (!entry->is_sample || entry->time != last_time || entry->rank != last_rank)
            rc = give(entry, take, context, err);
        last_time = entry->time;
        last_rank = entry->rank;
    }
    iop_external_sort_close(&reader);
    return rc ? rc : iop_external_sort_check(&sorter->external_sort, err);
}
