/* Reads what darshan-parser prints of a benchmark's job. Its reads and its writes on a mount are
 * each a probe. */
#include "runtime/base/map.h"
#include "runtime/base/memory.h"
#include "runtime/base/scan.h"
#include "runtime/hpc/mount_names.h"
#include "runtime/parsing/benchmarks.h"
#include "schemas/records/probe.h"
#include "schemas/records/results.h"

#include <math.h>
#include <stdio.h>

/* What one job did on one mount, added up from Darshan's records of its files. */

/* The POSIX counters of one file and rank. Times are seconds, from the job's start. */
struct darshan_record {
    char id[24];
    int64_t rank; /* -1 for all */
    uint64_t bytes[IOP_DIRECTIONS], ops[IOP_DIRECTIONS], opens, stats;
    double first[IOP_DIRECTIONS], last[IOP_DIRECTIONS], spent[IOP_DIRECTIONS];
    double meta_spent, slowest_rank;
};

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

static void raise_count(uint64_t *sum, uint64_t more) {
    *sum = IOP_MIN(*sum + more, (uint64_t)INT64_MAX);
}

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
    raise_count(&flow->bytes, record->bytes[direction]);
    if (record->rank < 0 || iop_map_get(&flow->files, record->id, length))
        raise_count(&flow->shared_bytes, record->bytes[direction]);
    iop_map_put(&flow->files, record->id, length, flow);
    if (record->rank < 0)
        flow->shared_seconds += seconds_of(record, direction);
    else
        IOP_AT(flow->rank_seconds, (size_t)record->rank) += seconds_of(record, direction);
}

static void darshan_add(struct darshan_usage *usage, const struct darshan_record *record) {
    raise_count(&usage->opens, record->opens);
    raise_count(&usage->stats, record->stats);
    for (enum iop_direction direction = 0; direction < IOP_DIRECTIONS; direction++) {
        raise_count(&usage->flow[direction].ops, record->ops[direction]);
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

static void darshan_free(struct darshan_usage *usage) {
    free(usage->mount);
    free(usage->fs);
    for (size_t i = 0; i < IOP_DIRECTIONS; i++) {
        free(usage->flow[i].rank_seconds.item);
        iop_map_free(&usage->flow[i].files);
    }
}

enum { MODULE, RANK, ID, COUNTER, VALUE, PATH, MOUNT, TYPE, COLUMNS };
enum { MOST_RANKS = 1 << 24, MOST_MOUNTS = 256 };

struct log {
    char job[IOP_NAME_LIMIT + 1], program[IOP_NAME_LIMIT + 1];
    uint64_t start, end, processes;
    bool has_begun, is_damaged, is_incomplete;
    IOP_VECTOR(struct darshan_usage) mounts;
    struct darshan_record record;
    struct darshan_usage *usage; /* that the record is for; NULL if there is no record */
    bool is_whole;               /* the record has come to its last counter */
};

struct darshan {
    struct iop_benchmark_settings settings;
    double min_share;
    struct log log;
};

static const struct iop_option options[] = {
    IOP_BENCHMARK_OPTIONS("the last folder of the mount point"),
    { IOP_OPTION(darshan, min_share, AMOUNT), .fallback = "1%",
      .help = "Reads or writes on a mount that are less of the job's bytes make no probe." },
    { 0 },
};

/* clang-format off */
#define COUNT(name, member) { "POSIX_" name, offsetof(struct darshan_record, member), true }
#define TIME(name, member) { "POSIX_F_" name, offsetof(struct darshan_record, member), false }
static const struct counter {
    const char *name;
    size_t offset;
    bool is_count;
} counters[] = {
    COUNT("BYTES_READ", bytes[IOP_READ]),          COUNT("BYTES_WRITTEN", bytes[IOP_WRITE]),
    COUNT("READS", ops[IOP_READ]),                 COUNT("WRITES", ops[IOP_WRITE]),
    COUNT("OPENS", opens),                         COUNT("STATS", stats),
    TIME("READ_START_TIMESTAMP", first[IOP_READ]), TIME("WRITE_START_TIMESTAMP", first[IOP_WRITE]),
    TIME("READ_END_TIMESTAMP", last[IOP_READ]),    TIME("WRITE_END_TIMESTAMP", last[IOP_WRITE]),
    TIME("READ_TIME", spent[IOP_READ]),            TIME("WRITE_TIME", spent[IOP_WRITE]),
    TIME("META_TIME", meta_spent),                 TIME("SLOWEST_RANK_TIME", slowest_rank),
};
/* clang-format on */

static void clear_log(struct log *log) {
    IOP_EACH (usage, log->mounts)
        darshan_free(usage);
    free(log->mounts.item);
    *log = (struct log){ 0 };
}

static void close_record(struct log *log) {
    if (log->usage)
        darshan_add(log->usage, &log->record);
    log->is_damaged |= log->usage && !log->is_whole;
    log->usage = NULL;
}

static int give_probe(const struct darshan *self, const struct darshan_usage *usage,
                      enum iop_direction direction, const struct iop_producer_host *host,
                      struct iop_error *err) {
    const struct log *log = &self->log;
    struct iop_probe probe;
    iop_probe_clear(&probe);
    darshan_describe(usage, direction, (iop_time)log->start * IOP_SECOND, &probe);
    if (log->end >= log->start) /* threads' times overlap, and so can add up to more than the run */
        probe.rate = fmax(probe.rate, (double)probe.bytes / ((double)(log->end - log->start) + 1));
    probe.fs = usage->fs;
    probe.job = *log->job ? log->job : NULL;
    probe.benchmark = *log->program ? log->program : NULL;
    probe.processes = log->processes ? log->processes : IOP_NO_COUNT;
    return iop_give_probe(&self->settings, "darshan", probe, host, err);
}

static int give_probes(const struct darshan *self, const struct iop_producer_host *host,
                       struct iop_error *err) {
    const struct log *log = &self->log;
    double all = 0;
    int rc = 0;
    IOP_EACH (usage, log->mounts)
        all += (double)usage->flow[IOP_READ].bytes + (double)usage->flow[IOP_WRITE].bytes;
    if (log->is_damaged)
        return iop_fail(err, "the log is damaged or cut short, so its rates are unknown");
    if (log->is_incomplete)
        return iop_fail(err, "Darshan ran out of room for files' records and says that the log is "
                             "incomplete, so its rates are unknown; raise DARSHAN_MODMEM");
    if (all == 0)
        return iop_fail(err, "the log has no POSIX reads or writes; was it printed with --base?");
    if (log->start == 0 || log->start >= IOP_TIME_LIMIT / IOP_SECOND)
        return iop_fail(err, "the log has no start_time between 1970 and 2200");
    IOP_EACH (usage, log->mounts)
        for (enum iop_direction direction = IOP_DIRECTIONS; direction-- > 0;)
            if (usage->flow[direction].bytes > 0 &&
                (double)usage->flow[direction].bytes >= self->min_share * all)
                rc |= give_probe(self, usage, direction, host, err);
    return rc;
}

static int finish(void *instance, const struct iop_producer_host *host, struct iop_error *err) {
    struct darshan *self = instance;
    close_record(&self->log);
    int rc = self->log.has_begun ? give_probes(self, host, err) : 0;
    clear_log(&self->log);
    return rc;
}

static void take_header(struct log *log, char *rest) {
    const char *key = iop_next_word(&rest), *value = iop_next_word(&rest);
    const char *slash = strrchr(value, '/');
    if (strcmp(key, "exe:") == 0)
        snprintf(log->program, sizeof log->program, "%s", slash ? slash + 1 : value);
    else if (strcmp(key, "*WARNING*:") == 0 || strcmp(key, "*ERROR*:") == 0)
        log->is_incomplete |=
            iop_starts_with(iop_skip_blanks(rest), "POSIX module contains incomplete");
    else if (strcmp(key, "jobid:") == 0)
        snprintf(log->job, sizeof log->job, "%s", value);
    else if (strcmp(key, "start_time:") == 0)
        iop_scan_digits(value, &log->start);
    else if (strcmp(key, "end_time:") == 0)
        iop_scan_digits(value, &log->end);
    else if (strcmp(key, "nprocs:") == 0)
        iop_scan_digits(value, &log->processes);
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

static struct darshan_usage *usage_of(struct log *log, const char *mount, const char *fs) {
    IOP_EACH (usage, log->mounts)
        if (strcmp(usage->mount, mount) == 0 && iop_compare_text(usage->fs, fs) == 0)
            return usage;
    if (log->mounts.count == MOST_MOUNTS)
        return NULL;
    struct darshan_usage *usage = IOP_PUSH(log->mounts);
    usage->mount = iop_strdup(mount);
    usage->fs = iop_strdup(fs);
    return usage;
}

static int find_record(struct darshan *self, char *const *cell, struct iop_error *err) {
    struct log *log = &self->log;
    uint64_t number = 0;
    bool is_shared = strcmp(cell[RANK], "-1") == 0;
    if (!is_shared && (!iop_scan_count(cell[RANK], &number) || number >= MOST_RANKS))
        return iop_fail(err, "expected a rank, got \"%.40s\"", cell[RANK]);
    int64_t rank = is_shared ? -1 : (int64_t)number;
    if (log->usage && rank == log->record.rank && strcmp(cell[ID], log->record.id) == 0)
        return 0;
    close_record(log);
    log->record = (struct darshan_record){ .rank = rank };
    log->is_whole = false;
    snprintf(log->record.id, sizeof log->record.id, "%s", cell[ID]);
    char *fs = fs_of(&self->settings, cell[MOUNT], cell[PATH]);
    log->usage = usage_of(log, cell[MOUNT], fs);
    free(fs);
    return log->usage ? 0 : iop_fail(err, "more than %d mounts", MOST_MOUNTS);
}

/* -1 is a counter that was not recorded, and a clock that was set leaves times below zero. */
static int take_value(struct log *log, const struct counter *counter, const char *text,
                      struct iop_error *err) {
    void *place = (char *)&log->record + counter->offset;
    char *end = NULL;
    double seconds = strtod(text, &end);
    uint64_t count = 0;
    log->is_whole |= counter == &counters[IOP_COUNT_OF(counters) - 1];
    if (counter->is_count ? seconds == -1 : seconds < 0)
        return 0;
    if (counter->is_count ? !iop_scan_count(text, &count)
                          : end == text || *end || !(seconds >= 0 && seconds < 1e12))
        return iop_fail(err, "%s is not a number from 0 up: \"%.40s\"", counter->name, text);
    if (counter->is_count)
        *(uint64_t *)place = count;
    else
        *(double *)place = seconds;
    return 0;
}

/* A file's name may have tabs, so the last columns are counted from the end. */
static int take_row(struct darshan *self, char *rest, struct iop_error *err) {
    char *cell[COLUMNS] = { 0 };
    for (size_t i = 0; i < PATH; i++)
        cell[i] = strsep(&rest, "\t");
    for (size_t i = TYPE; i > PATH; i--) {
        char *tab = rest ? strrchr(rest, '\t') : NULL;
        if (!tab)
            return iop_fail(err, "expected %d columns with tabs between", COLUMNS);
        *tab = '\0';
        cell[i] = tab + 1;
    }
    cell[PATH] = rest;
    if (find_record(self, cell, err) != 0)
        return -1;
    for (size_t i = 0; i < IOP_COUNT_OF(counters); i++)
        if (strcmp(cell[COUNTER], counters[i].name) == 0)
            return take_value(&self->log, &counters[i], cell[VALUE], err);
    return 0;
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct darshan *self = instance;
    int rc = 0;
    if (iop_starts_with(line->text, "# darshan log version:")) { /* the next of several logs */
        rc = finish(self, host, err);
        self->log.has_begun = true;
    } else if (*line->text == '#') {
        take_header(&self->log, line->text + 1);
    } else if (iop_starts_with(line->text, "POSIX") && iop_is_blank(line->text[strlen("POSIX")])) {
        self->log.has_begun = true;
        rc = take_row(self, line->text, err);
        self->log.is_damaged |= rc != 0;
    }
    return rc;
}

/* The lines above these are the same in darshan-dxt-parser's output. */
static bool recognise(const void *self, const char *line) {
    (void)self;
    return iop_starts_with(line, "#   <module>: module responsible") ||
           iop_starts_with(line, "#<module>") || iop_starts_with(line, "# POSIX module data");
}

static void release(void *self) {
    clear_log(&((struct darshan *)self)->log);
}

const struct iop_producer iop_producer_darshan = {
    .plugin = { .name = "darshan",
                .summary = "Probes from what darshan-parser prints of a benchmark's job.",
                .options = options,
                .size = sizeof(struct darshan),
                .release = release },
    .yields = IOP_PROBE,
    .recognise = recognise,
    .parse = parse,
    .finish = finish,
};
