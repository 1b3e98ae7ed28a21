#include "producers/ior/run.h"

#include "runtime/base/calendar.h"
#include "runtime/base/patterns.h"
#include "runtime/base/scan.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

enum { KIB = 1 << 10, MIB = 1 << 20 };

static bool is(const char *key, const char *name) {
    return strcmp(key, name) == 0;
}

/* "Fri Mar 22 12:28:11 2019", in local time. It is cut to seconds, so the clock may know better. */
static int take_date(struct iop_ior_run *run, const char *text, struct iop_error *err) {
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
static void take_machine(struct iop_ior_run *run, char *text) {
    iop_next_word(&text);
    const char *host = iop_next_word(&text);
    snprintf(run->node, sizeof run->node, "%.*s", (int)iop_short_length(host), host);
    snprintf(run->kernel, sizeof run->kernel, "%s", iop_next_word(&text));
}

/* "16 (8 per node)" */
static void take_clients(struct iop_ior_test *test, const char *text) {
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
static void take_access(struct iop_ior_run *run, const char *value) {
    static const char *const ops[] = { "read", "write", "remove" };
    if (iop_starts_with(value, "file-per-process") ||
        iop_starts_with(value, "single-shared-file")) {
        run->test.access = *value == 'f' ? IOP_IOR_PER_PROCESS : IOP_IOR_SHARED;
        run->test.is_collective |= strstr(value, ", collective") != NULL;
    }
    for (size_t i = 0; i < IOP_COUNT_OF(ops); i++)
        if (is(value, ops[i]))
            run->phase = (struct iop_ior_phase){ ops[i], NAN, NAN, NAN, NAN };
}

/* The first is the table's name for it, and the second JSON's. */
static void take_number(struct iop_ior_phase *phase, const char *key, const char *value) {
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
static void take_file_name(struct iop_ior_test *test, const char *name) {
    const char *slash = strrchr(name, '/'), *leaf = slash ? slash + 1 : name;
    const char *last = strrchr(test->path, '/');
    size_t length = strlen(test->path);
    if (*name == '/')
        snprintf(test->path, sizeof test->path, "%s", name);
    else if (last && !iop_starts_with(last + 1, leaf))
        snprintf(test->path + length, sizeof test->path - length, "/%s", leaf);
}

/* "MPIIO (version=3, subversion=1)" or "HDF5-1.8.14 (Parallel)" */
static void take_api(struct iop_ior_test *test, const char *text) {
    size_t length = 0;
    for (; length + 1 < sizeof test->api && isalnum((unsigned char)text[length]); length++)
        test->api[length] = (char)tolower((unsigned char)text[length]);
    test->api[length] = '\0';
}

static void take_setting(struct iop_ior_test *test, const char *key, const char *value) {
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

int iop_ior_end_test(struct iop_ior_run *run, struct iop_error *err) {
    bool has_failed = run->test.awaits_result;
    run->test = (struct iop_ior_test){ 0 };
    return has_failed ? iop_fail(err, "the test that ends here, since it gave no result") : 0;
}

int iop_ior_take(struct iop_ior_run *run, const char *key, char *value, struct iop_error *err) {
    bool starts_test =
        is(key, "StartTime") || (iop_starts_with(key, "Test ") && strstr(key, "started"));
    bool starts_run = is(key, "Began") || is(key, "Run began");
    int rc = starts_run || starts_test ? iop_ior_end_test(run, err) : 0;
    if (starts_run)
        *run = (struct iop_ior_run){ .results = run->results };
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
static uint64_t bytes_moved(const struct iop_ior_test *test, const struct iop_ior_phase *phase) {
    double measured = phase->mibps * MIB * phase->seconds;
    double segment = round(phase->block_kib * KIB) * (double)test->tasks;
    double planned = segment * round(test->planned / segment);
    return known(fabs(planned - measured) <= 0.01 * measured ? planned : measured);
}

static void describe(const struct iop_ior_run *run, const struct iop_ior_phase *phase,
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
static char *motif_of(const struct iop_ior_test *test, uint64_t transfer) {
    struct iop_buffer motif = { 0 };
    iop_buffer_puts(&motif, iop_motif_name(test->access == IOP_IOR_SHARED, transfer));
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

int iop_ior_end_phase(struct iop_ior_run *run, const struct iop_benchmark_settings *settings,
                      const struct iop_producer_host *host, struct iop_error *err) {
    struct iop_ior_phase phase = run->phase;
    struct iop_probe probe;
    char guess[IOP_NAME_LIMIT + 1] = "";
    run->phase.op = NULL;
    if (!phase.op)
        return 0;
    run->results++;
    run->test.awaits_result = false;
    if (run->clock == 0 || run->test.access == IOP_IOR_ACCESS_UNKNOWN)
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
