/* Interns the names of nodes, file systems and reporters. They are never freed one by one, so
 * nothing that keeps changing, such as job ids, belongs here. One thread at a time. */
#ifndef IOP_RUNTIME_BASE_NAMES_H
#define IOP_RUNTIME_BASE_NAMES_H

#include "runtime/base/error.h"
#include "schemas/records/input.h"

struct iop_hosts {
    const struct iop_name **item;
    size_t count, capacity;
};

struct iop_names;

struct iop_names *iop_names_create(void);
void iop_names_destroy(struct iop_names *names);

const struct iop_name *iop_intern(struct iop_names *names, const char *text, size_t length);
const struct iop_name *iop_intern_text(struct iop_names *names, const char *text);

/* NULL if it has not been interned. The first starts to load what the second will need. */
void iop_names_prefetch(const struct iop_names *names, const char *text, size_t length);
const struct iop_name *iop_names_find(const struct iop_names *names, const char *text,
                                      size_t length);

/* For a name from outside, which may be empty or too long. */
int iop_intern_checked(struct iop_names *names, const char *text, const struct iop_name **name,
                       struct iop_error *err);

/* One name for all images, users' own FUSE mounts, and mounts that are not known. */
#define IOP_OTHER_FS "other"

/* A node's own disks: "local", and the like of "local-cgroup". Their counters have no cache hits.
 */
bool iop_is_local_fs(const char *fs);

/* Whether the name means the same storage on all nodes, so that they compete for it. */
bool iop_is_shared_fs(const char *fs);

/* NAME@CLUSTER, for one of several GPFS file systems of one name. */
const struct iop_name *iop_fs_of_cluster(struct iop_names *names, const struct iop_name *fs,
                                         const struct iop_name *cluster);

/* The length of a host's name without its domain. */
size_t iop_short_length(const char *host);

#endif
