#include "runtime/files/collection.h"

#include "runtime/util/heap.h"

enum { MOST_OPEN_FILES = 64, SORT_MEMORY = 32 << 20, LINES_PER_METER_UPDATE = 1 << 14 };

struct file {
    char *name;
    iop_time first;
    uint64_t size;
    bool sorted; /* its readings are in the sorter */
};

struct iop_collection {
    struct iop_reading_room *room;
    struct iop_meter meter;
    IOP_VECTOR(struct file) files;
    struct iop_sorter *sorter;
    bool must_sort;
    uint64_t repeated_complaints; /* those that another reading would make again */
    uint64_t total, done, steps;  /* for the meter */
};

/* An open file and its next reading. A line gives at most one. */
struct cursor {
    struct iop_reader reader;
    const char *name;
    uint64_t consumed;
    bool has_reading;
    struct iop_reading reading;
    char job[IOP_JOB_ID_LIMIT + 1];
};

struct iop_collection *iop_collection_create(struct iop_reading_room *room,
                                             struct iop_meter meter) {
    struct iop_collection *collection = iop_alloc(sizeof *collection);
    collection->room = room;
    collection->meter = meter;
    collection->sorter = iop_sorter_create(SORT_MEMORY);
    return collection;
}

void iop_collection_destroy(struct iop_collection *collection) {
    if (!collection)
        return;
    IOP_EACH (file, collection->files)
        free(file->name);
    free(collection->files.item);
    iop_sorter_destroy(collection->sorter);
    free(collection);
}

bool iop_collection_is_empty(const struct iop_collection *collection) {
    return collection->files.count == 0 && iop_sorter_count(collection->sorter) == 0;
}

static void keep_reading(void *context, const struct iop_record *record) {
    struct cursor *cursor = context;
    const struct iop_reading *reading = record->reading;
    memcpy(&cursor->reading, reading, offsetof(struct iop_reading, counters));
    iop_counters_copy(&cursor->reading.counters, &reading->counters);
    if (reading->job)
        cursor->reading.job = strncpy(cursor->job, reading->job, IOP_JOB_ID_LIMIT);
    cursor->has_reading = true;
}

/* *consumed is how much of the stream has been counted as done. */
static void show_progress(struct iop_collection *collection, const struct iop_stream *stream,
                          uint64_t *consumed, const char *task) {
    collection->done += iop_stream_consumed(stream) - *consumed;
    *consumed = iop_stream_consumed(stream);
    collection->meter.show(collection->meter.context, task, collection->done, collection->total);
}

static bool advance(struct iop_collection *collection, struct cursor *cursor, const char *task) {
    const struct iop_output out = { keep_reading, cursor };
    cursor->has_reading = false;
    while (!cursor->has_reading && iop_reader_step(&cursor->reader, &out))
        ;
    if (task && (++collection->steps % LINES_PER_METER_UPDATE == 0 || !cursor->has_reading))
        show_progress(collection, cursor->reader.stream, &cursor->consumed, task);
    return cursor->has_reading;
}

static struct iop_found found_at(const struct cursor *cursor) {
    return (struct iop_found){ &cursor->reading, NULL, cursor->name, cursor->reader.lines.number };
}

static int sort_rest(struct iop_collection *collection, struct cursor *cursor,
                     struct iop_error *err) {
    for (bool more = cursor->has_reading; more; more = advance(collection, cursor, "sorting")) {
        struct iop_found found = found_at(cursor);
        if (iop_sorter_add(collection->sorter, &found, err) != 0)
            return -1;
    }
    return 0;
}

int iop_collection_add(struct iop_collection *collection, struct iop_reader *reader,
                       struct iop_error *err) {
    struct iop_complaints *complaints = &collection->room->complaints;
    uint64_t complaints_before = complaints->count;
    struct cursor cursor = { .reader = *reader, .consumed = iop_stream_consumed(reader->stream) };
    const char *name = iop_stream_name(reader->stream);
    int rc = 0;
    if (advance(collection, &cursor, NULL) && cursor.reading.time == IOP_NO_TIME) {
        rc = iop_fail(err, "%s: a %s file has no times, so it can be parsed but not replayed", name,
                      reader->producer->plugin.name);
    } else if (cursor.has_reading) {
        struct file *file = IOP_PUSH(collection->files);
        *file =
            (struct file){ iop_strdup(name), cursor.reading.time, iop_stream_size(reader->stream),
                           !iop_stream_can_reopen(reader->stream) };
        cursor.name = file->name;
        collection->must_sort |= file->sorted;
        if (file->sorted)
            rc = sort_rest(collection, &cursor, err);
        else
            complaints->count = complaints_before; /* those lines will be read again */
    }
    *reader = cursor.reader;
    return rc;
}

struct sample_file {
    struct iop_sorter *sorter;
    const struct iop_output *jobs;
    struct iop_error *err;
    int rc;
};

static void sort_sample(void *context, const struct iop_record *record) {
    struct sample_file *file = context;
    if (record->type == IOP_SAMPLE)
        file->rc = iop_sorter_add(file->sorter, &(struct iop_found){ .sample = record->sample },
                                  file->err);
    else
        file->jobs->take(file->jobs->context, record);
}

int iop_collection_add_samples(struct iop_collection *collection, struct iop_reader *reader,
                               const struct iop_output *jobs, struct iop_error *err) {
    struct sample_file file = { collection->sorter, jobs, err, 0 };
    uint64_t consumed = 0;
    collection->must_sort = true;
    while (file.rc == 0 && iop_reader_step(reader, &(struct iop_output){ sort_sample, &file }))
        if (++collection->steps % LINES_PER_METER_UPDATE == 0)
            show_progress(collection, reader->stream, &consumed, "sorting");
    return file.rc;
}

static void close_cursor(struct cursor *cursor) {
    if (!cursor)
        return;
    struct iop_stream *stream = cursor->reader.stream;
    iop_reader_close(&cursor->reader);
    iop_stream_close(stream);
    free(cursor);
}

/* At its first reading, if it still has one. */
static struct cursor *open_cursor(struct iop_collection *collection, const struct file *file,
                                  const char *task, struct iop_error *err) {
    struct cursor *cursor = iop_alloc(sizeof *cursor);
    struct iop_stream *stream = iop_stream_open(file->name, err);
    cursor->name = file->name;
    cursor->reader.stream = stream;
    if (stream && iop_stream_next(stream, err) > 0) {
        if (iop_reader_open(&cursor->reader, collection->room, stream, err) == 0) {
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

static int open_next(struct iop_collection *collection, const struct file *file,
                     struct iop_heap *cursors, struct iop_error *err) {
    if (cursors->count == MOST_OPEN_FILES)
        return IOP_DISORDER;
    struct cursor *cursor = open_cursor(collection, file, "replaying", err);
    if (!cursor)
        return -1;
    if (cursor->has_reading)
        iop_heap_push(cursors, (struct iop_heap_entry){ cursor->reading.time, .pointer = cursor });
    else
        close_cursor(cursor);
    return 0;
}

/* A file is opened only when its time has come, so years of daily files need few handles. */
static int merge(struct iop_collection *collection, iop_found_taker take, void *context,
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
        rc = take(context, &found, err);
        if (advance(collection, cursor, "replaying"))
            iop_heap_postpone(&cursors, cursor->reading.time);
        else
            close_cursor(iop_heap_pop(&cursors).pointer);
    }
    IOP_EACH (entry, cursors)
        close_cursor(entry->pointer);
    free(cursors.item);
    return rc;
}

static int sort_files(struct iop_collection *collection, struct iop_error *err) {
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
    struct iop_collection *collection;
    iop_found_taker take;
    void *context;
};

static int take_sorted(void *context, const struct iop_found *found, struct iop_error *err) {
    const struct metered_taker *taker = context;
    struct iop_collection *collection = taker->collection;
    if (++collection->done % LINES_PER_METER_UPDATE == 0)
        collection->meter.show(collection->meter.context, "replaying", collection->done,
                               iop_sorter_count(collection->sorter));
    return taker->take(taker->context, found, err);
}

int iop_collection_read(struct iop_collection *collection, iop_found_taker take, void *context,
                        struct iop_error *err) {
    struct iop_complaints *complaints = &collection->room->complaints;
    int rc = 0;
    complaints->count -= collection->repeated_complaints;
    collection->done = collection->total = 0;
    IOP_EACH (file, collection->files)
        collection->total += file->sorted ? 0 : file->size;
    if (collection->must_sort && sort_files(collection, err) != 0)
        return -1;

    uint64_t complaints_before = complaints->count;
    collection->done = 0;
    if (collection->must_sort) {
        rc = iop_sorter_read(collection->sorter, take_sorted,
                             &(struct metered_taker){ collection, take, context }, err);
    } else {
        IOP_SORT(collection->files, compare_files);
        rc = merge(collection, take, context, err);
    }
    collection->repeated_complaints = complaints->count - complaints_before;
    collection->must_sort |= rc == IOP_DISORDER;
    return rc;
}
