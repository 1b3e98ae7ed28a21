/* The raw files of TACC Stats, now called HPCPerfStats: its Lustre client rows, or on a node
 * without Lustre its disks, with the job that was on the node. */
#include "producers/tacc_stats/schema.h"
#include "runtime/base/calendar.h"
#include "runtime/base/map.h"
#include "runtime/base/scan.h"
#include "runtime/hpc/block_devices.h"
#include "runtime/plugin/contract.h"

#include <fnmatch.h>
#include <stdio.h>

struct tacc_stats {
    const struct iop_name *node;
    struct iop_map types; /* that the header declares */
    struct iop_tacc_schema llite, block;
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
        iop_tacc_read_schema(is_llite(type) ? &self->llite : &self->block, rest,
                             self->is_version_1);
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
    if (iop_tacc_read_values(disk ? &self->block : &self->llite, values, &reading.counters, err) !=
            0 ||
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
    .plugin = { .abi = IOP_PLUGIN_ABI,
                .name = "tacc_stats",
                .summary =
                    "Lustre client counters with job marks, from TACC Stats or HPCPerfStats.",
                .size = sizeof(struct tacc_stats),
                .release = release },
    .yields = IOP_READING,
    .recognise = recognise,
    .parse = parse,
    .finish = finish,
};
