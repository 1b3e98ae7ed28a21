/* The store keeps the few facts that decide whether people are told of an alert: the silences, the
 * alerts that they have held back, and the mails that were sent. They outlast a restart, and are
 * shared between `iopulse run` and `iopulse silence`.
 *
 * Each is a text under a key, until a time after which it is deleted. They are kept in a compacted
 * Kafka topic (runtime/consume/notify_topic.h), or without Kafka in the state folder
 * (runtime/notify/folder.h). A store belongs to one thread. */
#ifndef IOP_RUNTIME_NOTIFY_STORE_H
#define IOP_RUNTIME_NOTIFY_STORE_H

#include "runtime/base/error.h"
#include "schemas/records/input.h"

#include <stdbool.h>

struct iop_notify_store;

void iop_notify_store_destroy(struct iop_notify_store *store); /* accepts NULL */

/* Reads what others have changed. After a failure, the store still has what it knew. */
int iop_notify_store_refresh(struct iop_notify_store *store, struct iop_error *err);

struct iop_notify_entry {
    char *key, *value;
    iop_time until;
};

/* These give only entries that have not expired, or NULL. An entry lasts until the store changes.
 * *cursor starts at 0. */
const struct iop_notify_entry *iop_notify_store_get(const struct iop_notify_store *store,
                                                    const char *key);
const struct iop_notify_entry *iop_notify_store_next(const struct iop_notify_store *store,
                                                     const char *prefix, size_t *cursor);

/* Both are durable when they return. A key must do as the name of a file. */
int iop_notify_store_put(struct iop_notify_store *store, const char *key, const char *value,
                         iop_time until, struct iop_error *err);
int iop_notify_store_remove(struct iop_notify_store *store, const char *key, struct iop_error *err);

/* "KIND-HASH", for a subject that may be any text. The caller frees it. */
char *iop_notify_key(const char *kind, const char *subject_format, ...)
    __attribute__((format(printf, 2, 3)));

/* The rest is for the places where a store is kept. To them an entry is one opaque text. */

struct iop_notify_backend {
    /* Tells the store what is there now, with the functions below. */
    int (*load)(void *self, struct iop_notify_store *store, struct iop_error *err);
    /* NULL deletes the key. */
    int (*save)(void *self, const char *key, const char *text, struct iop_error *err);
    void (*destroy)(void *self);
};

struct iop_notify_store *iop_notify_store_create(const struct iop_notify_backend *backend,
                                                 void *self);

/* A text that is NULL, or is none that a store has saved, deletes the key. */
void iop_notify_store_learn(struct iop_notify_store *store, const char *key, const char *text);

/* For a backend that goes through all that it has: the keys that it neither learns nor confirms
 * between these two calls are gone. Confirming fails for a key that the store does not know. */
void iop_notify_store_begin_listing(struct iop_notify_store *store);
bool iop_notify_store_confirm(struct iop_notify_store *store, const char *key);
void iop_notify_store_end_listing(struct iop_notify_store *store);

#endif
