/* Reads the block I/O of each Slurm job from the file io.stat of its cgroup. That tells apart the
 * jobs that share a node. */
#include "runtime/base/map.h"
#include "runtime/base/scan.h"
#include "runtime/hpc/block_devices.h"
#include "runtime/hpc/job_cgroups.h"
#include "runtime/plugin/contract.h"
#include "runtime/plugin/read_plan.h"
#include "runtime/series/auxiliary_counters.h"
#include "runtime/system/disk.h"

#include <glob.h>
#include <stdio.h>

/* Where Slurm puts the cgroups of jobs, and what a file's path says about it. */

#define NO_V1 "cgroup v1 has no io.stat; counting by job needs cgroup v2"
#define NO_IO \
    "the io controller is off for Slurm's jobs; set EnableExtraControllers=io in cgroup.conf"

enum cgroup_file {
    CGROUP_OTHER,       /* of a cgroup that is not Slurm's, or one that the path does not name */
    CGROUP_JOB,         /* which includes all below it */
    NO_JOB,             /* of a step or task, or of Slurm's daemons */
    CGROUP_CONTROLLERS, /* those that the jobs' cgroups have */
    CGROUP_V1,
};

#define CONTROLLERS "cgroup.subtree_control"

/* For a job's file, also gives the job's id or SLUID. */
static enum cgroup_file cgroup_classify(const char *path, char job[IOP_JOB_ID_LIMIT + 1]) {
    /* Without the scope, the path is relative to it or has nothing to do with Slurm. */
    const char *scope = strstr(path, "slurmstepd.scope/");
    bool in_job = false, in_user = false;
    path = scope ? scope : path;
    for (size_t length = 0; path[length = strcspn(path, "/")]; path += length + 1) {
        if (length == 0)
            continue;
        if (in_job && (scope || iop_starts_with(path, "step_")))
            return NO_JOB;
        size_t id = iop_job_id_in_cgroup(path, length);
        if (id && in_user)
            return CGROUP_V1;
        snprintf(job, IOP_JOB_ID_LIMIT + 1, "%.*s", (int)id, path + length - id);
        in_job = id > 0;
        in_user = iop_number_after("uid_", path, length) > 0;
    }
    if (iop_starts_with(path, "blkio."))
        return CGROUP_V1;
    if (strcmp(path, CONTROLLERS) == 0)
        return in_job ? NO_JOB : CGROUP_CONTROLLERS;
    return in_job ? CGROUP_JOB : scope ? NO_JOB : CGROUP_OTHER;
}

/* Whether the text of cgroup.subtree_control names the io controller. */
static bool cgroup_has_io(char *controllers) {
    controllers[strcspn(controllers, "\n")] = '\0';
    for (const char *word = iop_next_word(&controllers); *word; word = iop_next_word(&controllers))
        if (strcmp(word, "io") == 0)
            return true;
    return false;
}

static bool is_io_off(const char *folder) {
    struct iop_buffer text = { 0 };
    char *path = iop_format("%s/" CONTROLLERS, folder);
    bool is_off = iop_read_file(path, &text) == 0 && !cgroup_has_io(iop_buffer_text(&text));
    iop_buffer_free(&text);
    free(path);
    return is_off;
}

/* `scope` is a pattern for the folder that holds the jobs' cgroups. */
static int cgroup_locate(const char *root, const char *scope, struct iop_error *err) {
    struct iop_plan plan = { .root = root };
    glob_t found = { 0 };
    int rc = 0;
    iop_plan_files(&plan, scope, IOP_MUST_EXIST);
    if (glob(plan.steps.item[0].pattern, GLOB_BRACE, NULL, &found) == 0)
        rc = is_io_off(found.gl_pathv[0]) ? iop_fail(err, NO_IO) : 0;
    else if (iop_locate_file(root, "/sys/fs/cgroup/blkio", err) == 0)
        rc = iop_fail(err, NO_V1);
    else
        rc = iop_fail(err, "no cgroup of Slurm at %s%s", root, scope);
    globfree(&found);
    iop_plan_free(&plan);
    return rc;
}

static void cgroup_plan(struct iop_plan *plan, const char *scope) {
    char *pattern = iop_format("%s/{" CONTROLLERS "," IOP_JOB_CGROUPS "/io.stat}", scope);
    iop_plan_files(plan, pattern, IOP_MAY_BE_ABSENT);
    free(pattern);
}

static const struct {
    const char *prefix;
    enum iop_counter counter;
} keys[] = { { "rbytes=", IOP_READ_BYTES },
             { "wbytes=", IOP_WRITE_BYTES },
             { "rios=", IOP_READ_OPS },
             { "wios=", IOP_WRITE_OPS } };

enum { KEYS = IOP_COUNT_OF(keys) };

struct cgroup_row {
    char job[IOP_JOB_ID_LIMIT + 1]; /* empty if the cgroup is no job's */
    const struct iop_name *device;
    uint64_t number, inode, value[KEYS];
    uint64_t left_out; /* bytes of the job's other devices, which may have been disks too */
    bool unsure, counts;
};

struct cgroup {
    const char *fs, *scope;
    IOP_VECTOR(struct cgroup_row) rows;
    struct iop_map devices; /* from number to name */
    struct iop_map stacked; /* a set of names */
    bool is_of_slurm, has_jobs, lists_controllers, has_io, has_v1, has_other;
    /* Of the part at hand. */
    enum cgroup_file kind;
    char job[IOP_JOB_ID_LIMIT + 1];
    bool in_sysfs, follows_other;
    struct iop_device_file file;
};

static const struct iop_option options[] = {
    { IOP_OPTION(cgroup, fs, TEXT), .fallback = "local-cgroup",
      .help = "The name of the file system. With that of diskstats, all would count twice." },
    { IOP_OPTION(cgroup, scope, TEXT), .fallback = IOP_SLURM_SCOPE,
      .help = "A pattern for the folder that holds the cgroups of jobs." },
    { 0 },
};

static void begin(void *instance, const struct iop_producer_host *host) {
    struct cgroup *self = instance;
    self->in_sysfs = iop_is_device_file(host->path, &self->file);
    if (self->in_sysfs) {
        if (self->file.is_stacked)
            iop_map_put(&self->stacked, self->file.device, strlen(self->file.device), self);
        return;
    }
    self->kind = cgroup_classify(host->path, self->job);
    self->follows_other = self->has_other;
    self->is_of_slurm |= self->kind != CGROUP_OTHER;
    self->has_jobs |= self->kind == CGROUP_JOB;
    self->has_v1 |= self->kind == CGROUP_V1;
    self->lists_controllers |= self->kind == CGROUP_CONTROLLERS;
}

static bool is_device_number(const char *word, uint64_t *number) {
    const char *end = iop_scan_device_number(word, number);
    return end && !*end;
}

static int take_sysfs(struct cgroup *self, const struct iop_producer_host *host, char *text,
                      struct iop_error *err) {
    uint64_t number = 0;
    if (!is_device_number(iop_trim(text), &number))
        return iop_fail(err, "expected the device number of %s", self->file.device);
    if (!self->file.is_stacked)
        iop_map_put(&self->devices, &number, sizeof number,
                    (void *)iop_intern_text(host->names, self->file.device));
    return 0;
}

/* Returns 1, or 0 if the line has no counters, as for a device that the cgroup has not used. */
static int take_counters(const char *word, char *rest, struct cgroup_row *row,
                         struct iop_error *err) {
    unsigned found = 0;
    for (; *word; word = iop_next_word(&rest)) {
        size_t key = 0;
        while (key < KEYS && !iop_starts_with(word, keys[key].prefix))
            key++;
        if (key == KEYS)
            continue;
        if (found & 1U << key)
            return iop_fail(err, "%s appears twice, as if two lines had run together",
                            keys[key].prefix);
        if (!iop_scan_count(word + strlen(keys[key].prefix), &row->value[key]))
            return iop_fail(err, "not a count: \"%.40s\"", word);
        found |= 1U << key;
    }
    if (found && found != (1U << KEYS) - 1)
        return iop_fail(err, "%s is missing, as if the line had been cut short",
                        keys[__builtin_ctz(~found)].prefix);
    return found > 0;
}

static int take_row(struct cgroup *self, const struct iop_producer_host *host,
                    struct iop_line *line, struct iop_error *err) {
    struct cgroup_row row = { .inode = host->inode, .unsure = line->unterminated };
    char *rest = line->text;
    const char *word = iop_next_word(&rest), *device = NULL;
    /* Some kernels end no line after an unused device, so the counters are the last one's. */
    for (uint64_t number = 0; is_device_number(word, &number); word = iop_next_word(&rest)) {
        device = word;
        row.number = number;
    }
    if (strcmp(word, "(unknown)") == 0)
        return iop_fail(err, "the kernel does not name this line's device");
    if (!device)
        return iop_fail(err, "expected a device number such as 8:0, got \"%.40s\"", word);
    int rc = take_counters(word, rest, &row, err);
    if (rc <= 0)
        return rc;
    row.device = iop_intern_text(host->names, device);
    if (self->kind == CGROUP_JOB)
        memcpy(row.job, self->job, sizeof row.job);
    *IOP_PUSH(self->rows) = row;
    return 0;
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct cgroup *self = instance;
    if (self->in_sysfs)
        return take_sysfs(self, host, line->text, err);
    if (self->kind == CGROUP_CONTROLLERS)
        self->has_io |= cgroup_has_io(line->text);
    if (self->kind == CGROUP_JOB)
        return take_row(self, host, line, err);
    if (self->kind != CGROUP_OTHER)
        return 0;
    if (self->follows_other)
        return iop_fail(err, "%.200s is a second cgroup that is no job's", host->path);
    self->has_other = true;
    return take_row(self, host, line, err);
}

static bool is_disk(const struct cgroup *self, const struct cgroup_row *row) {
    const struct iop_name *name = iop_map_get(&self->devices, &row->number, sizeof row->number);
    return name && !iop_is_virtual_device(name->text) &&
           !iop_map_get(&self->stacked, name->text, name->length);
}

/* Chooses among one job's rows, without sysfs. Devices that are surely disks count. If there are
 * none, those of the highest major number do, since the kernel hands numbers out from the top, and
 * a disk's driver is needed first. The choice does not depend on the counters, or it could change
 * and count a device's past again. */
static void choose_by_numbers(struct cgroup_row *first, struct cgroup_row *end) {
    uint64_t highest = 0, counted = 0, left_out = 0;
    bool has_disk = false;
    for (const struct cgroup_row *row = first; row < end; row++) {
        has_disk |= iop_device_kind_of(row->number) == IOP_DEVICE_DISK;
        if (iop_device_kind_of(row->number) == IOP_DEVICE_UNKNOWN)
            highest = IOP_MAX(highest, row->number >> 32);
    }
    for (struct cgroup_row *row = first; row < end; row++) {
        enum iop_device_kind kind = iop_device_kind_of(row->number);
        uint64_t bytes = row->value[0] + row->value[1];
        row->counts = has_disk ? kind == IOP_DEVICE_DISK : highest && row->number >> 32 == highest;
        counted += row->counts ? bytes : 0;
        left_out += !row->counts && kind == IOP_DEVICE_UNKNOWN ? bytes : 0;
    }
    /* Volumes that have just what the disks have are stacked on them. */
    for (struct cgroup_row *row = first; row < end; row++)
        row->left_out = left_out == counted ? 0 : left_out;
}

static void choose_rows(struct cgroup *self) {
    struct cgroup_row *all_end = self->rows.item + self->rows.count;
    for (struct cgroup_row *first = self->rows.item, *end = first; first < all_end; first = end) {
        for (; end < all_end && strcmp(end->job, first->job) == 0; end++)
            end->counts = self->devices.count == 0 || is_disk(self, end);
        if (self->devices.count == 0 && *first->job)
            choose_by_numbers(first, end);
    }
}

static void give(const struct cgroup_row *row, enum iop_reading_kind kind,
                 const struct iop_name *fs, const struct iop_producer_host *host) {
    struct iop_reading reading;
    iop_reading_init(&reading, row->unsure);
    reading.kind = kind;
    reading.fs = fs;
    reading.part = row->device;
    reading.job = *row->job ? row->job : NULL;
    reading.epoch = row->inode; /* a requeued job gets a new cgroup of the same name */
    reading.lasting = kind == IOP_READING_ENTRY;
    for (size_t key = 0; key < KEYS; key++)
        iop_counters_set(&reading.counters, keys[key].counter, row->value[key]);
    if (kind == IOP_READING_ENTRY)
        iop_counters_set(&reading.counters, IOP_AUX_UNSIZED, row->left_out);
    iop_emit(&host->out, IOP_READING, &reading);
}

static int find_fault(const struct cgroup *self, struct iop_error *err) {
    if (self->has_v1)
        return iop_fail(err, NO_V1);
    if (self->is_of_slurm && self->has_other)
        return iop_fail(err, "a cgroup that is no job's is left out beside those of Slurm");
    return 0;
}

static int finish(void *instance, const struct iop_producer_host *host, struct iop_error *err) {
    struct cgroup *self = instance;
    const struct iop_name *fs = NULL;
    if (iop_intern_checked(host->names, self->fs, &fs, err) != 0)
        return iop_fail_at(err, "cgroup.fs");
    if (self->lists_controllers && !self->has_io && !self->has_jobs)
        return iop_fail(err, NO_IO);
    if (self->rows.count > 0)
        choose_rows(self);
    IOP_EACH (row, self->rows)
        if (row->counts && (*row->job || !self->is_of_slurm))
            give(row, *row->job ? IOP_READING_ENTRY : IOP_READING_PLAIN, fs, host);
    if ((host->is_live || self->is_of_slurm) && !host->is_cut && (self->has_jobs || !self->has_v1))
        give(&(struct cgroup_row){ 0 }, IOP_READING_LISTING, fs, host);
    return find_fault(self, err);
}

static bool recognise(const void *self, const char *line) {
    (void)self;
    if (iop_starts_with(line, "==> "))
        return strstr(line, "io.stat <==") || strstr(line, "cgroup.subtree_control <==") ||
               strstr(line, "/blkio.");
    const char *rest = iop_scan_device_number(line, &(uint64_t){ 0 });
    return rest && *rest == ' ' && (!rest[1] || strstr(rest, " rbytes="));
}

static int locate(void *self, const char *root, struct iop_error *err) {
    return cgroup_locate(root, ((struct cgroup *)self)->scope, err);
}

static void plan_read(void *self, struct iop_plan *plan) {
    cgroup_plan(plan, ((struct cgroup *)self)->scope);
    iop_plan_files(plan, IOP_DEVICE_FILES, IOP_MAY_BE_ABSENT);
    iop_plan_files(plan, IOP_STACK_FILES, IOP_MAY_BE_ABSENT);
}

static void release(void *instance) {
    struct cgroup *self = instance;
    free(self->rows.item);
    iop_map_free(&self->devices);
    iop_map_free(&self->stacked);
}

const struct iop_producer iop_producer_cgroup = {
    .plugin = { .name = "cgroup",
                .summary = "The block I/O of each Slurm job, from io.stat of cgroup v2.",
                .options = options,
                .size = sizeof(struct cgroup),
                .release = release },
    .yields = IOP_READING,
    .saves_snapshots = true,
    .recognise = recognise,
    .begin = begin,
    .parse = parse,
    .finish = finish,
    .live = { locate, plan_read, .may_appear = true, .at_boundaries = true },
};
