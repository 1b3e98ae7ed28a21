#include "producers/mountstats/mount.h"

#include "runtime/base/map.h"
#include "runtime/base/memory.h"
#include "runtime/base/scan.h"
#include "runtime/hpc/mount_names.h"
#include "runtime/series/auxiliary_counters.h"

enum { EVENT_OPEN = 4, EVENT_RELEASE = 17 };
enum { CACHED = 0, DIRECT = 2, ON_THE_WIRE = 4 }; /* of "bytes:": each is read, then written */
enum { CALLS = 0, MS_TO_EXECUTE = 7 };            /* of an operation: from queueing to the answer */

/* clang-format off */
static const struct {
    const char *name;
    enum iop_counter counter;
} operations[] = {
    { "READ:", IOP_READ_OPS },      { "READ_PLUS:", IOP_READ_OPS },  { "WRITE:", IOP_WRITE_OPS },
    { "OPEN:", IOP_OPENS },         { "OPEN_NOATTR:", IOP_OPENS },   { "CLOSE:", IOP_CLOSES },
    { "GETATTR:", IOP_STAT },       { "ACCESS:", IOP_STAT },         { "SETATTR:", IOP_SETATTR },
    { "CREATE:", IOP_CREATE },      { "MKNOD:", IOP_CREATE },        { "SYMLINK:", IOP_CREATE },
    { "REMOVE:", IOP_UNLINK },      { "MKDIR:", IOP_MKDIR },         { "RMDIR:", IOP_RMDIR },
    { "RENAME:", IOP_RENAME },      { "LINK:", IOP_LINK },           { "COMMIT:", IOP_SYNC },
    { "LOOKUP:", IOP_LOOKUP },      { "LOOKUPP:", IOP_LOOKUP },      { "READLINK:", IOP_LOOKUP },
    { "READDIR:", IOP_READDIR },    { "READDIRPLUS:", IOP_READDIR },
    { "FSSTAT:", IOP_STATFS },      { "STATFS:", IOP_STATFS },
    { "GETXATTR:", IOP_GETXATTR },  { "LISTXATTRS:", IOP_GETXATTR }, { "GETACL:", IOP_GETXATTR },
    { "SETXATTR:", IOP_SETXATTR },  { "REMOVEXATTR:", IOP_SETXATTR }, { "SETACL:", IOP_SETXATTR },
};
/* clang-format on */

static int take_counts(const char *label, char **rest, uint64_t *values, size_t count,
                       struct iop_error *err) {
    for (size_t i = 0; i < count; i++) {
        const char *word = iop_next_word(rest);
        if (!*word)
            return iop_fail(err, "\"%s\" has %zu numbers, and needs %zu", label, i, count);
        if (!iop_scan_count(word, &values[i]))
            return iop_fail(err, "number %zu of \"%s\" is not a count: \"%.40s\"", i + 1, label,
                            word);
    }
    return 0;
}

static int take_once(const char *label, char *rest, uint64_t *values, size_t count, bool *is_taken,
                     struct iop_error *err) {
    if (*is_taken)
        return iop_fail(err, "a second \"%s\", as if a line \"device ...\" were missing", label);
    *is_taken = true;
    return take_counts(label, &rest, values, count, err);
}

/* A time that has overflowed, as some kernels show, costs only itself and the sum that it is in. */
static void spend(struct iop_nfs_mount *mount, enum iop_counter counter, const char *word) {
    uint64_t ms = 0, time = counter == IOP_READ_OPS    ? IOP_READ_TIME
                            : counter == IOP_WRITE_OPS ? IOP_WRITE_TIME
                                                       : IOP_TIME_OF(counter);
    if (!iop_scan_count(word, &ms) || ms > INT64_MAX / 1000)
        mount->bad_times |=
            IOP_BIT(time) | (IOP_BIT(counter) & IOP_META_COUNTERS ? IOP_BIT(IOP_META_TIME) : 0);
    else if (IOP_BIT(counter) & IOP_OPERATIONS)
        iop_counters_spend(&mount->calls, counter, ms * 1000);
    else
        iop_counters_raise(&mount->calls, time, ms * 1000);
}

static int take_operation(struct iop_nfs_mount *mount, const char *label, char *rest,
                          struct iop_error *err) {
    size_t known = 0;
    uint64_t calls = 0;
    if (strcmp(label, "COPY:") == 0 || strcmp(label, "CLONE:") == 0) {
        int rc = take_counts(label, &rest, &calls, 1, err);
        mount->copies += calls;
        return rc;
    }
    while (known < IOP_COUNT_OF(operations) && strcmp(label, operations[known].name) != 0)
        known++;
    if (known == IOP_COUNT_OF(operations))
        return 0;
    /* Version 4 makes folders with CREATE. It makes files with OPEN, and does not count those
     * apart, so it must have no `create` at all. */
    enum iop_counter counter = operations[known].counter;
    if (mount->is_v4 && counter == IOP_CREATE)
        counter = strcmp(label, "SYMLINK:") == 0 ? IOP_LINK : IOP_MKDIR;
    const char *word = "";
    if (take_counts(label, &rest, &calls, 1, err) != 0)
        return -1;
    for (size_t column = CALLS + 1; column <= MS_TO_EXECUTE; column++)
        word = iop_next_word(&rest);
    if (!*word)
        return iop_fail(err, "\"%s\" has fewer than %d numbers", label, MS_TO_EXECUTE + 1);
    iop_counters_raise(&mount->calls, counter, calls);
    spend(mount, counter, word);
    return 0;
}

int iop_nfs_take_line(struct iop_nfs_mount *mount, char *line, struct iop_error *err) {
    const char *label = iop_next_word(&line);
    if (strcmp(label, "age:") == 0)
        return take_once(label, line, &mount->age, 1, &mount->has_age, err);
    if (strcmp(label, "events:") == 0)
        return take_once(label, line, mount->events, IOP_NFS_EVENTS, &mount->has_events, err);
    if (strcmp(label, "bytes:") == 0)
        return take_once(label, line, mount->bytes, IOP_NFS_BYTES, &mount->has_bytes, err);
    if (mount->in_operations)
        return take_operation(mount, label, line, err);
    if (strcmp(label, "opts:") == 0) {
        const char *settings = iop_trim(line);
        mount->settings = iop_hash(settings, strlen(settings));
        mount->is_multipath = iop_nfs_is_multipath(settings);
    }
    /* Other lines differ by kernel, and the server's own description can take several. */
    mount->in_operations = strcmp(label, "per-op") == 0;
    return 0;
}

/* Version 3 has no calls for opens and closes. Version 4 leaves files out of the event for opens.
 */
static void count_opens(const struct iop_nfs_mount *mount, enum iop_nfs_layer layer,
                        struct iop_counters *counters) {
    if (mount->has_events && !mount->is_v4)
        iop_counters_set(counters, IOP_OPENS, mount->events[EVENT_OPEN]);
    if (mount->has_events && (!mount->is_v4 || layer == IOP_NFS_APPLICATION)) {
        iop_counters_set(counters, IOP_CLOSES, mount->events[EVENT_RELEASE]);
        counters->present &= ~IOP_BIT(IOP_TIME_OF(IOP_CLOSES));
    }
}

void iop_nfs_counters(const struct iop_nfs_mount *mount, enum iop_nfs_layer layer,
                      struct iop_counters *counters) {
    const uint64_t *bytes = mount->bytes;
    uint64_t meaning = mount->is_v4 ? IOP_BIT(IOP_OPENS) | IOP_BIT(IOP_CREATE) | IOP_BIT(IOP_LINK) |
                                          IOP_BIT(IOP_TIME_OF(IOP_LINK))
                                    : 0;
    iop_counters_copy(counters, &mount->calls);
    counters->present &= ~mount->bad_times;
    count_opens(mount, layer, counters);
    for (size_t way = 0; way < 2; way++) {
        if (layer == IOP_NFS_SERVER) {
            iop_counters_set(counters, IOP_READ_BYTES + way, bytes[ON_THE_WIRE + way]);
            meaning |= IOP_BIT(IOP_READ_BYTES + way) | (mount->is_v4 ? IOP_BIT(IOP_CLOSES) : 0);
            continue;
        }
        iop_counters_set(counters, IOP_READ_BYTES + way, bytes[CACHED + way]);
        iop_counters_raise(counters, IOP_READ_BYTES + way, bytes[DIRECT + way]);
        iop_counters_set(counters, IOP_AUX_REQUESTED_READ + way, bytes[ON_THE_WIRE + way]);
    }
    iop_counters_set(counters, IOP_AUX_UNSIZED, mount->copies);
    iop_counters_set(counters, IOP_AUX_MEANING, meaning);
}
