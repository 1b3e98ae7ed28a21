/* Reads the raw files of TACC Stats, now called HPCPerfStats. It takes the Lustre client rows, or
 * on a node without Lustre the disks, with the job that was on the node. */
#include "runtime/base/calendar.h"
#include "runtime/base/error.h"
#include "runtime/base/map.h"
#include "runtime/base/memory.h"
#include "runtime/base/scan.h"
#include "runtime/hpc/block_devices.h"
#include "runtime/plugin/contract.h"
#include "schemas/records/counters.h"

#include <fnmatch.h>
#include <stdio.h>

/* The "!" lines of a raw file, which name the columns of each type's rows, and the values in such a
 * row. Version 3 of HPCPerfStats has other names for the same columns. */

/* Starts out zeroed. Free `columns.item` when done. */
struct tacc_schema {
    IOP_VECTOR(struct tacc_column) columns;
    bool has_times; /* in the columns of operations, in place of their counts */
};

struct key {
    const char *name;
    enum iop_counter counter;
    uint64_t unit;
    bool is_recent; /* the Lustre of version 1's time did not count it, and it stayed at zero */
};

struct tacc_column {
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

/* `keys` is what follows the type. `is_version_1` is of the collector that wrote the file. */
static void read_schema(struct tacc_schema *schema, char *keys, bool is_version_1) {
    schema->columns.count = 0;
    for (char *name = iop_next_word(&keys); *name; name = iop_next_word(&keys)) {
        bool is_slow = strstr(name, ",R=S");
        name[strcspn(name, ",")] = '\0';
        const struct key *key = key_named(name);
        *IOP_PUSH(schema->columns) =
            (struct tacc_column){ key, is_slow, key && key->is_recent && is_version_1 };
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
static void drop_false_counts(struct tacc_schema *schema, struct iop_counters *counters) {
    const uint64_t times = IOP_BIT(IOP_READ_TIME) | IOP_BIT(IOP_WRITE_TIME);
    if (iop_counters_has(counters, IOP_READ_OPS) || iop_counters_has(counters, IOP_WRITE_OPS))
        return;
    schema->has_times |= (iop_counters_nonzero(counters) & times) != 0;
    counters->present &= schema->has_times ? ~IOP_OPERATIONS : ~times;
}

/* `values` is what follows the device. */
static int read_values(struct tacc_schema *schema, char *values, struct iop_counters *counters,
                       struct iop_error *err) {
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

struct tacc_stats {
    const struct iop_name *node;
    struct iop_map types; /* that the header declares */
    struct tacc_schema llite, block;
    bool is_version_1, has_time;
    bool has_lustre, sought_lustre, has_rows;
    iop_time stamp, time; /* as in the file, and as it is used */
    enum iop_reading_kind kind;
    char job[IOP_JOB_ID_LIMIT + 1];
};

static bool is_llite(const char *type) {
    return strcmp(type, "llite") == 0 || strcmp(type, "lustre_llite") == 0;
}

static bool is_block(const char *type) {
    return strcmp(type, "block") == 0 || strcmp(type, "host_block") == 0;
}

static bool recognise(const void *self, const char *line) {
    (void)self;
    return iop_starts_with(line, "$tacc_stats") || iop_starts_with(line, "$hpcperfstats");
}

static void take_schema(struct tacc_stats *self, const char *type, char *rest) {
    iop_map_put(&self->types, type, strlen(type), self);
    if (is_llite(type) || is_block(type))
        read_schema(is_llite(type) ? &self->llite : &self->block, rest, self->is_version_1);
}

static int take_time(struct tacc_stats *self, const char *time, char *rest, struct iop_error *err) {
    struct iop_moment moment;
    const char *job = iop_next_word(&rest);
    self->has_time = false; /* or the rows below would be given the time above */
    if (iop_parse_moment(time, &moment, err) != 0)
        return -1;
    if (!*job || strlen(job) > IOP_JOB_ID_LIMIT)
        return iop_fail(err, "expected a job id of 1 to %d bytes after the time", IOP_JOB_ID_LIMIT);
    snprintf(self->job, sizeof self->job, "%s", strcmp(job, "-") == 0 ? "0" : job);
    /* A job's end and the next one's start often share a second, and their order matters. */
    bool same_second = moment.earlier == self->stamp;
    self->time =
        same_second ? self->time + (self->stamp + IOP_SECOND - self->time) / 4 : moment.earlier;
    self->stamp = moment.earlier;
    self->kind = IOP_READING_PLAIN;
    self->has_time = true;
    return 0;
}

/* `disk` is NULL for a Lustre mount. */
static int take_row(struct tacc_stats *self, const struct iop_producer_host *host,
                    const struct iop_line *line, const char *fs, const char *disk, char *values,
                    struct iop_error *err) {
    self->has_rows = true;
    if (!self->node)
        return iop_fail(err, "no $hostname line comes before this row");
    if (!self->has_time)
        return iop_fail(err, "no readable time comes before this row");
    struct iop_reading reading;
    iop_reading_init(&reading, line->unterminated);
    if (read_values(disk ? &self->block : &self->llite, values, &reading.counters, err) != 0 ||
        iop_intern_checked(host->names, fs, &reading.fs, err) != 0 ||
        (disk && iop_intern_checked(host->names, disk, &reading.part, err) != 0))
        return -1;
    reading.node = self->node;
    reading.job = self->job;
    reading.time = self->time;
    reading.kind = self->kind;
    reading.narrow = disk ? IOP_TIME_COUNTERS : 0;
    reading.time_step = disk ? 1000 : 1;
    if (reading.counters.present)
        iop_emit(&host->out, IOP_READING, &reading);
    return 0;
}

static bool seek_lustre(void *instance, struct iop_line *line) {
    struct tacc_stats *self = instance;
    self->has_lustre = is_llite(iop_next_word(&line->text));
    return !self->has_lustre;
}

/* The rows are those of /sys/block, so they have no partitions. An NVMe path repeats its device. */
static int take_disk(struct tacc_stats *self, const struct iop_producer_host *host,
                     const struct iop_line *line, char *rest, struct iop_error *err) {
    if (!self->has_lustre && !self->sought_lustre && self->llite.columns.count && host->look_ahead)
        host->look_ahead(host->file, seek_lustre, self);
    self->sought_lustre = true;
    const char *disk = iop_next_word(&rest);
    if (self->has_lustre || iop_is_virtual_device(disk) || fnmatch("nvme*c*n*", disk, 0) == 0)
        return 0;
    return take_row(self, host, line, "local", disk, rest, err);
}

static int take_mount(struct tacc_stats *self, const struct iop_producer_host *host,
                      const struct iop_line *line, char *rest, struct iop_error *err) {
    const char *mount = iop_next_word(&rest);
    self->has_lustre = true;
    return take_row(self, host, line, mount, NULL, rest, err);
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct tacc_stats *self = instance;
    char *rest = line->text;
    const char *word = iop_next_word(&rest);
    if (strcmp(word, "$hostname") == 0) {
        self->has_time = false;
        self->node = NULL;
        self->stamp = 0;
        return iop_intern_checked(host->names, iop_next_word(&rest), &self->node, err);
    }
    if (iop_is_digit(*word))
        return take_time(self, word, rest, err);
    if (recognise(self, word))
        self->is_version_1 = iop_starts_with(iop_next_word(&rest), "1.");
    else if (*word == '!')
        take_schema(self, word + 1, rest);
    else if (strcmp(word, "%begin") == 0)
        self->kind = IOP_READING_JOB_BEGIN;
    else if (strcmp(word, "%end") == 0)
        self->kind = IOP_READING_JOB_END;
    else if (!strchr("$%#", *word) && !iop_map_get(&self->types, word, strlen(word)))
        return iop_fail(err, "no \"!\" line declares the type \"%.40s\"", word);
    else if (is_llite(word))
        return take_mount(self, host, line, rest, err);
    else if (is_block(word))
        return take_disk(self, host, line, rest, err);
    return 0;
}

static int finish(void *instance, const struct iop_producer_host *host, struct iop_error *err) {
    const struct tacc_stats *self = instance;
    (void)host;
    return self->has_rows || !self->stamp
               ? 0
               : iop_fail(err, "the file has no rows of a Lustre client or of disks");
}

static void release(void *instance) {
    struct tacc_stats *self = instance;
    iop_map_free(&self->types);
    free(self->llite.columns.item);
    free(self->block.columns.item);
}

const struct iop_producer iop_producer_tacc_stats = {
    .plugin = { .name = "tacc_stats",
                .summary =
                    "Lustre client counters with job marks, from TACC Stats or HPCPerfStats.",
                .size = sizeof(struct tacc_stats),
                .release = release },
    .yields = IOP_READING,
    .recognise = recognise,
    .parse = parse,
    .finish = finish,
};
