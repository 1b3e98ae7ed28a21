/* Reads the output of the benchmark mdtest. Each phase of each summary is a probe, whose rate is
 * the mean of the operations a second. mdtest tells only when the whole run began and ended. */
#include "runtime/base/calendar.h"
#include "runtime/base/scan.h"
#include "runtime/parsing/benchmarks.h"

#include <ctype.h>
#include <stdio.h>
#include <time.h>

/* The tree's creation and removal are left out, since they are often one operation. */
static const char *const phases[][2] = {
    { "Directory creation", "dir_create" }, { "Directory stat", "dir_stat" },
    { "Directory rename", "dir_rename" },   { "Directory removal", "dir_remove" },
    { "File creation", "file_create" },     { "File stat", "file_stat" },
    { "File read", "file_read" },           { "File removal", "file_remove" },
};

struct mdtest_result {
    const char *op;
    double rate;
    uint64_t tasks, summary;
};

/* An option with its value, as in "n500". */
struct mdtest_flag {
    char text[IOP_NAME_LIMIT + 1];
};

/* Starts out zeroed. */
struct mdtest_run {
    iop_time start;
    char path[1024], api[16];
    uint64_t all_tasks, tasks, nodes, written, summaries;
    bool has_begun, has_own_folders, has_shared_file, is_in_rates;
    IOP_VECTOR(struct mdtest_result) results;
    IOP_VECTOR(struct mdtest_flag) flags; /* the others that may change the rates, in order */
};

struct mdtest {
    struct iop_benchmark_settings settings;
    struct mdtest_run run;
};

static const struct iop_option options[] = {
    IOP_BENCHMARK_OPTIONS(
        "the first folder of the test's path, or the second in /mnt and the like"),
    { 0 },
};

/* "12/02/2016 11:24:25", in local time, with the month first. */
static int read_date(const char *text, iop_time after, iop_time *time, struct iop_error *err) {
    struct tm fields = { 0 };
    struct iop_moment moment;
    char date[32];
    if (!strptime(text, "%m/%d/%Y %H:%M:%S", &fields))
        return iop_fail(err, "expected a date such as 12/31/2024 11:24:25, got \"%.40s\"", text);
    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S", &fields);
    if (iop_parse_moment(date, &moment, err) != 0)
        return -1;
    *time = moment.earlier < after ? moment.later : moment.earlier;
    return 0;
}

/* Whatever changes the rates on a healthy file system makes a series of its own. */
static char *motif_of(const struct mdtest_run *run, uint64_t tasks) {
    struct iop_buffer motif = { 0 };
    iop_buffer_printf(&motif, "mdtest_%s%s_%llutasks", run->has_own_folders ? "unique" : "shared",
                      run->has_shared_file ? "_onefile" : "", (unsigned long long)tasks);
    if (run->written > 0)
        iop_buffer_printf(&motif, "_%lluB", (unsigned long long)run->written);
    if (*run->api && strcmp(run->api, "posix") != 0)
        iop_buffer_printf(&motif, "_%s", run->api);
    IOP_EACH (flag, run->flags)
        iop_buffer_printf(&motif, "_%s", flag->text);
    return iop_buffer_text(&motif);
}

/* Probes of one series and start would replace each other, so each summary is a moment later. */
static int give_result(const struct mdtest *self, const struct mdtest_result *result, iop_time end,
                       const struct iop_producer_host *host, struct iop_error *err) {
    const struct mdtest_run *run = &self->run;
    char guess[IOP_NAME_LIMIT + 1];
    char *fs = iop_benchmark_fs(&self->settings, run->path, iop_guess_fs(run->path, guess));
    char *motif = motif_of(run, result->tasks);
    struct iop_probe probe;
    iop_probe_clear(&probe);
    probe.fs = fs;
    probe.motif = motif;
    probe.op = result->op;
    probe.benchmark = "mdtest";
    probe.start = run->start + (iop_time)result->summary * 1000;
    probe.end = end == IOP_NO_TIME ? end : IOP_MAX(end, probe.start);
    probe.rate = result->rate;
    probe.processes = result->tasks ? result->tasks : IOP_NO_COUNT;
    probe.nodes = run->nodes && result->tasks == run->all_tasks ? run->nodes : IOP_NO_COUNT;
    int rc = iop_give_probe(&self->settings, "mdtest", probe, host, err);
    free(fs);
    free(motif);
    return rc;
}

static int end_run(struct mdtest *self, iop_time end, const struct iop_producer_host *host,
                   struct iop_error *err) {
    struct mdtest_run *run = &self->run;
    int rc = 0;
    if (run->has_begun && run->results.count == 0)
        rc = iop_fail(err, "mdtest gave no rates; it failed, or printed only times");
    else if (run->has_begun && run->start == 0)
        rc = iop_fail(err, "the line that tells when mdtest started is missing");
    IOP_EACH (result, run->results)
        rc = rc ? rc : give_result(self, result, end, host, err);
    free(run->results.item);
    free(run->flags.item);
    *run = (struct mdtest_run){ 0 };
    return rc;
}

/* The last slash lets "/mnt/work" name the file system "work". */
static void take_path(struct mdtest_run *run, const char *path) {
    if (*path == '/' && !*run->path)
        snprintf(run->path, sizeof run->path, "%.*s/", (int)IOP_MIN(strcspn(path, "@"), 1000U),
                 path);
}

static char *next_argument(char **rest) {
    char *word = iop_next_word(rest);
    word += strspn(word, "'\"");
    word[strcspn(word, "'\"")] = '\0';
    return word;
}

/* They say how often, where and with which tasks to run, or what to print. Any other option may
 * change the rates, also one that a later mdtest adds. */
static bool is_neutral(const char *name) {
    static const char *const names[] = { "i",
                                         "f",
                                         "l",
                                         "s",
                                         "v",
                                         "V",
                                         "P",
                                         "Z",
                                         "x",
                                         "random-seed",
                                         "print-all-procs",
                                         "showRankStatistics",
                                         "saveRankPerformanceDetails",
                                         "savePerOpDataCSV",
                                         "warningAsErrors",
                                         "dfs.pool",
                                         "dfs.cont" };
    for (size_t i = 0; i < IOP_COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

static void take_option(struct mdtest_run *run, const char *name, const char *value) {
    if (strcmp(name, "u") == 0 && !*value) {
        run->has_own_folders = true;
    } else if (strcmp(name, "S") == 0 && !*value) {
        run->has_shared_file = true;
    } else if (strcmp(name, "d") == 0) {
        take_path(run, value);
    } else if (strcmp(name, "a") == 0) {
        snprintf(run->api, sizeof run->api, "%s", value);
        for (char *letter = run->api; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
    } else if (strcmp(name, "w") == 0 && !value[strspn(value, "0123456789")]) {
        iop_scan_digits(value, &run->written);
    } else if (!is_neutral(name)) {
        struct mdtest_flag *flag = IOP_PUSH(run->flags);
        bool is_seed = strcmp(name, "R") == 0 && isdigit((unsigned char)*value);
        snprintf(flag->text, sizeof flag->text, "%.63s%.190s", name, is_seed ? "" : value);
    }
}

static int compare_flags(const void *a, const void *b) {
    return strcmp(((const struct mdtest_flag *)a)->text, ((const struct mdtest_flag *)b)->text);
}

/* A value follows its option at once, after "=", or as the next word. */
static void take_command(struct mdtest_run *run, char *rest) {
    for (const char *word = next_argument(&rest), *next = NULL; *word || *rest; word = next) {
        next = next_argument(&rest);
        if (word[0] != '-' || !word[1])
            continue;
        char name[64];
        bool is_long = word[1] == '-';
        const char *start = word + 1 + is_long;
        const char *value = start + (is_long ? strcspn(start, "=") : 1);
        snprintf(name, sizeof name, "%.*s", (int)IOP_MIN((size_t)(value - start), sizeof name - 1),
                 start);
        take_option(run, name, *value ? value + (*value == '=') : *next == '-' ? "" : next);
    }
    IOP_SORT(run->flags, compare_flags);
}

/* Whatever columns come before them, the last two are the mean and its deviation. A phase that was
 * not run has zeros. */
static int take_rates(struct mdtest_run *run, const char *op, char *rest, struct iop_error *err) {
    double last[2] = { 0 };
    size_t count = 0;
    rest += strspn(rest, " \t:");
    for (char *word = iop_next_word(&rest), *end = NULL; *word; word = iop_next_word(&rest)) {
        last[0] = last[1];
        last[1] = strtod(word, &end);
        if (*end)
            return iop_fail(err, "expected a rate, got \"%.40s\"", word);
        count++;
    }
    if (count != 4 && count != 7)
        return iop_fail(err, "expected the highest, lowest and mean rate, and their deviation");
    if (last[0] != 0)
        *IOP_PUSH(run->results) =
            (struct mdtest_result){ op, last[0], run->tasks ? run->tasks : run->all_tasks,
                                    run->summaries - 1 };
    return 0;
}

/* With -v, each line begins as in "V-0: Rank   0 Line  1234 ". */
static char *past_labels(char *line) {
    int length = 0;
    line = iop_trim(line + iop_rank_label_length(line));
    sscanf(line, "V-%*[0-9]: Rank %*[0-9] Line %*[0-9] %n", &length);
    return line + length;
}

static char *after(char *text, const char *words) {
    char *found = strstr(text, words);
    return found ? iop_skip_blanks(found + strlen(words)) : NULL;
}

static int take_line(struct mdtest_run *run, char *text, struct iop_error *err) {
    uint64_t number = 0;
    const char *rest = iop_scan_digits(text, &number);
    const char *tasks = after(text, " was launched with "), *value = after(text, ":");
    if (iop_starts_with(text, "mdtest-") && tasks) {
        run->has_begun = true;
        iop_scan_digits(tasks, &run->all_tasks);
        rest = after(text, "task(s) on ");
        if (rest)
            iop_scan_digits(rest, &run->nodes);
    } else if (iop_starts_with(text, "Command line used:")) {
        take_command(run, text + strlen("Command line used:"));
    } else if (run->has_begun && iop_starts_with(text, "Path") && value) {
        take_path(run, value);
    } else if (rest && iop_starts_with(rest, " tasks, ")) {
        run->tasks = number;
        run->is_in_rates = false;
    } else if (iop_starts_with(text, "SUMMARY")) {
        run->is_in_rates = run->has_begun && !iop_starts_with(text, "SUMMARY time");
        run->summaries += run->is_in_rates;
    }
    for (size_t i = 0; run->is_in_rates && i < IOP_COUNT_OF(phases); i++)
        if (iop_starts_with(text, phases[i][0]))
            return take_rates(run, phases[i][1], text + strlen(phases[i][0]), err);
    return 0;
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct mdtest *self = instance;
    char *text = past_labels(line->text);
    iop_time end = IOP_NO_TIME;
    if (iop_starts_with(text, "-- started at ")) {
        int rc = end_run(self, end, host, err);
        return read_date(text + strlen("-- started at "), 0, &self->run.start, err) | rc;
    }
    if (iop_starts_with(text, "-- finished at ")) {
        int rc = read_date(text + strlen("-- finished at "), self->run.start, &end, err);
        return end_run(self, end, host, err) | rc;
    }
    return take_line(&self->run, text, err);
}

static int finish(void *instance, const struct iop_producer_host *host, struct iop_error *err) {
    return end_run(instance, IOP_NO_TIME, host, err);
}

static bool recognise(const void *self, const char *line) {
    (void)self;
    return strstr(line, "mdtest-") && strstr(line, " was launched with ");
}

static void release(void *instance) {
    free(((struct mdtest *)instance)->run.results.item);
    free(((struct mdtest *)instance)->run.flags.item);
}

const struct iop_producer iop_producer_mdtest = {
    .plugin = { .name = "mdtest",
                .summary = "Probes of metadata rates, from the output of the benchmark mdtest.",
                .options = options,
                .size = sizeof(struct mdtest),
                .release = release },
    .yields = IOP_PROBE,
    .follows_noise = true,
    .recognise = recognise,
    .parse = parse,
    .finish = finish,
};
