/* Counts each job's calls to each file system inside the kernel, with a BPF program. Each reading
 * gives a sample for each job or user and file system, and one of zeros for the node, which shows
 * that the other jobs were watched and did nothing. */
#include "producers/vfs/mount_table.h"
#include "producers/vfs/tally.h"
#include "runtime/hpc/job_cgroups.h"
#include "runtime/hpc/job_id_templates.h"

#include <inttypes.h>
#include <stdio.h>

#define OPTIONAL_PATHS "vector, splice, aio, io_uring, mmap"

/* What one job or user did on one file system. With an empty id, it is the node's. */
struct vfs_amounts {
    char id[IOP_JOB_ID_LIMIT + 1];
    const struct iop_name *fs;
    const struct iop_vfs_counts *counts; /* NULL for none */
    bool is_job, is_incomplete;
};

struct vfs_amounts_list {
    struct vfs_amounts *item;
    size_t count, capacity;
};

struct vfs {
    struct iop_nfs_settings nfs;
    uint64_t entries;
    const char *without, *scope;
    struct iop_mount_table mounts; /* the planner's are those of the last reading */
    /* Only the planner has these. */
    const struct iop_vfs_coverage *coverage; /* NULL if the program is not loaded */
    struct iop_error failure;                /* why not */
    struct vfs_amounts_list last;
    bool has_missed;
};

static int check_without(const char *list, struct iop_error *err) {
    char *copy = iop_strdup(list), *rest = NULL, *word = strtok_r(copy, ", ", &rest);
    while (word && iop_vfs_lists(OPTIONAL_PATHS, word))
        word = strtok_r(NULL, ", ", &rest);
    int rc = word ? iop_fail(err, "expected some of " OPTIONAL_PATHS ", got \"%.40s\"", word) : 0;
    free(copy);
    return rc;
}

static const struct iop_option options[] = {
    { IOP_OPTION(vfs, entries, COUNT), .fallback = "4096", .min = 1, .max = 1 << 18,
      .help = "How many combinations of cgroup, user and file system can do I/O between two "
              "readings. Each takes 3 KiB of the kernel's memory. A change needs a restart." },
    { IOP_OPTION(vfs, scope, TEXT), .fallback = IOP_SLURM_SCOPE,
      .help = "A pattern for the folder that holds the cgroups of jobs, under cgroup v2." },
    { IOP_OPTION(vfs, without, TEXT), .check = check_without,
      .help = "The kinds of I/O to leave out, with commas between: " OPTIONAL_PATHS ". Figures "
              "that may lack them become lower bounds. A change needs a restart." },
    { 0 },
};

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct vfs *self = instance;
    return iop_mount_table_add(&self->mounts, &self->nfs, host->names, line->text, err);
}

/* A private mount may be of any listed file system of its type, whose figures then lack it. */
static void doubt_type(const struct vfs *self, const struct iop_name *type, struct vfs_amounts own,
                       struct vfs_amounts_list *all) {
    own.counts = NULL;
    own.is_incomplete = true;
    IOP_EACH (mount, self->mounts.mounts) {
        own.fs = (*mount)->fs;
        if ((*mount)->type == type && strcmp(type->text, "fuse") != 0)
            *IOP_PUSH(*all) = own;
    }
}

static void add_row(const struct vfs *self, const struct iop_producer_host *host,
                    const struct iop_vfs_row *row, struct vfs_amounts_list *all) {
    const struct vfs *planner = host->planner;
    const struct iop_vfs_mount *listed = iop_mount_table_find(&self->mounts, row->device);
    listed = listed ? listed : iop_mount_table_find(&planner->mounts, row->device);
    const struct iop_vfs_mount mount =
        listed ? *listed : iop_unlisted_mount(host->names, row->device, row->fs_type);
    struct vfs_amounts own = { .fs = mount.fs, &row->counts, row->owner == IOP_VFS_JOB };
    if (own.is_job)
        memcpy(own.id, row->name, sizeof own.id);
    else
        snprintf(own.id, sizeof own.id, "%s:%.32s:%.*s",
                 row->owner == IOP_VFS_USER ? "" : IOP_MAY_BE_OF_A_JOB, row->name,
                 (int)IOP_MIN(iop_short_length(host->node->text), 28), host->node->text);
    if (mount.fs)
        *IOP_PUSH(*all) = own;
    if (!listed && mount.type)
        doubt_type(self, mount.type, own, all);
}

static bool still_runs(const struct iop_vfs_tally *tally, const char *id) {
    IOP_EACH (job, tally->jobs)
        if (strcmp(*job, id) == 0)
            return true;
    return false;
}

static bool is_mounted(const struct vfs *self, const struct iop_name *fs) {
    IOP_EACH (mount, self->mounts.mounts)
        if ((*mount)->fs == fs)
            return true;
    return strcmp(fs->text, IOP_OTHER_FS) == 0;
}

/* A job that pauses gets zeros. Where no scheduler tells of it, they show that it still runs. */
static void add_idle(const struct vfs *self, const struct vfs *planner,
                     const struct iop_vfs_tally *tally, struct vfs_amounts_list *all) {
    IOP_EACH (last, planner->last)
        if ((!*last->id || (last->is_job && still_runs(tally, last->id))) &&
            is_mounted(self, last->fs)) {
            struct vfs_amounts *idle = IOP_PUSH(*all);
            *idle = (struct vfs_amounts){ .fs = last->fs, .is_job = last->is_job };
            memcpy(idle->id, last->id, sizeof idle->id);
        }
    for (size_t i = 0, count = all->count; i < count; i++) {
        const struct iop_name *fs = all->item[i].fs;
        IOP_PUSH(*all)->fs = fs;
    }
    IOP_EACH (mount, self->mounts.mounts)
        IOP_PUSH(*all)->fs = (*mount)->fs;
}

static int compare_amounts(const void *a, const void *b) {
    const struct vfs_amounts *x = a, *y = b;
    return x->fs != y->fs ? IOP_COMPARE(x->fs->id, y->fs->id) : strcmp(x->id, y->id);
}

static void add_counts(struct iop_vfs_counts *sum, const struct iop_vfs_counts *more) {
    for (size_t call = 0; call < IOP_VFS_CALLS; call++) {
        sum->calls[call] += more->calls[call];
        sum->nanoseconds[call] += more->nanoseconds[call];
    }
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        sum->bytes[d] += more->bytes[d];
        for (size_t bucket = 0; bucket < IOP_VFS_SIZE_BUCKETS; bucket++)
            sum->sizes[d][bucket] += more->sizes[d][bucket];
    }
    sum->unsized += more->unsized;
}

static void set_counters(struct iop_sample *sample, const struct iop_vfs_counts *counts,
                         uint64_t covered) {
#define COUNTER(name) IOP_##name,
    static const enum iop_counter counter_of[] = { IOP_VFS_CALL_LIST(COUNTER) };
    IOP_EACH_BIT (call, covered) {
        uint64_t microseconds = (counts->nanoseconds[call] + 500) / 1000;
        iop_counters_set(&sample->counters, counter_of[call], counts->calls[call]);
        if (call >= IOP_DIRECTIONS) {
            iop_counters_spend(&sample->counters, counter_of[call], microseconds);
            continue;
        }
        iop_counters_set(&sample->counters, IOP_READ_BYTES + call, counts->bytes[call]);
        iop_counters_set(&sample->counters, IOP_READ_TIME + call, microseconds);
        for (size_t bucket = 0; bucket < IOP_VFS_SIZE_BUCKETS; bucket++)
            if (counts->sizes[call][bucket] > 0)
                iop_counters_set(&sample->sizes, IOP_SIZE_BUCKET(call, bucket),
                                 counts->sizes[call][bucket]);
    }
}

/* Leaves one item for each sample that it gave. */
static void give_samples(const struct iop_producer_host *host, struct vfs_amounts_list *all,
                         uint64_t covered, bool has_missed) {
    size_t given = 0;
    IOP_SORT(*all, compare_amounts);
    for (size_t next = 0; next < all->count; given++) {
        const struct vfs_amounts first = all->item[given] = all->item[next];
        struct iop_sample sample = { .fs = first.fs,
                                     .job = *first.id ? first.id : NULL,
                                     .lower_bound = has_missed };
        struct iop_vfs_counts sum = { 0 };
        for (; next < all->count && compare_amounts(&first, &all->item[next]) == 0; next++) {
            if (all->item[next].counts)
                add_counts(&sum, all->item[next].counts);
            sample.lower_bound |= all->item[next].is_incomplete;
        }
        sample.lower_bound |= sum.unsized > 0;
        set_counters(&sample, &sum, covered);
        iop_emit(&host->out, IOP_SAMPLE, &sample);
    }
    all->count = given;
}

static int finish(void *instance, const struct iop_producer_host *host, struct iop_error *err) {
    struct vfs *self = instance, *planner = host->planner;
    if (!planner->coverage) {
        IOP_EACH (mount, self->mounts.mounts)
            iop_emit(&host->out, IOP_PROGRESS, &(struct iop_progress){ .fs = (*mount)->fs });
        return iop_fail(err, "%s",
                        *planner->failure.text ? planner->failure.text : "it is not loaded");
    }
    struct iop_vfs_tally tally = iop_vfs_tally_take();
    struct vfs_amounts_list all = { 0 };
    IOP_EACH (row, tally.rows)
        add_row(self, host, row, &all);
    add_idle(self, planner, &tally, &all);
    give_samples(host, &all, planner->coverage->calls,
                 tally.missed > 0 || planner->coverage->misses_bytes);
    if (tally.missed > 0 && !planner->has_missed)
        iop_log("vfs could not count %" PRIu64 " calls, so this node's figures are lower bounds. "
                "If this happens often, raise vfs.entries.",
                tally.missed);
    planner->has_missed = tally.missed > 0;
    iop_vfs_tally_free(&tally);
    free(planner->last.item);
    planner->last = all;
    iop_mount_table_free(&planner->mounts);
    planner->mounts = self->mounts;
    self->mounts = (struct iop_mount_table){ 0 };
    return 0;
}

/* It never fails, since the agent would not start. The readings fail instead, with the reason. */
static int locate(void *instance, const char *root, struct iop_error *err) {
    struct vfs *self = instance;
    if (iop_locate_file(root, "/sys/kernel/btf/vmlinux", err) != 0) {
        iop_error_set(&self->failure, "the kernel has no BTF: %s", err->text);
        return 0;
    }
    const struct iop_vfs_plan plan = { self->entries, self->without,
                                       iop_locate_file(root, "/sys/fs/cgroup/freezer/tasks", err) ==
                                           0 };
    self->coverage = iop_vfs_tally_start(&plan, self->scope, &self->failure);
    if (self->coverage && self->coverage->lacks.size > 0)
        iop_log("vfs does not count these kinds of I/O here: %.*s", (int)self->coverage->lacks.size,
                self->coverage->lacks.data);
    return 0;
}

/* The mounts come second, so that they have any on which there was I/O just now. */
static void plan_read(void *self, struct iop_plan *plan) {
    (void)self;
    iop_plan_function(plan, "the kernel's counts and their users' names", iop_vfs_tally_update);
    iop_plan_files(plan, "/proc/self/mountinfo", IOP_MUST_EXIST);
}

static bool supersedes(const void *self) {
    return ((const struct vfs *)self)->coverage;
}

static void release(void *instance) {
    struct vfs *self = instance;
    if (self->coverage)
        iop_vfs_tally_stop();
    iop_mount_table_free(&self->mounts);
    free(self->last.item);
}

const struct iop_producer iop_producer_vfs = {
    .plugin = { .name = "vfs",
                .summary = "Each job's calls to every file system, counted in the kernel with BPF.",
                .options = options,
                .borrows = "mountstats",
                .size = sizeof(struct vfs),
                .release = release },
    .yields = IOP_READING,
    .parse = parse,
    .finish = finish,
    .live = { locate, plan_read, .supersedes = supersedes, .on_request = true,
              .at_boundaries = true },
};
