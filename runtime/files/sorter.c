#include "runtime/files/sorter.h"

#include "runtime/series/series.h"
#include "runtime/util/disk.h"
#include "runtime/util/map.h"

/* The file never leaves this process, so it can hold pointers. */
struct entry {
    iop_time time;
    uint64_t rank;
    const struct iop_name *node, *fs;
    const char *file;
    uint64_t line, present, sizes;
    union {
        struct {
            const struct iop_name *part;
            uint64_t narrow, epoch;
            iop_time age;
            uint32_t time_step;
            bool lasting;
        } reading;
        struct {
            iop_time t1, interval;
            bool reset;
        } sample;
    };
    uint8_t side, kind;
    bool is_sample, unsure, metadata_target;
    uint16_t job_size; /* with its NUL; 0 for none */
    uint64_t value[];  /* one for each bit of `present` and of `sizes`, and then the job id */
};

enum {
    LARGEST_ENTRY = sizeof(struct entry) + 2 * sizeof(struct iop_counters) + IOP_NAME_LIMIT + 1
};

/* A sorted part of the file, and the piece of it that is in memory. */
struct run {
    uint64_t begin, end, loaded;
    char *block;
    size_t at, size;
};

struct iop_sorter {
    size_t memory;
    uint64_t count;
    struct iop_buffer entries;
    IOP_VECTOR(size_t) offsets;
    IOP_VECTOR(struct run) runs;
    struct iop_scratch scratch;
};

struct iop_sorter *iop_sorter_create(size_t memory) {
    struct iop_sorter *sorter = iop_alloc(sizeof *sorter);
    sorter->memory = memory;
    return sorter;
}

void iop_sorter_destroy(struct iop_sorter *sorter) {
    if (!sorter)
        return;
    iop_buffer_free(&sorter->entries);
    iop_scratch_free(&sorter->scratch);
    free(sorter->offsets.item);
    free(sorter->runs.item);
    free(sorter);
}

uint64_t iop_sorter_count(const struct iop_sorter *sorter) {
    return sorter->count;
}

static size_t size_of(const struct entry *entry) {
    size_t words =
        iop_bit_count(entry->present) + iop_bit_count(entry->sizes) + (entry->job_size + 7U) / 8;
    return sizeof *entry + 8 * words;
}

static const struct entry *entry_at(const char *bytes, size_t offset) {
    return (const void *)(bytes + offset);
}

/* Of two equal readings, the one that is surely whole comes first. */
static int compare(const struct entry *a, const struct entry *b) {
    if (a->time != b->time)
        return IOP_COMPARE(a->time, b->time);
    return a->rank != b->rank ? IOP_COMPARE(a->rank, b->rank) : a->unsure - b->unsure;
}

static int compare_offsets(const void *a, const void *b, void *bytes) {
    return compare(entry_at(bytes, *(const size_t *)a), entry_at(bytes, *(const size_t *)b));
}

static int write_run(struct iop_sorter *sorter, struct iop_error *err) {
    if (sorter->offsets.count == 0)
        return 0;
    qsort_r(sorter->offsets.item, sorter->offsets.count, sizeof(size_t), compare_offsets,
            sorter->entries.data);
    struct run *run = IOP_PUSH(sorter->runs);
    run->begin = iop_scratch_size(&sorter->scratch);
    IOP_EACH (offset, sorter->offsets) {
        const struct entry *entry = entry_at(sorter->entries.data, *offset);
        iop_buffer_add(&sorter->scratch.tail, entry, size_of(entry));
        if (iop_scratch_settle(&sorter->scratch, err) != 0)
            return -1;
    }
    run->end = iop_scratch_size(&sorter->scratch);
    sorter->entries.size = sorter->offsets.count = 0;
    return 0;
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
    entry->reading.narrow = reading->narrow;
    entry->reading.time_step = reading->time_step;
    entry->reading.epoch = reading->epoch;
    entry->reading.age = reading->age;
    entry->reading.lasting = reading->lasting;
    entry->metadata_target = reading->metadata_target;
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
    entry->metadata_target = sample->metadata_target;
    set_tail(entry, &sample->counters, &sample->sizes, sample->job);
    entry->rank = iop_hash(entry, size_of(entry));
}

int iop_sorter_add(struct iop_sorter *sorter, const struct iop_found *found,
                   struct iop_error *err) {
    struct entry *entry =
        memset(iop_buffer_room(&sorter->entries, LARGEST_ENTRY), 0, sizeof *entry);
    if (found->sample)
        set_sample(entry, found->sample);
    else
        set_reading(entry, found->reading);
    entry->file = found->file;
    entry->line = found->line;
    *IOP_PUSH(sorter->offsets) = sorter->entries.size;
    sorter->entries.size += size_of(entry);
    sorter->count++;
    return sorter->entries.size >= sorter->memory ? write_run(sorter, err) : 0;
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
    reading->narrow = entry->reading.narrow;
    reading->time_step = entry->reading.time_step;
    reading->epoch = entry->reading.epoch;
    reading->age = entry->reading.age;
    reading->lasting = entry->reading.lasting;
    reading->metadata_target = entry->metadata_target;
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
    sample->metadata_target = entry->metadata_target;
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

/* Makes sure that the run's next entry, if it has one, is in memory. */
static int load(const struct iop_sorter *sorter, struct run *run, size_t block_size,
                struct iop_error *err) {
    size_t kept = run->size - run->at;
    if (kept >= LARGEST_ENTRY || run->loaded == run->end)
        return 0;
    size_t more = IOP_MIN(block_size - kept, run->end - run->loaded);
    memmove(run->block, run->block + run->at, kept);
    run->at = 0;
    run->size = kept + more;
    run->loaded += more;
    return iop_scratch_read(&sorter->scratch, run->block + kept, more, run->loaded - more, err);
}

static const struct entry *next_of(const struct run *run) {
    return entry_at(run->block, run->at);
}

/* The runs form a heap by their next entries. */
static void sift_down(struct run *runs, size_t count, size_t at) {
    for (size_t child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && compare(next_of(&runs[child + 1]), next_of(&runs[child])) < 0;
        if (compare(next_of(&runs[at]), next_of(&runs[child])) <= 0)
            break;
        struct run parent = runs[at];
        runs[at] = runs[child];
        runs[child] = parent;
    }
}

int iop_sorter_read(struct iop_sorter *sorter, iop_found_taker take, void *context,
                    struct iop_error *err) {
    int rc = write_run(sorter, err);
    iop_buffer_free(&sorter->entries);
    size_t count = sorter->runs.count;
    size_t block_size = IOP_MAX(4096, sorter->memory / 8 / (count + 1) / 8 * 8);
    struct run *runs = iop_alloc(count * sizeof *runs);
    char *blocks = iop_alloc(count * block_size);
    for (size_t i = count; rc == 0 && i-- > 0;) {
        runs[i] = sorter->runs.item[i];
        runs[i].loaded = runs[i].begin;
        runs[i].block = blocks + i * block_size;
        rc = load(sorter, &runs[i], block_size, err);
        sift_down(runs, count, i);
    }
    iop_time last_time = IOP_NO_TIME;
    uint64_t last_rank = 0;
    while (rc == 0 && count > 0) {
        const struct entry *entry = next_of(runs);
        if (!entry->is_sample || entry->time != last_time || entry->rank != last_rank)
            rc = give(entry, take, context, err);
        last_time = entry->time;
        last_rank = entry->rank;
        runs->at += size_of(entry);
        rc = rc ? rc : load(sorter, runs, block_size, err);
        if (runs->at == runs->size)
            runs[0] = runs[--count];
        sift_down(runs, rc == 0 ? count : 0, 0);
    }
    free(blocks);
    free(runs);
    return rc;
}
