/* Reads the output of the benchmark IOR, as text or as JSON. Each read or write of each repetition
 * is a probe. */
#include "runtime/base/calendar.h"
#include "runtime/base/patterns.h"
#include "runtime/base/scan.h"
#include "runtime/parsing/benchmarks.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

/* What IOR has said of a test so far. Its text and its JSON both come down to keys and values. */

/* Starts out zeroed. An unknown text is empty, and an unknown number 0. */
struct ior_run {
    char node[IOP_NAME_LIMIT + 1], kernel[IOP_NAME_LIMIT + 1];
    iop_time clock; /* when the next phase begins */
    struct ior_test {
        char path[1024];
        enum { ACCESS_UNKNOWN, IOR_SHARED, PER_PROCESS } access;
        char api[16]; /* in lower case, such as "mpiio" */
        bool is_collective, is_random;
        uint64_t tasks, nodes;
        double planned; /* bytes, as rounded for people */
        bool awaits_result;
    } test;
    struct ior_phase {
        const char *op; /* "read", "write" or "remove" */
        double mibps, block_kib, transfer_kib, seconds;
    } phase;
    uint64_t results;
};

enum { KIB = 1 << 10, MIB = 1 << 20 };

static bool is(const char *key, const char *name) {
    return strcmp(key, name) == 0;
}

/* "Fri Mar 22 12:28:11 2019", in local time. It is cut to seconds, so the clock may know better. */
static int take_date(struct ior_run *run, const char *text, struct iop_error *err) {
    struct tm fields = { 0 };
    struct iop_moment moment;
    char date[32];
    if (!strptime(text, "%a %b %d %H:%M:%S %Y", &fields))
        return iop_fail(err, "expected a date such as Fri Mar 22 12:28:11 2019, got \"%.40s\"",
                        text);
    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S", &fields);
    if (iop_parse_moment(date, &moment, err) != 0)
        return -1;
    iop_time time = moment.earlier + IOP_MINUTE < run->clock ? moment.later : moment.earlier;
    if (time > run->clock || time + IOP_MINUTE < run->clock)
        run->clock = time;
    return 0;
}

/* "Linux smic006", and with -vv the kernel's release and more. */
static void take_machine(struct ior_run *run, char *text) {
    iop_next_word(&text);
    const char *host = iop_next_word(&text);
    snprintf(run->node, sizeof run->node, "%.*s", (int)iop_short_length(host), host);
    snprintf(run->kernel, sizeof run->kernel, "%s", iop_next_word(&text));
}

/* "16 (8 per node)" */
static void take_clients(struct ior_test *test, const char *text) {
    uint64_t per_node = 0;
    const char *rest = iop_scan_digits(text, &test->tasks);
    if (rest && iop_starts_with(rest, " (") && iop_scan_digits(rest + 2, &per_node) && per_node)
        test->nodes = (test->tasks + per_node - 1) / per_node;
}

/* "40.23 GiB" or "262144 bytes" */
static double size_of(const char *text) {
    static const char prefixes[] = "KMGTP";
    char *unit = NULL;
    double number = strtod(text, &unit);
    unit = iop_skip_blanks(unit);
    const char *prefix = *unit ? strchr(prefixes, *unit) : NULL;
    return prefix ? ldexp(number, 10 * (int)(prefix - prefixes + 1)) : number;
}

/* Version 3.0 adds ", independent" or ", collective" for all interfaces but POSIX. */
static void take_access(struct ior_run *run, const char *value) {
    static const char *const ops[] = { "read", "write", "remove" };
    if (iop_starts_with(value, "file-per-process") ||
        iop_starts_with(value, "single-shared-file")) {
        run->test.access = *value == 'f' ? PER_PROCESS : IOR_SHARED;
        run->test.is_collective |= strstr(value, ", collective") != NULL;
    }
    for (size_t i = 0; i < IOP_COUNT_OF(ops); i++)
        if (is(value, ops[i]))
            run->phase = (struct ior_phase){ ops[i], NAN, NAN, NAN, NAN };
}

/* The first is the table's name for it, and the second JSON's. */
static void take_number(struct ior_phase *phase, const char *key, const char *value) {
    char *end = NULL;
    double number = strtod(value, &end);
    number = end == value || *end ? (double)NAN : number;
    if (is(key, "bw(MiB/s)") || is(key, "bwMiB"))
        phase->mibps = number;
    else if (is(key, "block(KiB)") || is(key, "blockKiB"))
        phase->block_kib = number;
    else if (is(key, "xfer(KiB)") || is(key, "xferKiB"))
        phase->transfer_kib = number;
    else if (is(key, "total(s)") || is(key, "totalTime"))
        phase->seconds = number;
}

/* "Path" came before. It is the file's folder, or from version 4 on the file. */
static void take_file_name(struct ior_test *test, const char *name) {
    const char *slash = strrchr(name, '/'), *leaf = slash ? slash + 1 : name;
    const char *last = strrchr(test->path, '/');
    size_t length = strlen(test->path);
    if (*name == '/')
        snprintf(test->path, sizeof test->path, "%s", name);
    else if (last && !iop_starts_with(last + 1, leaf))
        snprintf(test->path + length, sizeof test->path - length, "/%s", leaf);
}

/* "MPIIO (version=3, subversion=1)" or "HDF5-1.8.14 (Parallel)" */
static void take_api(struct ior_test *test, const char *text) {
    size_t length = 0;
    for (; length + 1 < sizeof test->api && isalnum((unsigned char)text[length]); length++)
        test->api[length] = (char)tolower((unsigned char)text[length]);
    test->api[length] = '\0';
}

static void take_setting(struct ior_test *test, const char *key, const char *value) {
    if (is(key, "api"))
        take_api(test, value);
    else if (is(key, "type"))
        test->is_collective = is(value, "collective");
    else if (is(key, "ordering in a file"))
        test->is_random = iop_starts_with(value, "random");
    else if (is(key, "Path"))
        snprintf(test->path, sizeof test->path, "%s", value);
    else if (is(key, "test filename"))
        take_file_name(test, value);
    else if (is(key, "clients") || is(key, "tasks"))
        take_clients(test, value);
    else if (is(key, "nodes"))
        iop_scan_digits(value, &test->nodes);
    else if (is(key, "aggregate filesize"))
        test->planned = size_of(value);
}

/* Fails if a test began and gave nothing. */
static int end_test(struct ior_run *run, struct iop_error *err) {
    bool has_failed = run->test.awaits_result;
    run->test = (struct ior_test){ 0 };
    return has_failed ? iop_fail(err, "the test that ends here, since it gave no result") : 0;
}

/* Passes over the keys that it does not need. */
static int ior_take(struct ior_run *run, const char *key, char *value, struct iop_error *err) {
    bool starts_test =
        is(key, "StartTime") || (iop_starts_with(key, "Test ") && strstr(key, "started"));
    bool starts_run = is(key, "Began") || is(key, "Run began");
    int rc = starts_run || starts_test ? end_test(run, err) : 0;
    if (starts_run)
        *run = (struct ior_run){ .results = run->results };
    run->test.awaits_result |= starts_test;
    if (starts_run || starts_test || (iop_starts_with(key, "Commencing ") && *value))
        return rc | take_date(run, value, err);
    if (is(key, "Machine")) {
        take_machine(run, value);
    } else if (is(key, "access")) {
        take_access(run, value);
    } else {
        take_number(&run->phase, key, value);
        take_setting(&run->test, key, value);
    }
    return 0;
}

static uint64_t known(double count) {
    return count >= 1 && count < 0x1p62 ? (uint64_t)llround(count) : IOP_NO_COUNT;
}

/* The rate and the time are rounded. The plan is exact, but a deadline may have cut it short. */
static uint64_t bytes_moved(const struct ior_test *test, const struct ior_phase *phase) {
    double measured = phase->mibps * MIB * phase->seconds;
    double segment = round(phase->block_kib * KIB) * (double)test->tasks;
    double planned = segment * round(test->planned / segment);
    return known(fabs(planned - measured) <= 0.01 * measured ? planned : measured);
}

static void describe(const struct ior_run *run, const struct ior_phase *phase,
                     struct iop_probe *probe) {
    probe->op = phase->op;
    probe->benchmark = "ior";
    probe->rate = phase->mibps * MIB;
    probe->bytes = bytes_moved(&run->test, phase);
    probe->transfer = known(phase->transfer_kib * KIB);
    probe->ops = known(iop_count_as_real(probe->bytes) / iop_count_as_real(probe->transfer));
    probe->processes = probe->opens = known((double)run->test.tasks);
    probe->nodes = known((double)run->test.nodes);
    probe->node = *run->node ? run->node : NULL;
    probe->versions.kernel = *run->kernel ? run->kernel : NULL;
}

/* Whatever changes the rate on a healthy file system makes a series of its own. Below 1 MiB, the
 * size of a request does. */
static char *motif_of(const struct ior_test *test, uint64_t transfer) {
    struct iop_buffer motif = { 0 };
    iop_buffer_puts(&motif, iop_motif_name(test->access == IOR_SHARED, transfer));
    if (transfer < KIB)
        iop_buffer_printf(&motif, "_%uB", (unsigned)transfer);
    else if (transfer < MIB)
        iop_buffer_printf(&motif, "_%uKiB", (unsigned)(transfer + KIB / 2) / KIB);
    if (test->is_random)
        iop_buffer_puts(&motif, "_random");
    if (*test->api && !is(test->api, "posix"))
        iop_buffer_printf(&motif, "_%s%s", test->api, test->is_collective ? "_collective" : "");
    return iop_buffer_text(&motif);
}

/* Gives the phase's probe, if it moved data, and moves the clock past it. */
static int end_phase(struct ior_run *run, const struct iop_benchmark_settings *settings,
                     const struct iop_producer_host *host, struct iop_error *err) {
    struct ior_phase phase = run->phase;
    struct iop_probe probe;
    char guess[IOP_NAME_LIMIT + 1] = "";
    run->phase.op = NULL;
    if (!phase.op)
        return 0;
    run->results++;
    run->test.awaits_result = false;
    if (run->clock == 0 || run->test.access == ACCESS_UNKNOWN)
        return iop_fail(err, "the lines with this test's date and its kind of access are missing");
    if (!(phase.seconds >= 0 && phase.seconds * 1e6 <= (double)(IOP_TIME_LIMIT - run->clock)))
        return iop_fail(err, "the %s has no total time", phase.op);
    iop_probe_clear(&probe);
    probe.start = run->clock;
    probe.end = run->clock += llround(phase.seconds * 1e6);
    if (is(phase.op, "remove"))
        return 0;
    if (!isfinite(phase.mibps) || known(phase.transfer_kib * KIB) == IOP_NO_COUNT)
        return iop_fail(err, "the %s has no bandwidth or no transfer size", phase.op);
    describe(run, &phase, &probe);
    char *fs = iop_benchmark_fs(settings, run->test.path, iop_guess_fs(run->test.path, guess)),
         *motif = motif_of(&run->test, probe.transfer);
    probe.fs = fs;
    probe.motif = motif;
    int rc = iop_give_probe(settings, "ior", probe, host, err);
    free(fs);
    free(motif);
    return rc;
}

struct ior {
    struct iop_benchmark_settings settings;
    struct ior_run run;
    char titles[256]; /* of the table of results, whose columns differ by version */
};

static const struct iop_option options[] = {
    IOP_BENCHMARK_OPTIONS(
        "the first folder of the test's path, or the second in /mnt and the like"),
    { 0 },
};

/* Ends the text that starts at the quote, and returns what follows it, or NULL. */
static char *end_quoted(char *quote) {
    char *end = strchr(quote + 1, '"');
    if (!end)
        return NULL;
    *end = '\0';
    return end + 1;
}

/* IOR neither escapes texts nor keeps its warnings out of its JSON, so a JSON library would refuse
 * many a real file. */
static int take_members(struct ior *self, const struct iop_producer_host *host, char *rest,
                        struct iop_error *err) {
    int rc = 0;
    for (char *key = NULL; rest && (key = strchr(rest, '"')) && (rest = end_quoted(key++));) {
        char *colon = iop_skip_blanks(rest);
        char *value = *colon == ':' ? iop_skip_blanks(colon + 1) : NULL;
        if (!value || *value == '{' || *value == '[')
            continue;
        rest = value;
        if (*value == '"')
            rest = end_quoted(value++);
        else
            strsep(&rest, ",}");
        rc |= ior_take(&self->run, key, iop_trim(value), err);
        if (strcmp(key, "totalTime") == 0)
            rc |= end_phase(&self->run, &self->settings, host, err);
    }
    return rc;
}

static int take_row(struct ior *self, const struct iop_producer_host *host, char *cells,
                    struct iop_error *err) {
    char copy[sizeof self->titles], *titles = memcpy(copy, self->titles, sizeof copy);
    bool is_removal = iop_starts_with(cells, "remove");
    for (const char *title = iop_next_word(&titles); *title; title = iop_next_word(&titles)) {
        char *cell = iop_next_word(&cells);
        /* Some versions leave out a few of a removal's dashes. */
        while (is_removal && *cell == '-')
            cell = iop_next_word(&cells);
        if (!*cell)
            return is_removal ? 0 : iop_fail(err, "a result has fewer columns than its table");
        bool is_its_time = is_removal && strcmp(title, "access") != 0;
        ior_take(&self->run, is_its_time ? "total(s)" : title, cell, err);
        if (is_its_time)
            break;
    }
    if (!is_removal && *iop_next_word(&cells))
        return iop_fail(err, "a result has more columns than its table");
    return end_phase(&self->run, &self->settings, host, err);
}

static bool is_result(const char *text) {
    return iop_starts_with(text, "write ") || iop_starts_with(text, "read ") ||
           iop_starts_with(text, "remove ");
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct ior *self = instance;
    char *text = iop_trim(line->text + iop_rank_label_length(line->text)),
         *sign = strpbrk(text, ":=");
    if (*text && strchr("{[,\"", *text))
        return take_members(self, host, text, err);
    if (sign) {
        *sign = '\0';
        return ior_take(&self->run, iop_trim(text), iop_trim(sign + 1), err);
    }
    if (iop_starts_with(text, "access ")) {
        strncpy(self->titles, text, sizeof self->titles - 1);
    } else if (iop_starts_with(text, "Operation ")) { /* the summary's rows look like results */
        *self->titles = '\0';
    } else if (iop_starts_with(text, "delaying ")) {
        uint64_t seconds = 0;
        if (iop_scan_digits(text + strlen("delaying "), &seconds) && self->run.clock > 0)
            self->run.clock += IOP_MIN((iop_time)seconds, IOP_DAY / IOP_SECOND) * IOP_SECOND;
    } else if (*self->titles && is_result(text)) {
        return take_row(self, host, text, err);
    }
    return 0;
}

static int finish(void *instance, const struct iop_producer_host *host, struct iop_error *err) {
    struct ior *self = instance;
    (void)host;
    if (self->run.results == 0)
        return iop_fail(err, "IOR gave no result; it failed, or is older than version 3");
    return end_test(&self->run, err);
}

/* What -O summaryFile gets has no first line with the name. */
static bool recognise(const void *self, const char *line) {
    (void)self;
    return (strstr(line, "IOR-") && strstr(line, "MPI Coordinated Test of Parallel I/O")) ||
           strstr(line, "\"Began\":") || iop_starts_with(line, "Began               : ");
}

const struct iop_producer iop_producer_ior = {
    .plugin = { .name = "ior",
                .summary = "Probes from the output of the benchmark IOR.",
                .options = options,
                .size = sizeof(struct ior) },
    .yields = IOP_PROBE,
    .follows_noise = true,
    .recognise = recognise,
    .parse = parse,
    .finish = finish,
};
