#include "runtime/input/merge.h"

#include "runtime/base/heap.h"

enum { MOST_OPEN_FILES = 64, SORT_MEMORY = 32 << 20, LINES_PER_METER_UPDATE = 1 << 14 };

struct merge_file {
    char *name;
    iop_time first;
    uint64_t size;
    bool sorted; /* its readings are in the sorter */
};

struct iop_merge {
    struct iop_input_context *input_context;
    struct iop_meter meter;
    IOP_VECTOR(struct merge_file) files;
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
struct merge_cursor {
    struct iop_reader reader;
    struct iop_found found; /* the reading at hand, which is NULL at the end */
    uint64_t consumed;
    IOP_VECTOR(struct kept_reading) kept;
    size_t count, at;
    bool has_complained;
};

struct iop_merge *iop_merge_create(struct iop_input_context *input_context,
                                   struct iop_meter meter) {
    struct iop_merge *merge = iop_alloc(sizeof *merge);
    merge->input_context = input_context;
    merge->meter = meter;
    merge->sorter = iop_reading_sort_create(SORT_MEMORY);
    return merge;
}

void iop_merge_destroy(struct iop_merge *merge) {
    if (!merge)
        return;
    IOP_EACH (file, merge->files)
        free(file->name);
    free(merge->files.item);
    IOP_EACH (name, merge->mixed_files)
        free(*name);
    free(merge->mixed_files.item);
    iop_reading_sort_destroy(merge->sorter);
    free(merge);
}

bool iop_merge_is_empty(const struct iop_merge *merge) {
    return merge->files.count == 0 && iop_reading_sort_count(merge->sorter) == 0;
}

void iop_merge_sort_next_time(struct iop_merge *merge) {
    merge->must_sort = true;
}

/* A gauge waits for its turn as a reading does. */
static const struct iop_reading *as_reading(const struct iop_record *record,
                                            struct iop_reading *reading) {
    if (record->type == IOP_READING)
        return record->reading;
    iop_reading_init(reading, false);
    reading->kind = IOP_READING_GAUGE;
    reading->side = IOP_SERVER;
    reading->node = record->gauge->node;
    reading->fs = record->gauge->fs;
    reading->part = record->gauge->server;
    reading->time = record->gauge->time;
    reading->metadata_target = record->gauge->metadata_target;
    iop_counters_copy(&reading->counters, &record->gauge->levels);
    return reading;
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
    struct merge_cursor *cursor = context;
    struct iop_reader *reader = &cursor->reader;
    struct iop_reading gauge;
    const struct iop_reading *reading = as_reading(record, &gauge);
    const char *lack = lack_of(reading);
    if (lack && !cursor->has_complained)
        iop_skip_line(&reader->input_context->skipped_lines, cursor->found.file,
                      reader->lines.number, lack);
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
static const struct iop_reading *reading_at(const struct merge_cursor *cursor) {
    struct kept_reading *kept = cursor->at < cursor->count ? &cursor->kept.item[cursor->at] : NULL;
    if (kept && kept->reading.job)
        kept->reading.job = kept->job;
    return kept ? &kept->reading : NULL;
}

/* *consumed is how much of the stream has been counted as done. */
static void show_progress(struct iop_merge *merge, const struct iop_stream *stream,
                          uint64_t *consumed, const char *task) {
    merge->done += iop_stream_consumed(stream) - *consumed;
    *consumed = iop_stream_consumed(stream);
    merge->meter.show(merge->meter.context, task, merge->done, merge->total);
}

static const struct iop_reading *next_kept(struct merge_cursor *cursor) {
    const struct iop_output out = { keep_reading, cursor };
    if (++cursor->at >= cursor->count) {
        cursor->at = cursor->count = 0;
        while (cursor->count == 0 && iop_reader_step(&cursor->reader, &out))
            ;
    }
    return reading_at(cursor);
}

/* The producer's short cut, where the reader has nothing to add to a line. NULL if there is none.
 */
static inline const struct iop_reading *next_usual(struct merge_cursor *cursor) {
    struct iop_reader *reader = &cursor->reader;
    if (!reader->producer->take_usual || reader->pdsh || cursor->at + 1 < cursor->count)
        return NULL;
    return reader->producer->take_usual(reader->self, &reader->lines);
}

static inline bool advance(struct iop_merge *merge, struct merge_cursor *cursor, const char *task) {
    const struct iop_reading *reading = next_usual(cursor);
    cursor->found.reading = reading = reading ? reading : next_kept(cursor);
    cursor->found.line = cursor->reader.lines.number;
    if (task && (++merge->steps % LINES_PER_METER_UPDATE == 0 || !reading))
        show_progress(merge, cursor->reader.stream, &cursor->consumed, task);
    return reading;
}

static int sort_rest(struct iop_merge *merge, struct merge_cursor *cursor, struct iop_error *err) {
    for (; cursor->found.reading; advance(merge, cursor, "sorting"))
        if (iop_reading_sort_add(merge->sorter, &cursor->found, err) != 0)
            return -1;
    return 0;
}

int iop_merge_add(struct iop_merge *merge, struct iop_reader *reader, struct iop_error *err) {
    struct iop_skipped_lines *skipped_lines = &merge->input_context->skipped_lines;
    uint64_t skipped_lines_before = skipped_lines->count;
    const char *name = iop_stream_name(reader->stream);
    struct merge_cursor cursor = { *reader,
                                   { .file = name },
                                   .consumed = iop_stream_consumed(reader->stream) };
    int rc = 0;
    if (advance(merge, &cursor, NULL)) {
        struct merge_file *file = IOP_PUSH(merge->files);
        *file = (struct merge_file){ iop_strdup(name), cursor.found.reading->time,
                                     iop_stream_size(reader->stream),
                                     !iop_stream_can_reopen(reader->stream) };
        cursor.found.file = file->name;
        merge->must_sort |= file->sorted;
        if (file->sorted)
            rc = sort_rest(merge, &cursor, err);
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

int iop_merge_add_samples(struct iop_merge *merge, struct iop_reader *reader,
                          const struct iop_output *jobs, struct iop_error *err) {
    char *name = iop_strdup(iop_stream_name(reader->stream));
    *IOP_PUSH(merge->mixed_files) = name;
    struct sample_file file = { merge->sorter, reader, name, jobs, err, 0 };
    uint64_t consumed = 0;
    merge->must_sort = true;
    while (file.rc == 0 && iop_reader_step(reader, &(struct iop_output){ sort_sample, &file }))
        if (++merge->steps % LINES_PER_METER_UPDATE == 0)
            show_progress(merge, reader->stream, &consumed, "sorting");
    return file.rc;
}

int iop_merge_add_found(struct iop_merge *merge, const struct iop_found *found,
                        struct iop_error *err) {
    merge->must_sort = true;
    return iop_reading_sort_add(merge->sorter, found, err);
}

static void close_cursor(struct merge_cursor *cursor) {
    if (!cursor)
        return;
    struct iop_stream *stream = cursor->reader.stream;
    iop_reader_close(&cursor->reader);
    iop_stream_close(stream);
    free(cursor->kept.item);
    free(cursor);
}

/* At its first reading, if it still has one. */
static struct merge_cursor *open_cursor(struct iop_merge *merge, const struct merge_file *file,
                                        const char *task, struct iop_error *err) {
    struct merge_cursor *cursor = iop_alloc(sizeof *cursor);
    struct iop_stream *stream = iop_stream_open(file->name, err);
    cursor->found.file = file->name;
    cursor->reader.stream = stream;
    if (stream && iop_stream_next(stream, err) > 0) {
        if (iop_reader_open(&cursor->reader, merge->input_context, stream, err) == 0) {
            advance(merge, cursor, task);
            return cursor;
        }
        iop_error_prefix(err, "%s", file->name);
    }
    close_cursor(cursor);
    return NULL;
}

static int compare_files(const void *a, const void *b) {
    return IOP_COMPARE(((const struct merge_file *)a)->first,
                       ((const struct merge_file *)b)->first);
}

static int open_next(struct iop_merge *merge, const struct merge_file *file,
                     struct iop_heap *cursors, struct iop_error *err) {
    if (cursors->count == MOST_OPEN_FILES)
        return IOP_DISORDER;
    struct merge_cursor *cursor = open_cursor(merge, file, "replaying", err);
    if (!cursor)
        return -1;
    if (cursor->found.reading)
        iop_heap_push(cursors,
                      (struct iop_heap_entry){ cursor->found.reading->time, .pointer = cursor });
    else
        close_cursor(cursor);
    return 0;
}

/* Gives the reading at hand, and then those that are before `until`. */
static int take_until(struct iop_merge *merge, struct merge_cursor *cursor, iop_time until,
                      iop_found_taker take, void *context, struct iop_error *err) {
    const struct iop_skipped_lines *skipped_lines = &merge->input_context->skipped_lines;
    int rc = 0;
    do
        rc = *skipped_lines->refusal.text ? iop_skipped_lines_check(skipped_lines, err)
                                          : take(context, &cursor->found, err);
    while (advance(merge, cursor, "replaying") && rc == 0 && cursor->found.reading->time < until);
    return rc;
}

/* A file is opened only when its time has come, so years of daily files need few handles. */
static int merge_files(struct iop_merge *merge, iop_found_taker take, void *context,
                       struct iop_error *err) {
    struct iop_heap cursors = { 0 };
    const struct merge_file *next = merge->files.item, *end = next + merge->files.count;
    int rc = 0;
    while (rc == 0 && (next < end || cursors.count > 0)) {
        if (cursors.count == 0 || (next < end && next->first <= iop_heap_least(&cursors))) {
            rc = open_next(merge, next++, &cursors, err);
            continue;
        }
        struct merge_cursor *cursor = cursors.item[0].pointer;
        /* A file that is open alone keeps its turn until the next one begins. */
        iop_time until = cursors.count > 1 ? IOP_NO_TIME : next < end ? next->first : IOP_FOREVER;
        rc = take_until(merge, cursor, until, take, context, err);
        if (cursor->found.reading)
            iop_heap_postpone(&cursors, cursor->found.reading->time);
        else
            close_cursor(iop_heap_pop(&cursors).pointer);
    }
    IOP_EACH (entry, cursors)
        close_cursor(entry->pointer);
    free(cursors.item);
    return rc;
}

static int sort_files(struct iop_merge *merge, struct iop_error *err) {
    IOP_EACH (file, merge->files) {
        if (file->sorted)
            continue;
        struct merge_cursor *cursor = open_cursor(merge, file, "sorting", err);
        int rc = cursor ? sort_rest(merge, cursor, err) : -1;
        close_cursor(cursor);
        if (rc != 0)
            return rc;
        file->sorted = true;
    }
    return 0;
}

struct metered_taker {
    struct iop_merge *merge;
    iop_found_taker take;
    void *context;
};

static int take_sorted(void *context, const struct iop_found *found, struct iop_error *err) {
    const struct metered_taker *taker = context;
    struct iop_merge *merge = taker->merge;
    if (++merge->done % LINES_PER_METER_UPDATE == 0)
        merge->meter.show(merge->meter.context, "replaying", merge->done,
                          iop_reading_sort_count(merge->sorter));
    return taker->take(taker->context, found, err);
}

int iop_merge_read(struct iop_merge *merge, iop_found_taker take, void *context,
                   struct iop_error *err) {
    struct iop_skipped_lines *skipped_lines = &merge->input_context->skipped_lines;
    int rc = 0;
    skipped_lines->count -= merge->repeated_skipped_lines;
    merge->done = merge->total = 0;
    IOP_EACH (file, merge->files)
        merge->total += file->sorted ? 0 : file->size;
    if ((merge->must_sort && sort_files(merge, err) != 0) ||
        iop_skipped_lines_check(skipped_lines, err) != 0)
        return -1;

    uint64_t skipped_lines_before = skipped_lines->count;
    merge->done = 0;
    if (merge->must_sort) {
        rc = iop_reading_sort_read(merge->sorter, take_sorted,
                                   &(struct metered_taker){ merge, take, context }, err);
    } else {
        IOP_SORT(merge->files, compare_files);
        rc = merge_files(merge, take, context, err);
    }
    merge->repeated_skipped_lines = skipped_lines->count - skipped_lines_before;
    merge->must_sort |= rc == IOP_DISORDER;
    return iop_skipped_lines_check(skipped_lines, err) ? -1 : rc;
}
