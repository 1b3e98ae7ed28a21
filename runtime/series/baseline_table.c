#include "runtime/series/baseline_table.h"

#include "runtime/base/map.h"
#include "runtime/base/memory.h"

static struct iop_entry **bucket_of(const struct iop_baseline_table *entries, const uint8_t *key,
                                    size_t size) {
    return &entries->bucket[iop_hash(key, size) & (entries->buckets - 1)];
}

static void grow(struct iop_baseline_table *entries) {
    struct iop_baseline_table old = *entries;
    entries->buckets = IOP_MAX(16, 2 * old.buckets);
    entries->bucket = iop_alloc(entries->buckets * sizeof(struct iop_entry *));
    for (size_t i = 0; i < old.buckets; i++) {
        for (struct iop_entry *entry = old.bucket[i], *next = NULL; entry; entry = next) {
            struct iop_entry **bucket = bucket_of(entries, entry->bytes, entry->key_size);
            next = entry->next;
            entry->next = *bucket;
            *bucket = entry;
        }
    }
    free(old.bucket);
}

struct iop_entry **iop_baseline_table_find(struct iop_baseline_table *entries,
                                           struct iop_bytes key) {
    if (entries->count >= entries->buckets)
        grow(entries);
    struct iop_entry **link = bucket_of(entries, key.data, key.size);
    while (*link &&
           ((*link)->key_size != key.size || memcmp((*link)->bytes, key.data, key.size) != 0))
        link = &(*link)->next;
    return link;
}

/* A change is the table, the time, two sizes, the key and the value. A removal has no value. */
static void note(struct iop_entry_journal journal, const struct iop_entry *entry, size_t size) {
    if (!journal.changes)
        return;
    uint8_t head[4 * IOP_PACKED_NUMBER], *end = iop_pack_number(head, journal.table);
    end = iop_pack_number(end, (uint64_t)entry->time);
    end = iop_pack_number(iop_pack_number(end, entry->key_size), size);
    iop_buffer_add(journal.changes, head, (size_t)(end - head));
    iop_buffer_add(journal.changes, entry->bytes, entry->key_size + size);
}

static void remove_at(struct iop_baseline_table *entries, struct iop_entry **link) {
    struct iop_entry *entry = *link;
    *link = entry->next;
    entries->count--;
    entries->size -= (size_t)entry->key_size + entry->size;
    free(entry);
}

static void insert_at(struct iop_baseline_table *entries, struct iop_entry **link,
                      struct iop_bytes key, size_t size) {
    struct iop_entry *entry = iop_alloc(sizeof *entry + key.size + size);
    *entry = (struct iop_entry){ *link, .key_size = (uint16_t)key.size, .size = (uint16_t)size };
    memcpy(entry->bytes, key.data, key.size);
    *link = entry;
    entries->count++;
    entries->size += key.size + size;
}

void iop_baseline_table_put(struct iop_baseline_table *entries, struct iop_entry **link,
                            struct iop_bytes key, struct iop_bytes value, iop_time time,
                            struct iop_entry_journal journal) {
    if (!*link || (*link)->size != value.size) {
        if (*link)
            remove_at(entries, link);
        insert_at(entries, link, key, value.size);
    }
    struct iop_entry *entry = *link;
    entry->time = time;
    entry->missed = entry->idle = 0;
    memcpy(entry->bytes + key.size, value.data, value.size);
    note(journal, entry, entry->size);
}

/* A walk by buckets meets the entries in no order that the cache could foresee. */
enum { AHEAD = 16 };

static void prefetch_bucket(const struct iop_baseline_table *entries, size_t index) {
    if (index < entries->buckets)
        __builtin_prefetch(entries->bucket[index]);
}

void iop_baseline_table_prefetch(const struct iop_baseline_table *entries) {
    enum { MOST_IN_CACHE = 2048 };
    if (entries->buckets > MOST_IN_CACHE)
        return;
    for (size_t i = 0; i < entries->buckets; i++)
        prefetch_bucket(entries, i);
    for (size_t i = 0; i < entries->buckets; i++) {
        const struct iop_entry *entry = entries->bucket[i];
        if (entry) {
            __builtin_prefetch(entry->bytes + entry->key_size + entry->size);
            __builtin_prefetch(entry->next);
        }
    }
}

void iop_baseline_table_sift(struct iop_baseline_table *entries,
                             bool (*keep)(struct iop_entry *, void *), void *context,
                             struct iop_entry_journal journal) {
    for (size_t i = 0; i < entries->buckets; i++) {
        prefetch_bucket(entries, i + AHEAD);
        for (struct iop_entry **link = &entries->bucket[i]; *link;) {
            if (keep(*link, context)) {
                link = &(*link)->next;
                continue;
            }
            note(journal, *link, 0);
            remove_at(entries, link);
        }
    }
}

void iop_baseline_table_dump(const struct iop_baseline_table *entries, struct iop_slice slice,
                             struct iop_entry_journal journal) {
    for (size_t i = slice.index; i < entries->buckets; i += slice.count) {
        prefetch_bucket(entries, i + AHEAD * slice.count);
        for (const struct iop_entry *entry = entries->bucket[i]; entry; entry = entry->next)
            note(journal, entry, entry->size);
    }
}

void iop_baseline_table_redo(struct iop_baseline_table *entries, struct iop_unpacker *in,
                             iop_time latest) {
    iop_time time = (iop_time)iop_unpack_number(in);
    size_t key_size = iop_unpack_number(in), size = iop_unpack_number(in);
    if (!in->at || (key_size | size) > UINT16_MAX || key_size + size > (size_t)(in->end - in->at)) {
        in->at = NULL;
        return;
    }
    struct iop_bytes key = { in->at, key_size }, value = { in->at + key_size, size };
    struct iop_entry **link = entries ? iop_baseline_table_find(entries, key) : NULL;
    in->at += key_size + size;
    if (link && size > 0)
        iop_baseline_table_put(entries, link, key, value, IOP_MIN(time, latest),
                               (struct iop_entry_journal){ 0 });
    else if (link && *link)
        remove_at(entries, link);
}

void iop_baseline_table_free(struct iop_baseline_table *entries) {
    for (size_t i = 0; i < entries->buckets; i++)
        while (entries->bucket[i])
            remove_at(entries, &entries->bucket[i]);
    free(entries->bucket);
    *entries = (struct iop_baseline_table){ 0 };
}
