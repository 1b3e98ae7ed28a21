/* Makes probes of the Darshan log of a benchmark. Its reads and its writes on a mount are each one,
 * by the POSIX counters alone. */
#include "producers/darshan/log.h"
#include "runtime/base/map.h"
#include "runtime/hpc/mount_names.h"

#include <math.h>

/* Starts out zeroed, but for `mount` and `fs`, which it owns. */
struct darshan_usage {
    char *mount, *fs; /* the name may be NULL */
    struct darshan_flow {
        uint64_t bytes, ops, shared_bytes;
        double first, last;
        double shared_seconds;
        IOP_VECTOR(double) rank_seconds;
        struct iop_map files;
    } flow[IOP_DIRECTIONS];
    uint64_t opens, stats;
};

/* Darshan does not say which direction the other time was spent for, so each gets its share. */
static double seconds_of(const struct darshan_record *record, enum iop_direction direction) {
    double both = record->spent[IOP_READ] + record->spent[IOP_WRITE];
    double all = record->rank < 0 ? record->slowest_rank : both + record->meta_spent;
    return both > 0 ? all * record->spent[direction] / both : 0;
}

static void add_flow(struct darshan_flow *flow, const struct darshan_record *record,
                     enum iop_direction direction) {
    size_t length = strlen(record->id);
    flow->first =
        flow->bytes ? fmin(flow->first, record->first[direction]) : record->first[direction];
    flow->last = fmax(flow->last, record->last[direction]);
    darshan_raise(&flow->bytes, record->bytes[direction]);
    if (record->rank < 0 || iop_map_get(&flow->files, record->id, length))
        darshan_raise(&flow->shared_bytes, record->bytes[direction]);
    iop_map_put(&flow->files, record->id, length, flow);
    if (record->rank < 0)
        flow->shared_seconds += seconds_of(record, direction);
    else
        IOP_AT(flow->rank_seconds, (size_t)record->rank) += seconds_of(record, direction);
}

static void darshan_add(struct darshan_usage *usage, const struct darshan_record *record) {
    darshan_raise(&usage->opens, record->opens);
    darshan_raise(&usage->stats, record->stats);
    for (enum iop_direction direction = 0; direction < IOP_DIRECTIONS; direction++) {
        darshan_raise(&usage->flow[direction].ops, record->ops[direction]);
        if (record->bytes[direction] > 0)
            add_flow(&usage->flow[direction], record, direction);
    }
}

/* By bytes, in such a way that the two parts add up. */
static uint64_t part_of(const struct darshan_usage *usage, uint64_t count,
                        enum iop_direction direction) {
    double read = (double)usage->flow[IOP_READ].bytes;
    double share = read / (read + (double)usage->flow[IOP_WRITE].bytes);
    uint64_t of_reads = IOP_MIN(count, (uint64_t)round((double)count * share));
    return direction == IOP_READ ? of_reads : count - of_reads;
}

/* Sets the probe's operation, motif, times, rate and counts. The flow must have bytes.
 * The rate is Darshan's own estimate: the bytes over the I/O time of the slowest rank. */
static void darshan_describe(const struct darshan_usage *usage, enum iop_direction direction,
                             iop_time job_start, struct iop_probe *probe) {
    const struct darshan_flow *flow = &usage->flow[direction];
    double slowest = 0;
    IOP_EACH (seconds, flow->rank_seconds)
        slowest = fmax(slowest, *seconds);
    probe->op = direction == IOP_READ ? "read" : "write";
    probe->start = job_start + llround(flow->first * 1e6);
    probe->end = job_start + llround(fmax(flow->first, flow->last) * 1e6);
    probe->rate = (double)flow->bytes / (flow->shared_seconds + slowest);
    probe->bytes = flow->bytes;
    probe->ops = flow->ops;
    probe->opens = part_of(usage, usage->opens, direction);
    probe->stats = part_of(usage, usage->stats, direction);
    probe->transfer = flow->bytes / IOP_MAX(flow->ops, 1);
    probe->motif = iop_motif_name(flow->shared_bytes >= (flow->bytes + 1) / 2, probe->transfer);
}

/* The mount is UNKNOWN in a log without a mount table. The path is a hash in one that was made
 * anonymous. */
static char *fs_of(const struct iop_benchmark_settings *settings, const char *mount,
                   const char *path) {
    char guess[IOP_NAME_LIMIT + 1];
    const char *slash = strrchr(mount, '/');
    if (strcmp(mount, "UNKNOWN") == 0)
        return iop_benchmark_fs(settings, path, iop_guess_fs(path, guess));
    return iop_benchmark_fs(settings, iop_lies_in(path, mount, strlen(mount)) ? path : mount,
                            !slash     ? mount
                            : slash[1] ? slash + 1
                                       : "local");
}

static struct darshan_usage *usage_of(struct darshan_probes *probes, const char *mount,
                                      const char *fs) {
    IOP_EACH (usage, probes->mounts)
        if (strcmp(usage->mount, mount) == 0 && iop_compare_text(usage->fs, fs) == 0)
            return usage;
    if (probes->mounts.count == DARSHAN_MOST_MOUNTS)
        return NULL;
    struct darshan_usage *usage = IOP_PUSH(probes->mounts);
    usage->mount = iop_strdup(mount);
    usage->fs = iop_strdup(fs);
    return usage;
}

int iop_darshan_probes_add(struct darshan_probes *probes,
                           const struct darshan_probe_settings *settings,
                           const struct darshan_record *record, struct iop_error *err) {
    if (record->module != DARSHAN_POSIX)
        return 0;
    char *fs = fs_of(&settings->benchmark, record->mount, record->path);
    struct darshan_usage *usage = usage_of(probes, record->mount, fs);
    free(fs);
    if (!usage)
        return iop_fail(err, "more than %d mounts", DARSHAN_MOST_MOUNTS);
    darshan_add(usage, record);
    return 0;
}

static int give_probe(const struct darshan_probe_settings *settings,
                      const struct darshan_header *log, const struct darshan_usage *usage,
                      enum iop_direction direction, const struct iop_producer_host *host,
                      struct iop_error *err) {
    struct iop_probe probe;
    iop_probe_clear(&probe);
    darshan_describe(usage, direction, (iop_time)log->start * IOP_SECOND, &probe);
    if (log->end >= log->start) /* threads' times overlap, and so can add up to more than the run */
        probe.rate = fmax(probe.rate, (double)probe.bytes / ((double)(log->end - log->start) + 1));
    probe.fs = usage->fs;
    probe.job = *log->job ? log->job : NULL;
    probe.benchmark = *log->program ? log->program : NULL;
    probe.processes = log->processes ? log->processes : IOP_NO_COUNT;
    return iop_give_probe(&settings->benchmark, "darshan", probe, host, err);
}

int iop_darshan_probes_give(const struct darshan_probes *probes,
                            const struct darshan_probe_settings *settings,
                            const struct darshan_header *header,
                            const struct iop_producer_host *host, struct iop_error *err) {
    double all = 0;
    int rc = 0;
    IOP_EACH (usage, probes->mounts)
        all += (double)usage->flow[IOP_READ].bytes + (double)usage->flow[IOP_WRITE].bytes;
    if (header->is_incomplete[DARSHAN_POSIX])
        return iop_fail(err, "Darshan ran out of room for files' records and says that the log is "
                             "incomplete, so its rates are unknown; raise DARSHAN_MODMEM");
    if (all == 0)
        return iop_fail(err, "the log has no POSIX reads or writes; was it printed with --base?");
    IOP_EACH (usage, probes->mounts)
        for (enum iop_direction direction = IOP_DIRECTIONS; direction-- > 0;)
            if (usage->flow[direction].bytes > 0 &&
                (double)usage->flow[direction].bytes >= settings->min_share * all)
                rc |= give_probe(settings, header, usage, direction, host, err);
    return rc;
}

void iop_darshan_probes_free(struct darshan_probes *probes) {
    IOP_EACH (usage, probes->mounts) {
        free(usage->mount);
        free(usage->fs);
        for (size_t i = 0; i < IOP_DIRECTIONS; i++) {
            free(usage->flow[i].rank_seconds.item);
            iop_map_free(&usage->flow[i].files);
        }
    }
    free(probes->mounts.item);
    *probes = (struct darshan_probes){ 0 };
}
