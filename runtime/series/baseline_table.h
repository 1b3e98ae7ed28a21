/* Keeps the baselines of job ids as small byte strings by key. A server can have 100,000, so little
 * room is lost to each, and changes go to a journal in place of whole saves. */
#ifndef IOP_RUNTIME_SERIES_BASELINE_TABLE_H
#define IOP_RUNTIME_SERIES_BASELINE_TABLE_H

#include "runtime/series/varint.h"
#include "schemas/formats/buffer.h"
#include "schemas/records/input.h"

struct iop_entry {
    struct iop_entry *next;
    iop_time time; /* when it was last read; in the journal, when it last changed */
    uint16_t key_size, size;
    uint16_t missed; /* listings that lacked it; not in the journal */
    uint16_t idle;   /* the most seconds before `time` that it last changed; nor is this */
    uint8_t bytes[]; /* the key, and then the value */
};

struct iop_bytes {
    const uint8_t *data;
    size_t size;
};

/* One of `count` parts of a table, of about equal size. */
struct iop_slice {
    size_t index, count;
};

/* Starts out zeroed. */
struct iop_baseline_table {
    struct iop_entry **bucket;
    size_t buckets, count, size; /* the last is that of all keys and values */
};

/* Where changes are noted, and the number that stands for the table there. */
struct iop_entry_journal {
    struct iop_buffer *changes; /* may be NULL */
    uint64_t table;
};

static inline struct iop_bytes iop_entry_value(const struct iop_entry *entry) {
    return (struct iop_bytes){ entry->bytes + entry->key_size, entry->size };
}

/* The link to the entry with this key, which is NULL if there is none. */
struct iop_entry **iop_baseline_table_find(struct iop_baseline_table *entries,
                                           struct iop_bytes key);

/* Adds or replaces the entry at a link that was just found. The value is not empty. */
void iop_baseline_table_put(struct iop_baseline_table *entries, struct iop_entry **link,
                            struct iop_bytes key, struct iop_bytes value, iop_time time,
                            struct iop_entry_journal journal);

/* Before nearly all entries are looked up: fetches a small table into the cache, which is much
 * faster all at once than entry by entry. */
void iop_baseline_table_prefetch(const struct iop_baseline_table *entries);

/* Removes those for which `keep`, which may change their time, is false. */
void iop_baseline_table_sift(struct iop_baseline_table *entries,
                             bool (*keep)(struct iop_entry *, void *), void *context,
                             struct iop_entry_journal journal);

/* Notes every entry of the slice as if it were new. */
void iop_baseline_table_dump(const struct iop_baseline_table *entries, struct iop_slice slice,
                             struct iop_entry_journal journal);

/* Makes the next change of a journal, after the table's number; to no table, if that is NULL.
 * Times are cut to `latest`. */
void iop_baseline_table_redo(struct iop_baseline_table *entries, struct iop_unpacker *in,
                             iop_time latest);

void iop_baseline_table_free(struct iop_baseline_table *entries);

#endif
