/* The output of the benchmark IOR, as text or as JSON. Each read or write of each repetition is a
 * probe. */
#include "producers/ior/run.h"
#include "runtime/base/scan.h"

struct ior {
    struct iop_benchmark_settings settings;
    struct iop_ior_run run;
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
        rc |= iop_ior_take(&self->run, key, iop_trim(value), err);
        if (strcmp(key, "totalTime") == 0)
            rc |= iop_ior_end_phase(&self->run, &self->settings, host, err);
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
        iop_ior_take(&self->run, is_its_time ? "total(s)" : title, cell, err);
        if (is_its_time)
            break;
    }
    if (!is_removal && *iop_next_word(&cells))
        return iop_fail(err, "a result has more columns than its table");
    return iop_ior_end_phase(&self->run, &self->settings, host, err);
}

static bool is_result(const char *text) {
    return iop_starts_with(text, "write ") || iop_starts_with(text, "read ") ||
           iop_starts_with(text, "remove ");
}

/* A launcher may put the rank before each line: "0: ", "[0] " or "[1,0]<stdout>:". */
static size_t label_length(const char *line) {
    static const char *const endings[] = { ": ", "] ", "]<stdout>:" };
    size_t start = strspn(line, " ["), end = start + strspn(line + start, "0123456789,");
    for (size_t i = 0; end > start && i < IOP_COUNT_OF(endings); i++)
        if (iop_starts_with(line + end, endings[i]))
            return end + strlen(endings[i]);
    return 0;
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct ior *self = instance;
    char *text = iop_trim(line->text + label_length(line->text)), *sign = strpbrk(text, ":=");
    if (*text && strchr("{[,\"", *text))
        return take_members(self, host, text, err);
    if (sign) {
        *sign = '\0';
        return iop_ior_take(&self->run, iop_trim(text), iop_trim(sign + 1), err);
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
    return iop_ior_end_test(&self->run, err);
}

/* What -O summaryFile gets has no first line with the name. */
static bool recognise(const void *self, const char *line) {
    (void)self;
    return (strstr(line, "IOR-") && strstr(line, "MPI Coordinated Test of Parallel I/O")) ||
           strstr(line, "\"Began\":") || iop_starts_with(line, "Began               : ");
}

const struct iop_producer iop_producer_ior = {
    .plugin = { .abi = IOP_PLUGIN_ABI,
                .name = "ior",
                .summary = "Probes from the output of the benchmark IOR.",
                .options = options,
                .size = sizeof(struct ior) },
    .yields = IOP_PROBE,
    .follows_noise = true,
    .recognise = recognise,
    .parse = parse,
    .finish = finish,
};
