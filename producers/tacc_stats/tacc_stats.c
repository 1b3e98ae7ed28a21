/* The raw files of TACC Stats: its Lustre client rows, with the job that was on the node. */
#include "runtime/plugin/plugin.h"
#include "runtime/util/calendar.h"
#include "runtime/util/map.h"
#include "runtime/util/scan.h"

#include <stdio.h>

struct tacc_stats {
    const struct iop_name *node;
    struct iop_map types;                 /* that the header declares */
    IOP_VECTOR(enum iop_counter) columns; /* of llite rows; IOP_COUNTER_COUNT if unused */
    bool has_time;
    iop_time stamp, time; /* as in the file, and as it is used */
    enum iop_reading_kind kind;
    char job[IOP_JOB_ID_LIMIT + 1];
};

/* The collector has further columns, such as readdir and create, that it never fills in. */
static enum iop_counter counter_named(const char *key) {
    static const struct {
        const char *key;
        enum iop_counter counter;
    } known[] = {
        { "read_bytes", IOP_READ_BYTES },
        { "write_bytes", IOP_WRITE_BYTES },
        { "open", IOP_OPENS },
        { "close", IOP_CLOSES },
        { "getattr", IOP_STAT },
        { "setattr", IOP_SETATTR },
        { "truncate", IOP_TRUNCATE },
        { "statfs", IOP_STATFS },
        { "getxattr", IOP_GETXATTR },
    };
    for (size_t i = 0; i < IOP_COUNT_OF(known); i++)
        if (strcmp(key, known[i].key) == 0)
            return known[i].counter;
    return IOP_COUNTER_COUNT;
}

static void take_schema(struct tacc_stats *self, const char *type, char *rest) {
    iop_map_put(&self->types, type, strlen(type), self);
    if (strcmp(type, "llite") != 0)
        return;
    self->columns.count = 0;
    for (char *key = iop_next_word(&rest); *key; key = iop_next_word(&rest)) {
        key[strcspn(key, ",")] = '\0';
        *IOP_PUSH(self->columns) = counter_named(key);
    }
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

static int take_row(const struct tacc_stats *self, const struct iop_producer_host *host,
                    const struct iop_line *line, char *rest, struct iop_error *err) {
    if (!self->node)
        return iop_fail(err, "no $hostname line comes before this row");
    if (!self->has_time)
        return iop_fail(err, "no readable time comes before this row");
    struct iop_reading reading;
    iop_reading_init(&reading, line->unterminated);
    const char *mount = iop_next_word(&rest);
    for (size_t i = 0; i < self->columns.count; i++) {
        const char *word = iop_next_word(&rest);
        uint64_t count = 0;
        if (!*word)
            return iop_fail(err, "the row has %zu of its %zu values", i, self->columns.count);
        if (self->columns.item[i] == IOP_COUNTER_COUNT)
            continue;
        if (!iop_scan_count(word, &count))
            return iop_fail(err, "value %zu is not a count: \"%.40s\"", i + 1, word);
        iop_counters_set(&reading.counters, self->columns.item[i], count);
    }
    if (*iop_next_word(&rest))
        return iop_fail(err, "the row has more than its %zu values", self->columns.count);
    if (iop_intern_checked(host->names, mount, &reading.fs, err) != 0)
        return -1;
    reading.node = self->node;
    reading.job = self->job;
    reading.time = self->time;
    reading.kind = self->kind;
    iop_emit(&host->out, IOP_READING, &reading);
    return 0;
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
    if (*word == '!')
        take_schema(self, word + 1, rest);
    else if (strcmp(word, "%begin") == 0)
        self->kind = IOP_READING_JOB_BEGIN;
    else if (strcmp(word, "%end") == 0)
        self->kind = IOP_READING_JOB_END;
    else if (!strchr("$%#", *word) && !iop_map_get(&self->types, word, strlen(word)))
        return iop_fail(err, "no \"!\" line declares the type \"%.40s\"", word);
    else if (strcmp(word, "llite") == 0)
        return take_row(self, host, line, rest, err);
    return 0;
}

static bool recognise(const void *self, const char *line) {
    (void)self;
    return iop_starts_with(line, "$tacc_stats");
}

static void release(void *instance) {
    struct tacc_stats *self = instance;
    iop_map_free(&self->types);
    free(self->columns.item);
}

const struct iop_producer iop_producer_tacc_stats = {
    .plugin = { .abi = IOP_PLUGIN_ABI,
                .name = "tacc_stats",
                .summary = "Lustre client counters with job marks, from TACC Stats raw files.",
                .size = sizeof(struct tacc_stats),
                .release = release },
    .yields = IOP_READING,
    .recognise = recognise,
    .parse = parse,
};
