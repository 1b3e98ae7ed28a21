/* One NFS mount's lines in /proc/self/mountstats. */
#ifndef IOP_PRODUCERS_MOUNTSTATS_MOUNT_H
#define IOP_PRODUCERS_MOUNTSTATS_MOUNT_H

#include "runtime/base/error.h"
#include "schemas/records/input.h"

enum iop_nfs_layer { IOP_NFS_APPLICATION, IOP_NFS_SERVER };

/* The leading columns of "events:" and "bytes:", which every kernel has. */
enum { IOP_NFS_EVENTS = 18, IOP_NFS_BYTES = 6 };

struct iop_nfs_mount {
    char *place;       /* "EXPORT FOLDER", escaped as in the file */
    uint64_t settings; /* a hash of its options */
    uint64_t age;      /* in seconds */
    uint64_t events[IOP_NFS_EVENTS], bytes[IOP_NFS_BYTES];
    struct iop_counters calls; /* from the lines of the operations */
    uint64_t copies;           /* calls that had the server copy data */
    uint64_t bad_times;        /* the counters among them that cannot be trusted */
    bool is_v4, has_age, has_events, has_bytes, in_operations;
    bool is_multipath, is_damaged, unsure;
    unsigned level; /* 1, or more if it lies on top of others */
    /* The superblock's device number, if mountinfo tells it. */
    bool has_number;
    uint64_t number;
};

/* Takes one of the lines after the mount's first. */
int iop_nfs_take_line(struct iop_nfs_mount *mount, char *line, struct iop_error *err);

void iop_nfs_counters(const struct iop_nfs_mount *mount, enum iop_nfs_layer layer,
                      struct iop_counters *counters);

#endif
