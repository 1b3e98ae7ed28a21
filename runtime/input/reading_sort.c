#include "runtime/input/reading_sort.h"

#include "runtime/series/series.h"
#include "runtime/system/external_sort.h"

struct sort_entry {
    uint64_t rank; /* a sample's is its hash, which puts copies side by side */
    struct iop_packed_reading packed;
};

struct iop_reading_sort {
    struct iop_external_sort external_sort;
    struct iop_buffer entry; /* the one at hand */
};

/* Of two equal readings, the one that is surely whole comes first. */
static int compare(const void *first, const void *second) {
    const struct sort_entry *a = first, *b = second;
    if (a->packed.time != b->packed.time)
        return IOP_COMPARE(a->packed.time, b->packed.time);
    return a->rank != b->rank ? IOP_COMPARE(a->rank, b->rank) : a->packed.unsure - b->packed.unsure;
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

int iop_reading_sort_add(struct iop_reading_sort *sorter, const struct iop_found *found,
                         struct iop_error *err) {
    sorter->entry.size = 0;
    iop_buffer_add(&sorter->entry, &(uint64_t){ 0 }, offsetof(struct sort_entry, packed));
    iop_reading_pack(&sorter->entry, found);
    struct sort_entry *entry = (void *)sorter->entry.data;
    entry->rank =
        found->sample ? iop_packed_sample_hash(&entry->packed) : iop_reading_rank(found->reading);
    iop_external_sort_add(&sorter->external_sort, entry, sorter->entry.size);
    return iop_external_sort_check(&sorter->external_sort, err);
}

static int give(const struct sort_entry *entry, iop_found_taker take, void *context,
                struct iop_error *err) {
    union iop_unpacked_reading body;
    struct iop_found found = iop_reading_unpack(&entry->packed, &body);
    return take(context, &found, err);
}

int iop_reading_sort_read(struct iop_reading_sort *sorter, iop_found_taker take, void *context,
                          struct iop_error *err) {
    struct iop_external_sort_reader reader;
    iop_time last_time = IOP_NO_TIME;
    uint64_t last_rank = 0;
    int rc = 0;
    iop_external_sort_open(&reader, &sorter->external_sort);
    for (const struct sort_entry *entry = NULL;
         rc == 0 && (entry = iop_external_sort_next(&reader));) {
        if (!entry->packed.is_sample || entry->packed.time != last_time || entry->rank != last_rank)
            rc = give(entry, take, context, err);
        last_time = entry->packed.time;
        last_rank = entry->rank;
    }
    iop_external_sort_close(&reader);
    return rc ? rc : iop_external_sort_check(&sorter->external_sort, err);
}
