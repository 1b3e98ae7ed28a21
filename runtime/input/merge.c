#include "runtime/input/merge.h"

#include "runtime/base/heap.h"

enum { MOST_OPEN_FILES = 64, SORT_MEMORY = 32 << 20, LINES_PER_METER_UPDATE = 1 << 14 };

struct file {
    char *name;
    iop_time first;
    uint64_t size;
    bool sorted; /* its readings are in the sorter */
};

struct iop_merge {
    struct iop_input_context *input_context;
    struct iop_meter meter;
    IOP_VECTOR(struct file) files;
    IOP_VECTOR(char *) mixed_files; /* the names of those that went to the sorter at once */
    struct iop_reading_sort *sorter;
    bool must_sort;
    uint64_t repeated_skipped_lines; /* those that another reading would make again */
    uint64_t total, done, steps;     /* for the meter */
};

struct kept_reading {
    struct iop_reading reading;
    char job[IOP_JOB_ID_LIMIT + 1];
};

/* An open file, and the readings of its last line. */
struct cursor {
    struct iop_reader reader;
    const char *name;
    uint64_t consumed;
    IOP_VECTOR(struct kept_reading) kept;
    size_t count, at;
    bool has_complained;
};

struct iop_merge *iop_merge_create(struct iop_input_context *input_context,
                                   struct iop_meter meter) {
    struct iop_merge *collection = iop_alloc(sizeof *collection);
    collection->input_context = input_context;
    collection->meter = meter;
    collection->sorter = iop_reading_sort_create(SORT_MEMORY);
    return collection;
}

void iop_merge_destroy(struct iop_merge *collection) {
    if (!collection)
        return;
    IOP_EACH (file, collection->files)
        free(file->name);
    free(collection->files.item);
    IOP_EACH (name, collection->mixed_files)
        free(*name);
    free(collection->mixed_files.item);
    iop_reading_sort_destroy(collection->sorter);
    free(collection);
}

bool iop_merge_is_empty(const struct iop_merge *collection) {
    return collection->files.count == 0 && iop_reading_sort_count(collection->sorter) == 0;
}

void iop_merge_sort_next_time(struct iop_merge *collection) {
    collection->must_sort = true;
}

/* A gauge waits for its turn as a reading does. */
static const struct iop_reading *as_reading(const struct iop_record *record,
                                            struct iop_reading *input_context) {
    if (record->type == IOP_READING)
        return record->reading;
    iop_reading_init(input_context, false);
    input_context->kind = IOP_READING_GAUGE;
    input_context->side = IOP_SERVER;
    input_context->node = record->gauge->node;
    input_context->fs = record->gauge->fs;
    input_context->part = record->gauge->server;
    input_context->time = record->gauge->time;
    input_context->metadata_target = record->gauge->metadata_target;
    iop_counters_copy(&input_context->counters, &record->gauge->levels);
    return input_context;
}

/* Why a reading can be parsed but not replayed, or NULL. */
static const char *lack_of(const struct iop_reading *reading) {
    if (reading->time == IOP_NO_TIME || reading->undated)
        return "a snapshot has no time, so it can be parsed but not replayed; put a line "
               "\"# iopulse TIME NODE\" before it, or name its file NODE@TIME";
    if (!reading->node && reading->side == IOP_CLIENT)
        return "a snapshot names no node; put a line \"# iopulse TIME NODE\" before it, name its "
               "file NODE@TIME, or give --node NAME, or for a folder of each node --node "
               "FOLDER/%n/";
    if (!reading->node || (!reading->fs && reading->kind != IOP_READING_RESET))
        return "a snapshot does not say which target or mount it is of; save it with its path, "
               "as lctl get_param or tail -v do, have that in its file's name, or set "
               "lustre.device";
    return NULL;
}

static void keep_reading(void *context, const struct iop_record *record) {
    struct cursor *cursor = context;
    struct iop_reader *reader = &cursor->reader;
    struct iop_reading gauge;
    const struct iop_reading *reading = as_reading(record, &gauge);
    const char *lack = lack_of(reading);
    if (lack && !cursor->has_complained)
        iop_skip_line(&reader->input_context->skipped_lines, cursor->name, reader->lines.number,
                      lack);
    cursor->has_complained = lack;
    if (lack)
        return;
    struct kept_reading *kept = &IOP_AT(cursor->kept, cursor->count);
    cursor->count++;
    iop_reading_copy(&kept->reading, reading);
    if (reading->job)
        strncpy(kept->job, reading->job, IOP_JOB_ID_LIMIT);
}

/* NULL at the end. */
static const struct iop_reading *reading_at(const struct cursor *cursor) {
    struct kept_reading *kept = cursor->at < cursor->count ? &cursor->kept.item[cursor->at] : NULL;
    if (kept && kept->reading.job)
        kept->reading.job = kept->job;
    return kept ? &kept->reading : NULL;
}

/* *consumed is how much of the stream has been counted as done. */
static void show_progress(struct iop_merge *collection, const struct iop_stream *stream,
                          uint64_t *consumed, const char *task) {
    collection->done += iop_stream_consumed(stream) - *consumed;
    *consumed = iop_stream_consumed(stream);
    collection->meter.show(collection->meter.context, task, collection->done, collection->total);
}

static bool advance(struct iop_merge *collection, struct cursor *cursor, const char *task) {
    const struct iop_output out = { keep_reading, cursor };
    if (++cursor->at < cursor->count)
        return true;
    cursor->at = cursor->count = 0;
    while (cursor->count == 0 && iop_reader_step(&cursor->reader, &out))
        ;
    if (task && (++collection->steps % LINES_PER_METER_UPDATE == 0 || cursor->count == 0))
        show_progress(collection, cursor->reader.stream, &cursor->consumed, task);
    return cursor->count > 0;
}

static struct iop_found found_at(const struct cursor *cursor) {
    return (struct iop_found){ reading_at(cursor), NULL, cursor->name,
                               cursor->reader.lines.number };
}

static int sort_rest(struct iop_merge *collection, struct cursor *cursor, struct iop_error *err) {
    for (bool more = cursor->count > 0; more; more = advance(collection, cursor, "sorting")) {
        struct iop_found found = found_at(cursor);
        if (iop_reading_sort_add(collection->sorter, &found, err) != 0)
            return -1;
    }
    return 0;
}

int iop_merge_add(struct iop_merge *collection, struct iop_reader *reader, struct iop_error *err) {
    struct iop_skipped_lines *skipped_lines = &collection->input_context->skipped_lines;
    uint64_t skipped_lines_before = skipped_lines->count;
    const char *name = iop_stream_name(reader->stream);
    struct cursor cursor = { *reader, name, .consumed = iop_stream_consumed(reader->stream) };
    int rc = 0;
    if (advance(collection, &cursor, NULL)) {
        struct file *file = IOP_PUSH(collection->files);
        *file = (struct file){ iop_strdup(name), reading_at(&cursor)->time,
                               iop_stream_size(reader->stream),
                               !iop_stream_can_reopen(reader->stream) };
        cursor.name = file->name;
        collection->must_sort |= file->sorted;
        if (file->sorted)
            rc = sort_rest(collection, &cursor, err);
        else
            skipped_lines->count = skipped_lines_before; /* those lines will be read again */
    }
    *reader = cursor.reader;
    free(cursor.kept.item);
    return rc;
}

struct sample_file {
    struct iop_reading_sort *sorter;
    const struct iop_reader *reader;
    const char *name;
    const struct iop_output *jobs;
    struct iop_error *err;
    int rc;
};

static void sort_sample(void *context, const struct iop_record *record) {
    struct sample_file *file = context;
    struct iop_reading gauge;
    struct iop_found found = { .file = file->name, .line = file->reader->lines.number };
    if (record->type == IOP_JOB || record->type == IOP_PROBE || record->type == IOP_PROGRESS)
        file->jobs->take(file->jobs->context, record);
    else if (record->type == IOP_SAMPLE)
        found.sample = record->sample;
    else if (!lack_of(as_reading(record, &gauge)))
        found.reading = as_reading(record, &gauge);
    if (file->rc == 0 && (found.sample || found.reading))
        file->rc = iop_reading_sort_add(file->sorter, &found, file->err);
}

int iop_merge_add_samples(struct iop_merge *collection, struct iop_reader *reader,
                          const struct iop_output *jobs, struct iop_error *err) {
    char *name = iop_strdup(iop_stream_name(reader->stream));
    *IOP_PUSH(collection->mixed_files) = name;
    struct sample_file file = { collection->sorter, reader, name, jobs, err, 0 };
    uint64_t consumed = 0;
    collection->must_sort = true;
    while (file.rc == 0 && iop_reader_step(reader, &(struct iop_output){ sort_sample, &file }))
        if (++collection->steps % LINES_PER_METER_UPDATE == 0)
            show_progress(collection, reader->stream, &consumed, "sorting");
    return file.rc;
}

int iop_merge_add_found(struct iop_merge *collection, const struct iop_found *found,
                        struct iop_error *err) {
    collection->must_sort = true;
    return iop_reading_sort_add(collection->sorter, found, err);
}

static void close_cursor(struct cursor *cursor) {
    if (!cursor)
        return;
    struct iop_stream *stream = cursor->reader.stream;
    iop_reader_close(&cursor->reader);
    iop_stream_close(stream);
    free(cursor->kept.item);
    free(cursor);
}

/* At its first reading, if it still has one. */
static struct cursor *open_cursor(struct iop_merge *collection, const struct file *file,
                                  const char *task, struct iop_error *err) {
    struct cursor *cursor = iop_alloc(sizeof *cursor);
    struct iop_stream *stream = iop_stream_open(file->name, err);
    cursor->name = file->name;
    cursor->reader.stream = stream;
    if (stream && iop_stream_next(stream, err) > 0) {
        if (iop_reader_open(&cursor->reader, collection->input_context, stream, err) == 0) {
            advance(collection, cursor, task);
            return cursor;
        }
        iop_error_prefix(err, "%s", file->name);
    }
    close_cursor(cursor);
    return NULL;
}

static int compare_files(const void *a, const void *b) {
    return IOP_COMPARE(((const struct file *)a)->first, ((const struct file *)b)->first);
}

static int open_next(struct iop_merge *collection, const struct file *file,
                     struct iop_heap *cursors, struct iop_error *err) {
    if (cursors->count == MOST_OPEN_FILES)
        return IOP_DISORDER;
    struct cursor *cursor = open_cursor(collection, file, "replaying", err);
    if (!cursor)
        return -1;
    if (cursor->count > 0)
        iop_heap_push(cursors,
                      (struct iop_heap_entry){ reading_at(cursor)->time, .pointer = cursor });
    else
        close_cursor(cursor);
    return 0;
}

/* A file is opened only when its time has come, so years of daily files need few handles. */
static int merge(struct iop_merge *collection, iop_found_taker take, void *context,
                 struct iop_error *err) {
    struct iop_heap cursors = { 0 };
    const struct file *next = collection->files.item, *end = next + collection->files.count;
    int rc = 0;
    while (rc == 0 && (next < end || cursors.count > 0)) {
        if (cursors.count == 0 || (next < end && next->first <= iop_heap_least(&cursors))) {
            rc = open_next(collection, next++, &cursors, err);
            continue;
        }
        struct cursor *cursor = cursors.item[0].pointer;
        struct iop_found found = found_at(cursor);
        rc = iop_skipped_lines_check(&collection->input_context->skipped_lines, err);
        rc = rc ? rc : take(context, &found, err);
        if (advance(collection, cursor, "replaying"))
            iop_heap_postpone(&cursors, reading_at(cursor)->time);
        else
            close_cursor(iop_heap_pop(&cursors).pointer);
    }
    IOP_EACH (entry, cursors)
        close_cursor(entry->pointer);
    free(cursors.item);
    return rc;
}

static int sort_files(struct iop_merge *collection, struct iop_error *err) {
    IOP_EACH (file, collection->files) {
        if (file->sorted)
            continue;
        struct cursor *cursor = open_cursor(collection, file, "sorting", err);
        int rc = cursor ? sort_rest(collection, cursor, err) : -1;
        close_cursor(cursor);
        if (rc != 0)
            return rc;
        file->sorted = true;
    }
    return 0;
}

struct metered_taker {
    struct iop_merge *collection;
    iop_found_taker take;
    void *context;
};

static int take_sorted(void *context, const struct iop_found *found, struct iop_error *err) {
    const struct metered_taker *taker = context;
    struct iop_merge *collection = taker->collection;
    if (++collection->done % LINES_PER_METER_UPDATE == 0)
        collection->meter.show(collection->meter.context, "replaying", collection->done,
                               iop_reading_sort_count(collection->sorter));
    return taker->take(taker->context, found, err);
}

int iop_merge_read(struct iop_merge *collection, iop_found_taker take, void *context,
                   struct iop_error *err) {
    struct iop_skipped_lines *skipped_lines = &collection->input_context->skipped_lines;
    int rc = 0;
    skipped_lines->count -= collection->repeated_skipped_lines;
    collection->done = collection->total = 0;
    IOP_EACH (file, collection->files)
        collection->total += file->sorted ? 0 : file->size;
    if ((collection->must_sort && sort_files(collection, err) != 0) ||
        iop_skipped_lines_check(skipped_lines, err) != 0)
        return -1;

    uint64_t skipped_lines_before = skipped_lines->count;
    collection->done = 0;
    if (collection->must_sort) {
        rc = iop_reading_sort_read(collection->sorter, take_sorted,
                                   &(struct metered_taker){ collection, take, context }, err);
    } else {
        IOP_SORT(collection->files, compare_files);
        rc = merge(collection, take, context, err);
    }
    collection->repeated_skipped_lines = skipped_lines->count - skipped_lines_before;
    collection->must_sort |= rc == IOP_DISORDER;
    return iop_skipped_lines_check(skipped_lines, err) ? -1 : rc;
}
