/* Reads what darshan-parser prints: a header, and then for each module a row for each counter of
 * each file and rank. A log counts as a whole or not at all, because a part of it could not be told
 * from another log of the job, and would be added to the whole one later. */
#include "producers/darshan/log.h"
#include "runtime/base/map.h"
#include "runtime/base/scan.h"

#include <stdio.h>

enum { MODULE, RANK, ID, COUNTER, VALUE, PATH, MOUNT, TYPE, COLUMNS };
enum { MOST_RANKS = 1 << 24 };

static const char *const module_names[DARSHAN_MODULES] = { "POSIX", "STDIO", "MPI-IO", "HEATMAP" };

struct log {
    struct darshan_header header;
    bool has_begun, is_damaged, ends_openly;
    bool is_awaited[DARSHAN_MODULES]; /* the header lists it, and its part has not come yet */
    enum darshan_module section;      /* the module whose title came last */
    struct darshan_record record;     /* owns its texts, which are NULL if there is none */
    bool is_whole;                    /* the record has come to its last counter */
    double bin_seconds;               /* of a heat map's record */
    uint64_t bins[IOP_DIRECTIONS];
    struct darshan_summary summary;
    struct darshan_probes probes;
};

struct darshan {
    struct darshan_probe_settings settings;
    bool probe, logins;
    struct iop_map counters; /* by name */
    struct log log;
};

static const struct iop_option options[] = {
    IOP_BENCHMARK_OPTIONS("the last folder of the mount point"),
    { IOP_OPTION(darshan_probe_settings, min_share, AMOUNT), .fallback = "1%",
      .help = "Reads or writes on a mount that are less of the job's bytes make no probe." },
    { IOP_OPTION(darshan, probe, FLAG),
      .help = "The logs are those of a benchmark: make probes of them, and no profiles." },
    { IOP_OPTION(darshan, logins, FLAG), .fallback = "true",
      .help = "Name a job's user by the login that this host has for the uid. Turn it off for "
              "another site's logs." },
    { 0 },
};

/* clang-format off */
#define COUNT(name, member) { name, offsetof(struct darshan_record, member), true }
#define TIME(name, member) { "F_" name, offsetof(struct darshan_record, member), false }
#define MPI_OPS(kind, i) \
    COUNT(kind "_READS", mpi_ops[IOP_READ][i]), COUNT(kind "_WRITES", mpi_ops[IOP_WRITE][i])
#define SIZES(infix, range, i) \
    COUNT("SIZE_READ_" infix range, by_size[IOP_READ][i]), \
    COUNT("SIZE_WRITE_" infix range, by_size[IOP_WRITE][i])
#define RANGE(range, i) SIZES("", range, i), SIZES("AGG_", range, i)
#define COMMON(n) \
    COUNT("ACCESS" #n "_ACCESS", common_size[(n) - 1]), COUNT("ACCESS" #n "_COUNT", common_count[(n) - 1])
/* The names are without their module's. */
static const struct counter {
    const char *name;
    size_t offset;
    bool is_count;
} counters[] = {
    COUNT("BYTES_READ", bytes[IOP_READ]), COUNT("BYTES_WRITTEN", bytes[IOP_WRITE]),
    COUNT("READS", ops[IOP_READ]), COUNT("WRITES", ops[IOP_WRITE]),
    COUNT("OPENS", opens), COUNT("STATS", stats), COUNT("MMAPS", mappings),
    COUNT("FSYNCS", syncs[0]), COUNT("FDSYNCS", syncs[1]), COUNT("RENAME_SOURCES", renames),
    MPI_OPS("INDEP", 0), MPI_OPS("COLL", 1), MPI_OPS("SPLIT", 2), MPI_OPS("NB", 3),
    RANGE("0_100", 0), RANGE("100_1K", 1), RANGE("1K_10K", 2), RANGE("10K_100K", 3),
    RANGE("100K_1M", 4), RANGE("1M_4M", 5), RANGE("4M_10M", 6), RANGE("10M_100M", 7),
    RANGE("100M_1G", 8), RANGE("1G_PLUS", 9), COMMON(1), COMMON(2), COMMON(3), COMMON(4),
    TIME("READ_START_TIMESTAMP", first[IOP_READ]), TIME("WRITE_START_TIMESTAMP", first[IOP_WRITE]),
    TIME("READ_END_TIMESTAMP", last[IOP_READ]), TIME("WRITE_END_TIMESTAMP", last[IOP_WRITE]),
    TIME("READ_TIME", spent[IOP_READ]), TIME("WRITE_TIME", spent[IOP_WRITE]),
    TIME("META_TIME", meta_spent), TIME("SLOWEST_RANK_TIME", slowest_rank),
};
/* clang-format on */

static const struct counter *counter_named(struct darshan *self, const char *name) {
    const char *bar = strchr(name, '_');
    if (self->counters.count == 0) {
        self->counters.borrows_keys = true;
        for (size_t i = 0; i < IOP_COUNT_OF(counters); i++)
            iop_map_put(&self->counters, counters[i].name, strlen(counters[i].name),
                        (void *)&counters[i]);
    }
    return bar ? iop_map_get(&self->counters, bar + 1, strlen(bar + 1)) : NULL;
}

/* DARSHAN_MODULES for one that is not read. */
static enum darshan_module module_at(const char *text) {
    enum darshan_module module = 0;
    size_t length = strcspn(text, " \t");
    while (module < DARSHAN_MODULES &&
           (strlen(module_names[module]) != length || !iop_starts_with(text, module_names[module])))
        module++;
    return module;
}

static void drop_record(struct log *log) {
    free((char *)log->record.path);
    free((char *)log->record.mount);
    log->record = (struct darshan_record){ 0 };
    log->is_whole = false;
    log->bin_seconds = 0;
    log->bins[IOP_READ] = log->bins[IOP_WRITE] = 0;
}

static void clear_log(struct log *log) {
    drop_record(log);
    iop_darshan_summary_free(&log->summary);
    iop_darshan_probes_free(&log->probes);
    *log = (struct log){ .section = DARSHAN_MODULES };
}

static int close_record(struct darshan *self, struct iop_error *err) {
    struct log *log = &self->log;
    const struct darshan_record *record = &log->record;
    int rc = 0;
    if (record->path && record->module != DARSHAN_HEATMAP)
        rc = self->probe ? iop_darshan_probes_add(&log->probes, &self->settings, record, err)
                         : iop_darshan_summary_add(&log->summary, record, err);
    log->is_damaged |= record->path && !log->is_whole;
    drop_record(log);
    return rc;
}

static int give_log(struct darshan *self, const struct iop_producer_host *host,
                    struct iop_error *err) {
    struct log *log = &self->log;
    if (close_record(self, err) != 0)
        return -1;
    for (size_t module = 0; module < (self->probe ? DARSHAN_POSIX + 1 : DARSHAN_MODULES); module++)
        if (log->is_awaited[module])
            return iop_fail(err,
                            "the log lacks its %s records, so it is cut short; print it with "
                            "darshan-parser --base --show-incomplete",
                            module_names[module]);
    if (log->is_damaged)
        return iop_fail(err, "the log is damaged or cut short, so its %s are unknown",
                        self->probe ? "rates" : "totals");
    if (log->header.start == 0 || log->header.start >= IOP_TIME_LIMIT / IOP_SECOND)
        return iop_fail(err, "the log has no start_time between 1970 and 2200");
    return self->probe
               ? iop_darshan_probes_give(&log->probes, &self->settings, &log->header, host, err)
               : iop_darshan_summary_give(&log->summary, &log->header, &host->out, err);
}

/* A trend can do without a probe, but a job's totals would be wrong without one of its logs. */
static int end_log(struct darshan *self, const struct iop_producer_host *host,
                   struct iop_error *err) {
    int rc = self->log.has_begun ? give_log(self, host, err) : 0;
    clear_log(&self->log);
    return rc != 0 && !self->probe ? IOP_UNCLEAR : rc;
}

/* A last line without its end is judged by what it holds. */
static int finish(void *instance, const struct iop_producer_host *host, struct iop_error *err) {
    struct darshan *self = instance;
    self->log.is_damaged |= host->is_cut && !self->log.ends_openly;
    return end_log(self, host, err);
}

/* Such as "POSIX module: 156 bytes" in the header, and the title "POSIX module data". */
static void take_module_line(struct log *log, const char *name, const char *rest) {
    enum darshan_module module = module_at(name);
    if (iop_starts_with(rest, "module data"))
        log->section = module;
    else if (module < DARSHAN_MODULES && iop_starts_with(rest, "module:"))
        log->is_awaited[module] = true;
}

/* After a warning the module's records follow, if it has any. After an error the parser stops. */
static void take_warning(struct log *log, const char *rest, bool is_error) {
    enum darshan_module module = module_at(rest);
    if (module < DARSHAN_MODULES && strstr(rest, " module contains incomplete")) {
        log->header.is_incomplete[module] = true;
        log->is_awaited[module] = is_error;
    }
}

static void take_comment(struct log *log, char *rest) {
    struct darshan_header *header = &log->header;
    const char *key = iop_next_word(&rest);
    take_module_line(log, key, iop_skip_blanks(rest));
    const char *value = iop_next_word(&rest), *slash = strrchr(value, '/');
    if (strcmp(key, "<module>") == 0 && log->section < DARSHAN_MODULES)
        log->is_awaited[log->section] = false;
    else if (strcmp(key, "exe:") == 0)
        snprintf(header->program, sizeof header->program, "%s", slash ? slash + 1 : value);
    else if (strcmp(key, "*WARNING*:") == 0 || strcmp(key, "*ERROR*:") == 0)
        take_warning(log, iop_skip_blanks(rest), key[1] == 'E');
    else if (strcmp(key, "jobid:") == 0)
        snprintf(header->job, sizeof header->job, "%s", value);
    else if (strcmp(key, "uid:") == 0)
        snprintf(header->user, sizeof header->user, "%s", value);
    else if (strcmp(key, "start_time:") == 0)
        iop_scan_digits(value, &header->start);
    else if (strcmp(key, "end_time:") == 0)
        iop_scan_digits(value, &header->end);
    else if (strcmp(key, "nprocs:") == 0)
        iop_scan_digits(value, &header->processes);
    else if (strcmp(key, "run") == 0 && !iop_scan_seconds(iop_next_word(&rest), &header->run_time))
        header->run_time = 0;
}

static int find_record(struct darshan *self, char *const *cell, struct iop_error *err) {
    struct darshan_record *record = &self->log.record;
    enum darshan_module module = module_at(cell[MODULE]);
    uint64_t number = 0;
    bool is_shared = strcmp(cell[RANK], "-1") == 0;
    if (!is_shared && (!iop_scan_count(cell[RANK], &number) || number >= MOST_RANKS))
        return iop_fail(err, "expected a rank, got \"%.40s\"", cell[RANK]);
    int64_t rank = is_shared ? -1 : (int64_t)number;
    if (record->path && module == record->module && rank == record->rank &&
        strcmp(cell[ID], record->id) == 0)
        return 0;
    int rc = close_record(self, err);
    *record = (struct darshan_record){ module, .rank = rank, iop_strdup(cell[PATH]),
                                       iop_strdup(cell[MOUNT]) };
    snprintf(record->id, sizeof record->id, "%s", cell[ID]);
    self->log.is_awaited[module] = false;
    return rc;
}

/* -1 is a counter that was not recorded, and a clock that was set leaves times below zero. It
 * returns false for a text that is no number. */
static bool take_value(struct log *log, const struct counter *counter, const char *text) {
    void *place = (char *)&log->record + counter->offset;
    char *end = NULL;
    double seconds = strtod(text, &end);
    uint64_t count = 0;
    log->is_whole |= counter == &counters[IOP_COUNT_OF(counters) - 1];
    if (counter->is_count ? seconds == -1 : seconds < 0)
        return true;
    if (counter->is_count ? !iop_scan_count(text, &count)
                          : end == text || *end || !(seconds >= 0 && seconds < 1e12))
        return false;
    if (counter->is_count)
        *(uint64_t *)place = count;
    else
        *(double *)place = seconds;
    return true;
}

/* Those of the other layers repeat the bytes of POSIX. */
static bool is_wanted_heat_map(const struct log *log) {
    const char *name = log->record.path;
    return strcmp(name, "heatmap:POSIX") == 0 || strcmp(name, "heatmap:STDIO") == 0;
}

/* A record has its bins' width, then each bin of reads, and then each bin of writes. */
static int take_heat(struct log *log, const char *counter, const char *text,
                     struct iop_error *err) {
    enum iop_direction direction = strstr(counter, "_WRITE_BIN_") ? IOP_WRITE : IOP_READ;
    uint64_t bin = 0, bytes = 0;
    if (strcmp(counter, "HEATMAP_F_BIN_WIDTH_SECONDS") == 0) {
        log->bin_seconds = strtod(text, NULL);
        log->is_whole = true;
        return 0;
    }
    if (!strstr(counter, "_BIN_") || !iop_scan_count(strrchr(counter, '_') + 1, &bin))
        return 0;
    if (!(log->bin_seconds >= 1e-3 && log->bin_seconds <= 1e7) || bin >= DARSHAN_MOST_BINS)
        return iop_fail(err, "expected a heat map of up to %d bins, with their width first",
                        DARSHAN_MOST_BINS);
    if (*text != '-' && !iop_scan_count(text, &bytes))
        return iop_fail(err, "%.40s is not a number: \"%.40s\"", counter, text);
    log->bins[direction]++;
    log->is_whole = log->bins[IOP_READ] == log->bins[IOP_WRITE];
    if (is_wanted_heat_map(log))
        iop_darshan_summary_add_heat(&log->summary, direction, log->bin_seconds, bin, bytes);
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
    if (self->log.record.module == DARSHAN_HEATMAP)
        return take_heat(&self->log, cell[COUNTER], cell[VALUE], err);
    const struct counter *counter = counter_named(self, cell[COUNTER]);
    if (counter && !take_value(&self->log, counter, cell[VALUE]))
        return iop_fail(err, "%.40s is not a number from 0 up: \"%.40s\"", cell[COUNTER],
                        cell[VALUE]);
    return 0;
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct darshan *self = instance;
    struct log *log = &self->log;
    char *text = iop_trim(line->text);
    int rc = 0;
    if (iop_starts_with(text, "# darshan log version:")) { /* the next of several logs */
        rc = end_log(self, host, err);
        log->has_begun = true;
    } else if (*text == '#') {
        take_comment(log, text + 1);
    } else if (module_at(text) < (self->probe ? DARSHAN_POSIX + 1 : DARSHAN_MODULES)) {
        log->has_begun = true;
        rc = take_row(self, text, err);
        log->is_damaged |= rc != 0;
    } else {
        log->is_damaged |= line->unterminated && !strpbrk(text, "\t:"); /* cut in its first word */
    }
    log->is_damaged |= line->follows_gap;
    log->ends_openly = line->unterminated;
    return rc;
}

/* The lines above these are the same in darshan-dxt-parser's output. */
static bool recognise(const void *self, const char *line) {
    (void)self;
    return iop_starts_with(line, "#   <module>: module responsible") ||
           iop_starts_with(line, "#<module>") || iop_starts_with(line, "# POSIX module data");
}

static void release(void *instance) {
    struct darshan *self = instance;
    clear_log(&self->log);
    iop_map_free(&self->counters);
}

const struct iop_producer iop_producer_darshan = {
    .plugin = { .name = "darshan",
                .summary = "A job's I/O, from Darshan's logs or what darshan-parser prints.",
                .options = options,
                .size = sizeof(struct darshan),
                .release = release },
    .yields = IOP_DARSHAN_LOG,
    .recognise = recognise,
    .parse = parse,
    .finish = finish,
    .binary =
        &(const struct iop_binary_form){ "a binary Darshan log", iop_is_binary_darshan_log,
                                         .program = "darshan-parser", .flag = "--show-incomplete" },
};
