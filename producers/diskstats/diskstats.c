/* Linux block devices, from /proc/diskstats. Partitions and stacked devices repeat the I/O of the
 * disks below them, so only whole disks count. */
#include "runtime/plugin/plugin.h"
#include "runtime/util/scan.h"

#include <fnmatch.h>
#include <stdio.h>

struct diskstats {
    const char *fs;
    struct iop_hosts disks; /* seen so far: the kernel lists a disk before its partitions */
    struct iop_hosts busy;  /* those of them that show any I/O */
};

static const struct iop_option options[] = {
    { IOP_OPTION(diskstats, fs, TEXT), .fallback = "local",
      .help = "The name of the file system that a node's own disks form." },
    { 0 },
};

enum { READS, SECTORS_READ = 2, MS_READING, WRITES, SECTORS_WRITTEN = 6, MS_WRITING, COLUMNS = 11 };
enum { SECTOR = 512 }; /* whatever the device's own block size */

static bool is_virtual(const char *device) {
    static const char *const patterns[] = { "loop*",      "ram*",     "zram*",     "dm-*",
                                            "md*",        "sr*",      "fd[0-9]*",  "bcache*",
                                            "drbd*",      "zd[0-9]*", "emcpower*", "mmcblk*boot*",
                                            "mmcblk*rpmb" };
    for (size_t i = 0; i < IOP_COUNT_OF(patterns); i++)
        if (*device == *patterns[i] && fnmatch(patterns[i], device, 0) == 0)
            return true;
    return false;
}

/* sda1 is a partition of sda, and nvme0n1p1 of nvme0n1, but nvme0n10 is not. */
static bool is_partition_of(const char *device, const char *disk, size_t length) {
    uint64_t number = 0;
    if (strncmp(device, disk, length) != 0)
        return false;
    const char *rest = device + length;
    if (iop_is_digit(disk[length - 1]) && *rest++ != 'p')
        return false;
    return iop_scan_count(rest, &number);
}

/* With NVMe multipath, nvme0c1n1 is one path to nvme0n1, which repeats their I/O or shows none. */
static bool is_reached_through(const char *device, const char *path) {
    char head[IOP_NAME_LIMIT + 1];
    if (fnmatch("nvme*c*n*", path, 0) != 0)
        return false;
    snprintf(head, sizeof head, "%.*s%s", (int)strcspn(path, "c"), path, strrchr(path, 'n'));
    return strcmp(device, head) == 0 || is_partition_of(device, head, strlen(head));
}

static bool is_whole_disk(const struct diskstats *self, const char *device) {
    if (is_virtual(device))
        return false;
    IOP_EACH (disk, self->disks)
        if (is_partition_of(device, (*disk)->text, (*disk)->length) ||
            (*device == 'n' && is_reached_through(device, (*disk)->text)))
            return false;
    /* Paths that were connected again come after the device that already counts their I/O. */
    IOP_EACH (disk, self->busy)
        if (*device == 'n' && is_reached_through((*disk)->text, device))
            return false;
    return true;
}

static int take_counters(char *rest, const char *device, struct iop_counters *counters,
                         struct iop_error *err) {
    uint64_t column[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++) {
        const char *word = iop_next_word(&rest);
        if (!*word)
            return iop_fail(err, "%s has %zu counters, and needs %d", device, i, COLUMNS);
        bool used = i <= MS_WRITING;
        if (used && (!iop_scan_count(word, &column[i]) || column[i] > INT64_MAX / 1000))
            return iop_fail(err, "counter %zu of %s is not a count: \"%.40s\"", i + 1, device,
                            word);
    }
    iop_counters_set(counters, IOP_READ_OPS, column[READS]);
    iop_counters_set(counters, IOP_WRITE_OPS, column[WRITES]);
    iop_counters_set(counters, IOP_READ_BYTES, column[SECTORS_READ] * SECTOR);
    iop_counters_set(counters, IOP_WRITE_BYTES, column[SECTORS_WRITTEN] * SECTOR);
    iop_counters_set(counters, IOP_READ_TIME, column[MS_READING] * 1000);
    iop_counters_set(counters, IOP_WRITE_TIME, column[MS_WRITING] * 1000);
    return 0;
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct diskstats *self = instance;
    char *rest = line->text;
    uint64_t number = 0;
    const char *major = iop_next_word(&rest), *minor = iop_next_word(&rest);
    const char *device = iop_next_word(&rest);
    if (!iop_scan_count(major, &number) || !iop_scan_count(minor, &number) || !*device)
        return iop_fail(err, "expected two device numbers and a name");
    if (!is_whole_disk(self, device))
        return 0;
    struct iop_reading reading;
    iop_reading_init(&reading, false);
    reading.narrow = IOP_TIME_COUNTERS;
    reading.time_step = 1000;
    if (iop_intern_checked(host->names, device, &reading.part, err) != 0 ||
        iop_intern_checked(host->names, self->fs, &reading.fs, err) != 0)
        return -1;
    *IOP_PUSH(self->disks) = reading.part;
    if (take_counters(rest, device, &reading.counters, err) != 0)
        return -1;
    if (reading.counters.value[IOP_READ_OPS] > 0 || reading.counters.value[IOP_WRITE_OPS] > 0)
        *IOP_PUSH(self->busy) = reading.part;
    iop_emit(&host->out, IOP_READING, &reading);
    return 0;
}

static bool recognise(const void *self, const char *line) {
    (void)self;
    size_t words = 0;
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

static void plan_read(void *self, struct iop_plan *plan) {
    (void)self;
    iop_plan_files(plan, "/proc/diskstats", IOP_MUST_EXIST);
}

static void release(void *self) {
    free(((struct diskstats *)self)->disks.item);
    free(((struct diskstats *)self)->busy.item);
}

const struct iop_producer iop_producer_diskstats = {
    .plugin = { .abi = IOP_PLUGIN_ABI,
                .name = "diskstats",
                .summary = "A node's whole disks, live from /proc/diskstats.",
                .options = options,
                .size = sizeof(struct diskstats),
                .release = release },
    .yields = IOP_READING,
    .saves_snapshots = true,
    .recognise = recognise,
    .parse = parse,
    .live = { locate, plan_read, .at_boundaries = true },
};
