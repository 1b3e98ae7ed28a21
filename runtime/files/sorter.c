#include "runtime/files/sorter.h"

#include "runtime/series/series.h"
#include "runtime/util/disk.h"

/* The file never leaves this process, so it can hold pointers. */
struct entry {
    iop_time time;
    uint64_t rank;
    const struct iop_name *node, *fs, *part;
    const char *file;
    uint64_t line, narrow, present;
    uint32_t time_step;
    uint8_t side, kind;
    bool unsure;
    uint8_t job_size; /* with its NUL; 0 for none */
    uint64_t value[]; /* one for each bit of `present`, and then the job id */
};

enum { LARGEST_ENTRY = sizeof(struct entry) + sizeof(struct iop_counters) + IOP_JOB_ID_LIMIT + 1 };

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
    size_t words = (size_t)__builtin_popcountll(entry->present) + (entry->job_size + 7U) / 8;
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

int iop_sorter_add(struct iop_sorter *sorter, const struct iop_found *found,
                   struct iop_error *err) {
    const struct iop_reading *reading = found->reading;
    struct entry *entry = (void *)iop_buffer_room(&sorter->entries, LARGEST_ENTRY);
    size_t job_length = reading->job ? strnlen(reading->job, IOP_JOB_ID_LIMIT) : 0;
    *entry = (struct entry){ .time = reading->time,
                             .rank = iop_reading_rank(reading),
                             .node = reading->node,
                             .fs = reading->fs,
                             .part = reading->part,
                             .file = found->file,
                             .line = found->line,
                             .narrow = reading->narrow,
                             .present = reading->counters.present,
                             .time_step = reading->time_step,
                             .side = (uint8_t)reading->side,
                             .kind = (uint8_t)reading->kind,
                             .unsure = reading->unsure,
                             .job_size = (uint8_t)(reading->job ? job_length + 1 : 0) };
    uint64_t *value = entry->value;
    IOP_EACH_BIT (i, entry->present)
        *value++ = reading->counters.value[i];
    if (reading->job) {
        value[job_length / 8] = 0;
        memcpy(value, reading->job, job_length);
    }
    *IOP_PUSH(sorter->offsets) = sorter->entries.size;
    sorter->entries.size += size_of(entry);
    sorter->count++;
    return sorter->entries.size >= sorter->memory ? write_run(sorter, err) : 0;
}

static int give(const struct entry *entry, iop_found_taker take, void *context,
                struct iop_error *err) {
    struct iop_reading reading;
    iop_reading_init(&reading, entry->unsure);
    reading.node = entry->node;
    reading.fs = entry->fs;
    reading.part = entry->part;
    reading.time = entry->time;
    reading.side = entry->side;
    reading.kind = entry->kind;
    reading.narrow = entry->narrow;
    reading.time_step = entry->time_step;
    const uint64_t *value = entry->value;
    IOP_EACH_BIT (i, entry->present)
        iop_counters_set(&reading.counters, i, *value++);
    reading.job = entry->job_size ? (const char *)value : NULL;
    return take(context, &(struct iop_found){ &reading, entry->file, entry->line }, err);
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
    while (rc == 0 && count > 0) {
        rc = give(next_of(runs), take, context, err);
        runs->at += size_of(next_of(runs));
        rc = rc ? rc : load(sorter, runs, block_size, err);
        if (runs->at == runs->size)
            runs[0] = runs[--count];
        sift_down(runs, rc == 0 ? count : 0, 0);
    }
    free(blocks);
    free(runs);
    return rc;
}
