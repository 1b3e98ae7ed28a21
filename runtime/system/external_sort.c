#include "runtime/system/external_sort.h"

enum { LEAST_BLOCK = 4096 };

struct frame {
    uint64_t size; /* with this word and the padding */
    uint64_t item[];
};

/* A sorted part of the file, and the piece of it that is in memory. */
struct iop_external_sort_run {
    uint64_t loaded, end;
    struct iop_buffer block;
    size_t at;
};

static struct frame *frame_at(const struct iop_buffer *frames, size_t offset) {
    return (void *)(frames->data + offset);
}

static int compare_offsets(const void *a, const void *b, void *context) {
    const struct iop_external_sort *sort = context;
    size_t x = *(const size_t *)a, y = *(const size_t *)b;
    int order =
        sort->compare(frame_at(&sort->unsorted, x)->item, frame_at(&sort->unsorted, y)->item);
    return order ? order : IOP_COMPARE(x, y);
}

static void write_run(struct iop_external_sort *sort) {
    if (sort->offsets.count == 0)
        return;
    qsort_r(sort->offsets.item, sort->offsets.count, sizeof(size_t), compare_offsets, sort);
    for (size_t i = 0; i < sort->offsets.count && !*sort->failure.text; i++) {
        const struct frame *frame = frame_at(&sort->unsorted, sort->offsets.item[i]);
        iop_buffer_add(&sort->scratch.tail, frame, frame->size);
        iop_scratch_settle(&sort->scratch, &sort->failure);
    }
    *IOP_PUSH(sort->run_ends) = iop_scratch_size(&sort->scratch);
    sort->unsorted.size = sort->offsets.count = 0;
}

void iop_external_sort_add(struct iop_external_sort *sort, const void *item, size_t size) {
    size_t words = (size + 7) / 8, framed = sizeof(struct frame) + 8 * words;
    uint64_t *room = (void *)iop_buffer_room(&sort->unsorted, framed);
    room[words] = 0; /* the padding goes to the file too */
    room[0] = framed;
    memcpy(room + 1, item, size);
    *IOP_PUSH(sort->offsets) = sort->unsorted.size;
    sort->unsorted.size += framed;
    sort->count++;
    if (sort->unsorted.size >= sort->memory)
        write_run(sort);
}

int iop_external_sort_check(const struct iop_external_sort *sort, struct iop_error *err) {
    return *sort->failure.text ? iop_fail(err, "%s", sort->failure.text) : 0;
}

void iop_external_sort_free(struct iop_external_sort *sort) {
    iop_buffer_free(&sort->unsorted);
    iop_scratch_free(&sort->scratch);
    free(sort->offsets.item);
    free(sort->run_ends.item);
    *sort = (struct iop_external_sort){ .compare = sort->compare, .memory = sort->memory };
}

/* Makes sure that the run's next item is in memory. Returns false if it has none. */
static bool load(const struct iop_external_sort_reader *reader, struct iop_external_sort_run *run) {
    struct iop_external_sort *sort = reader->sort;
    while (!*sort->failure.text) {
        size_t kept = run->block.size - run->at;
        size_t needed = kept ? frame_at(&run->block, run->at)->size : 0;
        if ((kept && kept >= needed) || run->loaded == run->end)
            return kept > 0;
        size_t more = IOP_MIN(IOP_MAX(reader->block_size, needed) - kept, run->end - run->loaded);
        if (kept)
            memmove(run->block.data, run->block.data + run->at, kept);
        run->at = 0;
        run->block.size = kept;
        iop_scratch_read(&sort->scratch, iop_buffer_room(&run->block, more), more, run->loaded,
                         &sort->failure);
        run->block.size += more;
        run->loaded += more;
    }
    return false;
}

static struct frame *next_of(const struct iop_external_sort_run *run) {
    return frame_at(&run->block, run->at);
}

static bool comes_before(const struct iop_external_sort *sort,
                         const struct iop_external_sort_run *a,
                         const struct iop_external_sort_run *b) {
    int order = sort->compare(next_of(a)->item, next_of(b)->item);
    return order ? order < 0 : a->end < b->end;
}

static void sift_down(const struct iop_external_sort_reader *reader, size_t at) {
    struct iop_external_sort_run *runs = reader->runs.item;
    size_t count = reader->runs.count;
    for (size_t child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && comes_before(reader->sort, &runs[child + 1], &runs[child]);
        if (comes_before(reader->sort, &runs[at], &runs[child]))
            break;
        struct iop_external_sort_run parent = runs[at];
        runs[at] = runs[child];
        runs[child] = parent;
    }
}

void iop_external_sort_open(struct iop_external_sort_reader *reader,
                            struct iop_external_sort *sort) {
    write_run(sort);
    iop_buffer_free(&sort->unsorted);
    size_t share = sort->memory / 8 / (sort->run_ends.count + 1) / 8 * 8;
    *reader = (struct iop_external_sort_reader){ sort, .block_size = IOP_MAX(LEAST_BLOCK, share) };
    for (size_t i = 0; i < sort->run_ends.count; i++) {
        struct iop_external_sort_run run = { .loaded = i ? sort->run_ends.item[i - 1] : 0,
                                             .end = sort->run_ends.item[i] };
        if (load(reader, &run))
            *IOP_PUSH(reader->runs) = run;
        else
            iop_buffer_free(&run.block);
    }
    for (size_t i = reader->runs.count; i-- > 0;)
        sift_down(reader, i);
}

static void pass_first(struct iop_external_sort_reader *reader) {
    struct iop_external_sort_run *first = reader->runs.item;
    first->at += next_of(first)->size;
    if (!load(reader, first)) {
        iop_buffer_free(&first->block);
        *first = reader->runs.item[--reader->runs.count];
    }
    sift_down(reader, 0);
}

void *iop_external_sort_next(struct iop_external_sort_reader *reader) {
    if (reader->has_begun && reader->runs.count > 0)
        pass_first(reader);
    reader->has_begun = true;
    bool has_more = reader->runs.count > 0 && !*reader->sort->failure.text;
    return has_more ? next_of(reader->runs.item)->item : NULL;
}

void iop_external_sort_close(struct iop_external_sort_reader *reader) {
    IOP_EACH (run, reader->runs)
        iop_buffer_free(&run->block);
    free(reader->runs.item);
    *reader = (struct iop_external_sort_reader){ 0 };
}
