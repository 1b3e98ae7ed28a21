/* A silence names alerts of which nobody is to be told for a time. Unlike an exemption
 * (runtime/alerts/exemptions.h), it needs no restart, and the alerts are still raised and stored.
 * This module keeps silences in a store, and matches alerts against them. */
#ifndef IOP_RUNTIME_NOTIFY_SILENCES_H
#define IOP_RUNTIME_NOTIFY_SILENCES_H

#include "runtime/base/map.h"
#include "runtime/notify/store.h"
#include "schemas/records/results.h"

/* No text has a line end. */
struct iop_silence {
    /* Lists of patterns, and for nodes also a host list. One that is NULL asks nothing. */
    const char *job, *user, *node, *fs, *rule;
    const char *by, *reason;
    const char *id;
    iop_time start, until;
    struct iop_map hosts; /* that `node` lists */
    char *text;           /* holds the texts of one that was read */
};

/* Oldest first. */
struct iop_silences {
    struct iop_silence *item;
    size_t count, capacity;
};

int iop_silence_add(struct iop_notify_store *store, const struct iop_silence *silence,
                    struct iop_error *err);

/* Fails if no silence with that id is in force. */
int iop_silence_remove(struct iop_notify_store *store, const char *id, struct iop_error *err);

/* Those that are in force, as of the store's last refresh. */
struct iop_silences iop_silences_read(const struct iop_notify_store *store);
void iop_silences_free(struct iop_silences *silences);

/* The oldest of them that the alert matches in all that it asks, or NULL. */
const struct iop_silence *iop_silence_of(const struct iop_silences *silences,
                                         const struct iop_alert *alert);

#endif
