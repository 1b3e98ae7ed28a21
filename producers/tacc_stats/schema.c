#include "producers/tacc_stats/schema.h"

#include "runtime/base/scan.h"

struct key {
    const char *name;
    enum iop_counter counter;
    uint64_t unit;
    bool is_recent; /* the Lustre of version 1's time did not count it, and it stayed at zero */
};

struct iop_tacc_column {
    const struct key *key; /* NULL if it is not read */
    bool is_slow;          /* and so missing from a row marked @fast */
    bool zero_is_unknown;
};

#define KEY(name, counter) { name, IOP_##counter, 1, false }
#define RECENT(name, counter) { name, IOP_##counter, 1, true }

/* Without the "vfs_" and "_ops" of version 3. */
/* clang-format off */
static const struct key keys_read[] = {
    KEY("read_bytes", READ_BYTES), KEY("write_bytes", WRITE_BYTES), KEY("open", OPENS),
    KEY("close", CLOSES), KEY("getattr", STAT), KEY("setattr", SETATTR), KEY("truncate", TRUNCATE),
    KEY("statfs", STATFS), KEY("getxattr", GETXATTR),
    RECENT("fsync", SYNC), RECENT("readdir", READDIR), RECENT("create", CREATE),
    RECENT("mknod", CREATE), RECENT("link", LINK), RECENT("symlink", LINK),
    RECENT("unlink", UNLINK), RECENT("mkdir", MKDIR), RECENT("rmdir", RMDIR),
    RECENT("rename", RENAME), RECENT("listxattr", GETXATTR), RECENT("setxattr", SETXATTR),
    RECENT("removexattr", SETXATTR),
    KEY("read", READ_TIME), KEY("write", WRITE_TIME),
    KEY("vfs_read_ops", READ_OPS), KEY("vfs_write_ops", WRITE_OPS),
    /* Of disks. */
    KEY("rd_ios", READ_OPS), KEY("wr_ios", WRITE_OPS),
    { "rd_sectors", IOP_READ_BYTES, 512, false }, { "wr_sectors", IOP_WRITE_BYTES, 512, false },
    { "rd_ticks", IOP_READ_TIME, 1000, false }, { "wr_ticks", IOP_WRITE_TIME, 1000, false },
};
/* clang-format on */

static const struct key *key_named(const char *name) {
    const char *stem = name + (iop_starts_with(name, "vfs_") ? strlen("vfs_") : 0);
    const char *ending = strstr(stem, "_ops");
    size_t length = ending && stem > name ? (size_t)(ending - stem) : strlen(stem);
    for (const struct key *key = keys_read; key < keys_read + IOP_COUNT_OF(keys_read); key++)
        if (strcmp(key->name, name) == 0)
            return key;
    for (const struct key *key = keys_read; key < keys_read + IOP_COUNT_OF(keys_read); key++)
        if (strlen(key->name) == length && memcmp(key->name, stem, length) == 0)
            return key;
    return NULL;
}

void iop_tacc_read_schema(struct iop_tacc_schema *schema, char *keys, bool is_version_1) {
    schema->columns.count = 0;
    for (char *name = iop_next_word(&keys); *name; name = iop_next_word(&keys)) {
        bool is_slow = strstr(name, ",R=S");
        name[strcspn(name, ",")] = '\0';
        const struct key *key = key_named(name);
        *IOP_PUSH(schema->columns) =
            (struct iop_tacc_column){ key, is_slow, key && key->is_recent && is_version_1 };
    }
}

/* A Lustre client counts each create as a mknod too. */
static void add_count(const struct key *key, uint64_t count, struct iop_counters *counters) {
    if (key->counter == IOP_CREATE)
        iop_counters_set(counters, IOP_CREATE,
                         IOP_MAX(count, iop_counters_get(counters, IOP_CREATE, 0)));
    else
        iop_counters_raise(counters, key->counter, count * key->unit);
}

/* Before version 3, the collector keeps the sum of a line of Lustre's if it has one, and else its
 * count. From Lustre 2.14 on, each operation's line has a sum of microseconds. The lines "read" and
 * "write" came with that change, so they tell it. */
static void drop_false_counts(struct iop_tacc_schema *schema, struct iop_counters *counters) {
    const uint64_t times = IOP_BIT(IOP_READ_TIME) | IOP_BIT(IOP_WRITE_TIME);
    if (iop_counters_has(counters, IOP_READ_OPS) || iop_counters_has(counters, IOP_WRITE_OPS))
        return;
    schema->has_times |= (iop_counters_nonzero(counters) & times) != 0;
    counters->present &= schema->has_times ? ~IOP_OPERATIONS : ~times;
}

int iop_tacc_read_values(struct iop_tacc_schema *schema, char *values,
                         struct iop_counters *counters, struct iop_error *err) {
    const char *tier = *iop_skip_blanks(values) == '@' ? iop_next_word(&values) : "@full";
    bool is_fast = strcmp(tier, "@fast") == 0;
    if (!is_fast && strcmp(tier, "@full") != 0)
        return iop_fail(err, "expected @full or @fast, got \"%.40s\"", tier);
    size_t due = 0, taken = 0;
    uint64_t unknown = 0;
    IOP_EACH (column, schema->columns)
        due += !(is_fast && column->is_slow);
    IOP_EACH (column, schema->columns) {
        bool is_there = !(is_fast && column->is_slow);
        const char *word = is_there ? iop_next_word(&values) : "-1";
        uint64_t count = 0;
        if (!*word)
            return iop_fail(err, "the row has %zu of its %zu values", taken, due);
        taken += is_there;
        if (!column->key)
            continue;
        /* A negative number says why the collector has no value. */
        if (!iop_scan_count(word + (*word == '-'), &count) || count > INT64_MAX / column->key->unit)
            return iop_fail(err, "value %zu is not a count: \"%.40s\"", taken, word);
        if (*word == '-')
            unknown |= IOP_BIT(column->key->counter);
        else if (count > 0 || !column->zero_is_unknown)
            add_count(column->key, count, counters);
    }
    counters->present &= ~unknown; /* or a sum that lacks a part would seem to have fallen */
    drop_false_counts(schema, counters);
    return *iop_next_word(&values) ? iop_fail(err, "the row has more than its %zu values", due) : 0;
}
