#include "runtime/notify/store.h"

#include "runtime/base/calendar.h"
#include "runtime/base/map.h"
#include "runtime/base/memory.h"
#include "runtime/base/scan.h"
#include "runtime/system/checksum.h"
#include "schemas/formats/buffer.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

/* With each new entry, so that expired ones go faster than they come. */
enum { MOST_PURGED = 2 };

struct stored_entry {
    struct iop_notify_entry entry;
    size_t index; /* in `all` */
    bool is_listed;
};

struct iop_notify_store {
    const struct iop_notify_backend *backend;
    void *self;
    IOP_VECTOR(struct stored_entry *) all;
    struct iop_map by_key;
};

struct iop_notify_store *iop_notify_store_create(const struct iop_notify_backend *backend,
                                                 void *self) {
    struct iop_notify_store *store = iop_alloc(sizeof *store);
    store->backend = backend;
    store->self = self;
    return store;
}

static struct stored_entry *find(const struct iop_notify_store *store, const char *key) {
    return iop_map_get(&store->by_key, key, strlen(key));
}

static void forget(struct iop_notify_store *store, struct stored_entry *stored) {
    struct stored_entry *last = store->all.item[--store->all.count];
    store->all.item[last->index = stored->index] = last;
    iop_map_remove(&store->by_key, stored->entry.key, strlen(stored->entry.key));
    free(stored->entry.key);
    free(stored->entry.value);
    free(stored);
}

void iop_notify_store_destroy(struct iop_notify_store *store) {
    if (!store)
        return;
    while (store->all.count > 0)
        forget(store, store->all.item[0]);
    store->backend->destroy(store->self);
    iop_map_free(&store->by_key);
    free((void *)store->all.item);
    free(store);
}

/* The text is the time of expiry in microseconds, a line end, and the value. */
void iop_notify_store_learn(struct iop_notify_store *store, const char *key, const char *text) {
    uint64_t until = 0;
    const char *end = text ? iop_scan_digits(text, &until) : NULL;
    struct stored_entry *stored = find(store, key);
    if (stored)
        forget(store, stored);
    if (!end || *end != '\n')
        return;
    stored = iop_alloc(sizeof *stored);
    *stored = (struct stored_entry){ { iop_strdup(key), iop_strdup(end + 1), (iop_time)until },
                                     store->all.count,
                                     true };
    *IOP_PUSH(store->all) = stored;
    iop_map_put(&store->by_key, key, strlen(key), stored);
}

void iop_notify_store_begin_listing(struct iop_notify_store *store) {
    IOP_EACH (stored, store->all)
        (*stored)->is_listed = false;
}

bool iop_notify_store_confirm(struct iop_notify_store *store, const char *key) {
    struct stored_entry *stored = find(store, key);
    if (stored)
        stored->is_listed = true;
    return stored;
}

void iop_notify_store_end_listing(struct iop_notify_store *store) {
    for (size_t i = store->all.count; i-- > 0;)
        if (!store->all.item[i]->is_listed)
            forget(store, store->all.item[i]);
}

int iop_notify_store_refresh(struct iop_notify_store *store, struct iop_error *err) {
    return store->backend->load(store->self, store, err);
}

const struct iop_notify_entry *iop_notify_store_get(const struct iop_notify_store *store,
                                                    const char *key) {
    const struct stored_entry *stored = find(store, key);
    return stored && stored->entry.until > iop_wall_clock() ? &stored->entry : NULL;
}

const struct iop_notify_entry *iop_notify_store_next(const struct iop_notify_store *store,
                                                     const char *prefix, size_t *cursor) {
    iop_time now = iop_wall_clock();
    while (*cursor < store->all.count) {
        const struct iop_notify_entry *entry = &store->all.item[(*cursor)++]->entry;
        if (entry->until > now && iop_starts_with(entry->key, prefix))
            return entry;
    }
    return NULL;
}

static int save(struct iop_notify_store *store, const char *key, const char *text,
                struct iop_error *err) {
    if (store->backend->save(store->self, key, text, err) != 0)
        return -1;
    iop_notify_store_learn(store, key, text);
    return 0;
}

/* A day late, so that a host whose clock is ahead deletes nothing that others still need. */
static void purge(struct iop_notify_store *store) {
    iop_time limit = iop_wall_clock() - IOP_DAY;
    struct iop_error ignored;
    for (size_t i = store->all.count, tried = 0; i-- > 0 && tried < MOST_PURGED;) {
        if (store->all.item[i]->entry.until > limit)
            continue;
        tried++;
        save(store, store->all.item[i]->entry.key, NULL, &ignored);
    }
}

int iop_notify_store_put(struct iop_notify_store *store, const char *key, const char *value,
                         iop_time until, struct iop_error *err) {
    char *text = iop_format("%" PRId64 "\n%s", until, value);
    int rc = save(store, key, text, err);
    free(text);
    if (rc == 0)
        purge(store);
    return rc;
}

int iop_notify_store_remove(struct iop_notify_store *store, const char *key,
                            struct iop_error *err) {
    return save(store, key, NULL, err);
}

char *iop_notify_key(const char *kind, const char *subject_format, ...) {
    char *subject = NULL;
    va_list arguments;
    va_start(arguments, subject_format);
    if (vasprintf(&subject, subject_format, arguments) < 0)
        iop_out_of_memory();
    va_end(arguments);
    char *key = iop_format("%s-%016" PRIx64, kind, iop_stable_hash(subject));
    free(subject);
    return key;
}
