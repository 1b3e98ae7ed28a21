/* Reads the counters of Linux block devices from /proc/diskstats. Partitions and stacked devices
 * repeat the I/O of the disks below them, so only whole disks count. */
#include "runtime/base/map.h"
#include "runtime/base/scan.h"
#include "runtime/hpc/block_devices.h"
#include "runtime/hpc/mounts.h"
#include "runtime/plugin/contract.h"

#include <fnmatch.h>
#include <stdio.h>

enum { READS, SECTORS_READ = 2, MS_READING, WRITES, SECTORS_WRITTEN = 6, MS_WRITING, COLUMNS = 11 };
enum { OLD_PARTITION_COLUMNS = 4 }; /* before Linux 2.6.25 */
enum { SECTOR = 512 };              /* whatever the device's own block size */

struct diskstats_row {
    const struct iop_name *device;
    uint64_t column[MS_WRITING + 1];
    bool is_repeat, has_times;
};

struct diskstats {
    const char *fs, *devices;
    IOP_VECTOR(struct diskstats_row) rows;
    bool in_sysfs;
    /* Sets of names. The kernel lists a disk before its partitions. */
    struct iop_map listed, busy, stacked, counted_by_paths;
};

static const struct iop_option options[] = {
    { IOP_OPTION(diskstats, fs, TEXT), .fallback = "local",
      .help = "The name of the file system that a node's own disks form." },
    { IOP_OPTION(diskstats, devices, TEXT),
      .help = "A pattern for the devices to count in place of the whole disks, such as md*, "
              "@(sdb|sdc), or * for every line." },
    { 0 },
};

static void add(struct iop_map *set, const char *name) {
    iop_map_put(set, name, strlen(name), set);
}

static bool has(const struct iop_map *set, const char *name) {
    return iop_map_get(set, name, strlen(name));
}

/* sda1 is a partition of sda, and nvme0n1p1 of nvme0n1, but nvme0n10 is not. */
static bool is_partition(const struct diskstats *self, const struct iop_name *device) {
    const char *name = device->text;
    size_t stem = device->length;
    while (stem > 0 && iop_is_digit(name[stem - 1]))
        stem--;
    if (stem == device->length)
        return false;
    if (stem > 1 && name[stem - 1] == 'p' && iop_is_digit(name[stem - 2]))
        stem--;
    return iop_map_get(&self->listed, name, stem);
}

/* With NVMe multipath, nvme0c1n1 is one path to nvme0n1, which repeats their I/O or shows none.
 * Paths that were connected again come after the device that already counts their I/O. */
static bool repeats_nvme(struct diskstats *self, const char *device) {
    char head[IOP_NAME_LIMIT + 1];
    if (*device != 'n' || fnmatch("nvme*c*n*", device, 0) != 0)
        return has(&self->counted_by_paths, device);
    snprintf(head, sizeof head, "%.*s%s", (int)strcspn(device, "c"), device, strrchr(device, 'n'));
    if (has(&self->busy, head))
        return true;
    add(&self->counted_by_paths, head);
    return false;
}

static int take_columns(char *rest, bool may_be_old, struct diskstats_row *row,
                        struct iop_error *err) {
    uint64_t *column = row->column;
    size_t count = 0;
    for (const char *word = iop_next_word(&rest); *word; word = iop_next_word(&rest), count++)
        if (count <= MS_WRITING &&
            (!iop_scan_count(word, &column[count]) || column[count] > INT64_MAX / 1000))
            return iop_fail(err, "counter %zu of %s is not a count: \"%.40s\"", count + 1,
                            row->device->text, word);
    row->has_times = count >= COLUMNS;
    if (row->has_times)
        return 0;
    if (count != OLD_PARTITION_COLUMNS || !may_be_old)
        return iop_fail(err, "%s has %zu counters, and needs %d", row->device->text, count,
                        COLUMNS);
    column[SECTORS_WRITTEN] = column[3];
    column[WRITES] = column[2];
    column[SECTORS_READ] = column[1];
    return 0;
}

static void begin(void *instance, const struct iop_producer_host *host) {
    struct diskstats *self = instance;
    struct iop_device_file file;
    self->in_sysfs = iop_is_device_file(host->path, &file);
    if (self->in_sysfs && file.is_stacked)
        add(&self->stacked, file.device);
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct diskstats *self = instance;
    if (self->in_sysfs)
        return 0;
    char *rest = line->text;
    uint64_t number = 0;
    const char *major = iop_next_word(&rest), *minor = iop_next_word(&rest);
    const char *device = iop_next_word(&rest);
    if (!iop_scan_count(major, &number) || !iop_scan_count(minor, &number) || !*device)
        return iop_fail(err, "expected two device numbers and a name");
    struct diskstats_row row = { 0 };
    if (iop_intern_checked(host->names, device, &row.device, err) != 0)
        return -1;
    bool of_partition = is_partition(self, row.device);
    row.is_repeat = of_partition || iop_is_virtual_device(device) || repeats_nvme(self, device);
    add(&self->listed, device);
    if (take_columns(rest, of_partition && !line->unterminated, &row, err) != 0)
        return -1;
    if (!row.is_repeat && (row.column[READS] > 0 || row.column[WRITES] > 0))
        add(&self->busy, device);
    *IOP_PUSH(self->rows) = row;
    return 0;
}

static bool counts(const struct diskstats *self, const struct diskstats_row *row) {
    if (self->devices)
        return fnmatch(self->devices, row->device->text, FNM_EXTMATCH) == 0;
    return !row->is_repeat && !has(&self->stacked, row->device->text);
}

static void give(const struct diskstats_row *row, const struct iop_name *fs,
                 const struct iop_producer_host *host) {
    struct iop_reading reading;
    iop_reading_init(&reading, false);
    reading.fs = fs;
    reading.part = row->device;
    reading.narrow = IOP_TIME_COUNTERS;
    reading.time_step = 1000;
    iop_counters_set(&reading.counters, IOP_READ_OPS, row->column[READS]);
    iop_counters_set(&reading.counters, IOP_WRITE_OPS, row->column[WRITES]);
    iop_counters_set(&reading.counters, IOP_READ_BYTES, row->column[SECTORS_READ] * SECTOR);
    iop_counters_set(&reading.counters, IOP_WRITE_BYTES, row->column[SECTORS_WRITTEN] * SECTOR);
    if (row->has_times) {
        iop_counters_set(&reading.counters, IOP_READ_TIME, row->column[MS_READING] * 1000);
        iop_counters_set(&reading.counters, IOP_WRITE_TIME, row->column[MS_WRITING] * 1000);
    }
    iop_emit(&host->out, IOP_READING, &reading);
}

/* Only now is all known that sysfs has to say. */
static int finish(void *instance, const struct iop_producer_host *host, struct iop_error *err) {
    const struct diskstats *self = instance;
    const struct iop_name *fs = NULL;
    if (iop_intern_checked(host->names, self->fs, &fs, err) != 0)
        return iop_fail_at(err, "diskstats.fs");
    IOP_EACH (row, self->rows)
        if (counts(self, row))
            give(row, fs, host);
    return 0;
}

static bool recognise(const void *self, const char *line) {
    size_t words = 0;
    (void)self;
    for (line = iop_skip_blanks(line); *line; line = iop_skip_blanks(line), words++) {
        size_t length = strcspn(line, " \t");
        if ((strspn(line, "0123456789") == length) == (words == 2))
            return false;
        line += length;
    }
    return words >= 3 + COLUMNS;
}

static int locate(void *self, const char *root, struct iop_error *err) {
    (void)self;
    return iop_locate_file(root, "/proc/diskstats", err);
}

static void plan_read(void *instance, struct iop_plan *plan) {
    const struct diskstats *self = instance;
    iop_plan_files(plan, "/proc/diskstats", IOP_MUST_EXIST);
    if (self->devices)
        return;
    iop_plan_files(plan, IOP_STACK_FILES, IOP_MAY_BE_ABSENT);
    iop_plan_ignore(plan, iop_is_virtual_device);
}

static void release(void *instance) {
    struct diskstats *self = instance;
    free(self->rows.item);
    iop_map_free(&self->listed);
    iop_map_free(&self->busy);
    iop_map_free(&self->stacked);
    iop_map_free(&self->counted_by_paths);
}

const struct iop_producer iop_producer_diskstats = {
    .plugin = { .name = "diskstats",
                .summary = "A node's whole disks, from /proc/diskstats.",
                .options = options,
                .size = sizeof(struct diskstats),
                .release = release },
    .yields = IOP_READING,
    .saves_snapshots = true,
    .recognise = recognise,
    .begin = begin,
    .parse = parse,
    .finish = finish,
    .live = { locate, plan_read, .counts = IOP_MOUNT_LOCAL, .at_boundaries = true },
};
