#include "producers/lustre/job_stats.h"

#include "producers/lustre/columns.h"
#include "runtime/base/scan.h"
#include "runtime/series/auxiliary_counters.h"

#include <ctype.h>

static const char header[] = "job_stats:", id_key[] = "- job_id:";

bool iop_job_stats_begins(const char *line) {
    return *line == '-' ? iop_starts_with(line, id_key)
                        : *line == 'j' && iop_starts_with(line, header);
}

static void give_entry(struct iop_job_stats *self, const struct iop_output *out) {
    if (self->untimed & IOP_META_COUNTERS)
        self->entry.counters.present &= ~IOP_BIT(IOP_META_TIME);
    if (self->entry.time != IOP_NO_TIME) {
        iop_time start = (iop_time)(self->entry.epoch / 1000);
        self->entry.age = start ? IOP_MAX(0, self->entry.time - start) : 0;
        iop_counters_set(&self->entry.counters, IOP_AUX_CHANGED,
                         (uint64_t)(self->entry.time / IOP_SECOND));
    }
    if (self->has_entry)
        iop_emit(out, IOP_READING, &self->entry);
    self->has_entry = false;
}

/* Lustre prints the same counters for every entry, and never fewer than these. */
enum { FEWEST_COUNTERS = 8 };

/* Shows most cuts that fall on the end of a line. */
static bool is_entry_short(const struct iop_job_stats *self) {
    return self->has_entry && (self->lines == 0 || (self->lines < self->lines_before &&
                                                    self->lines_before >= FEWEST_COUNTERS));
}

void iop_job_stats_close(struct iop_job_stats *self, const struct iop_lustre_parameter *target,
                         const struct iop_output *out, bool is_cut) {
    if (!self->is_open)
        return;
    struct iop_reading listing;
    self->entry.unsure |= is_cut;
    self->is_damaged |= is_entry_short(self);
    self->has_entry &= self->lines > 0;
    give_entry(self, out);
    iop_lustre_reading_init(target, &listing);
    listing.kind = IOP_READING_LISTING;
    listing.unsure = is_cut || self->is_damaged;
    IOP_EACH_BIT (i, iop_lustre_counters_of(target->role))
        iop_counters_set(&listing.counters, i, 0);
    iop_emit(out, IOP_READING, &listing);
    self->is_open = self->has_text = self->is_damaged = false;
    self->lines = 0;
}

/* Newer versions quote an unusual id, and spell its odd bytes as \xHH. */
static int take_id(struct iop_job_stats *self, const char *text, const char *end,
                   struct iop_error *err) {
    const char *id = iop_skip_blanks(text);
    while (end > id && iop_is_blank(end[-1]))
        end--;
    bool is_quoted = end - id >= 2 && *id == '"' && end[-1] == '"';
    size_t length = 0;
    for (id += is_quoted, end -= is_quoted; id < end; id++) {
        char byte = *id;
        if (is_quoted && byte == '\\' && id[1] == 'x' && isxdigit((unsigned char)id[2]) &&
            isxdigit((unsigned char)id[3]) && !iop_starts_with(id + 2, "00")) {
            byte = (char)strtol((char[]){ id[2], id[3], '\0' }, NULL, 16);
            id += 3;
        }
        if (length == IOP_JOB_ID_LIMIT)
            return iop_fail(err, "a job id is longer than %d bytes", IOP_JOB_ID_LIMIT);
        self->id[length++] = byte;
    }
    self->id[length] = '\0';
    return 0;
}

static int begin_entry(struct iop_job_stats *self, const struct iop_lustre_parameter *target,
                       const char *line, const char *end, struct iop_error *err) {
    self->is_open = true;
    self->has_time = false;
    self->untimed = 0;
    self->lines_before = self->lines;
    if (self->lines > 0) /* another target may have had more */
        iop_zero_lines_cut(&self->zero_lines, self->lines);
    self->lines = 0;
    iop_lustre_reading_init(target, &self->entry);
    self->entry.kind = IOP_READING_ENTRY;
    self->entry.job = self->id;
    self->entry.undated = true; /* snapshot_time is when the job last did something */
    self->has_entry = take_id(self, line + strlen(id_key), end, err) == 0;
    return self->has_entry ? 0 : -1;
}

/* What follows the key, which comes next but for blanks; or NULL. */
static inline const char *after(const char *text, const char *key) {
    text = text ? iop_lustre_past(iop_skip_blanks(text), key) : NULL;
    return text ? iop_skip_blanks(text) : NULL;
}

/* "{ 4K: 1, 1M: 2 }", where a label is its bucket's upper bound. A bad one is left out whole. */
static void take_sizes(const char *text, size_t direction, struct iop_counters *sizes) {
    static const char prefixes[] = "KMG";
    uint64_t before = sizes->present, size = 0, count = 0;
    for (text = after(text, "{"); text && *text != '}';) {
        text = iop_scan_digits(text, &size);
        const char *prefix = text && *text ? strchr(prefixes, *text) : NULL;
        text = text && size && !(size & (size - 1)) ? after(text + (prefix != NULL), ":") : NULL;
        text = text ? iop_scan_digits(text, &count) : NULL;
        if (!text)
            break;
        size_t k =
            (size_t)__builtin_ctzll(size) + (prefix ? 10 * (size_t)(prefix - prefixes + 1) : 0);
        iop_counters_raise(sizes, IOP_SIZE_BUCKET(direction, IOP_MIN(k, IOP_SIZE_BUCKETS - 1)),
                           count);
        text = iop_skip_blanks(text + (*text == ','));
    }
    sizes->present = text ? sizes->present : before;
}

/* Of the line of a counter that has just been taken. */
static void keep_zero_line(struct iop_job_stats *self, const struct iop_line *line,
                           uint64_t counters) {
    if (*line->text == ' ' && line->source)
        iop_zero_lines_keep(&self->zero_lines, self->lines - 1, line, counters);
}

void iop_job_stats_free(struct iop_job_stats *self) {
    iop_zero_lines_free(&self->zero_lines);
}

/* Of a line with samples. `sizes` is what follows its "hist:", or NULL. */
static inline int count_line(struct iop_job_stats *self, const struct iop_lustre_line *line,
                             const char *sizes, struct iop_error *err) {
    if (line->sum == IOP_NO_COUNT && iop_lustre_is_time(line))
        self->untimed |= IOP_BIT(line->counter);
    if (sizes && line->counter <= IOP_WRITE_BYTES && !iop_lustre_is_time(line))
        take_sizes(sizes, line->counter, &self->entry.sizes);
    return iop_lustre_count(line, &self->entry.counters, err);
}

static int take_counter(struct iop_job_stats *self, struct iop_lustre_line line, const char *colon,
                        const struct iop_line *whole, struct iop_error *err) {
    const char *text = after(after(colon + 1, "{"), "samples:");
    line.unit = after(after(text ? iop_scan_digits(text, &line.samples) : NULL, ","), "unit:");
    if (!line.unit)
        return iop_fail(err, "expected \"{ samples: COUNT, unit: ...\"");
    if (line.samples == 0) {
        struct iop_counters shown;
        shown.present = 0;
        iop_lustre_count(&line, &shown, err);
        keep_zero_line(self, whole, shown.present);
        return iop_lustre_count(&line, &self->entry.counters, err);
    }
    const char *sum = after(strstr(line.unit, "sum:"), "sum:");
    const char *rest = sum ? iop_scan_digits(sum, &line.sum) : NULL;
    rest = after(rest, ",") || after(rest, "}") ? rest : NULL;
    if (!rest)
        line.sum = IOP_NO_COUNT;
    return count_line(self, &line, rest ? after(strstr(rest, "hist:"), "hist:") : NULL, err);
}

static int take_time(struct iop_job_stats *self, const struct iop_output *out, const char *text,
                     struct iop_error *err) {
    if (self->has_time) {
        give_entry(self, out);
        self->is_damaged = true;
        return iop_fail(err, "an entry has no job_id line");
    }
    self->has_time = true;
    self->entry.time = iop_lustre_time(text);
    return 0;
}

static bool ends_with_brace(const struct iop_line *line) {
    size_t length = line->length;
    while (length > 0 && iop_is_blank(line->text[length - 1]))
        length--;
    return length > 0 && line->text[length - 1] == '}';
}

static int take_member(struct iop_job_stats *self, const struct iop_output *out,
                       const struct iop_line *line, struct iop_error *err) {
    const char *name = iop_skip_blanks(line->text), *colon = strchr(name, ':');
    if (!colon || name == line->text)
        return iop_fail(err, "not a line of job_stats: \"%.40s\"", line->text);
    if (!self->has_entry)
        return 0;
    struct iop_lustre_line counter = { .counter = iop_lustre_counter_named(
                                           name, (size_t)(colon - name), IOP_LUSTRE_ANYONE) };
    bool is_whole = ends_with_brace(line);
    self->lines += is_whole;
    if (counter.counter != IOP_COUNTER_COUNT && !is_whole)
        return iop_fail(err, "the line ends before its \"}\", as if it had been cut short");
    if (counter.counter != IOP_COUNTER_COUNT)
        return take_counter(self, counter, colon, line, err);
    if (iop_lustre_past(name, "snapshot_time:"))
        return take_time(self, out, colon + 1, err);
    if (iop_lustre_past(name, "start_time:") && !line->unterminated)
        self->entry.epoch = iop_lustre_nanoseconds(colon + 1);
    else if (is_whole && !line->unterminated)
        keep_zero_line(self, line, 0);
    return 0;
}

/* The usual lines. Each of these functions returns the line after the one that it took, or NULL if
 * it has changed nothing. */

/* The end of a line that needs no trimming, and has neither a NUL nor a stamp in its rest. */
static const char *plain_end(const char *rest) {
    const char *end = iop_column_spaces(rest);
    while (end && (*end > '#' || *end == ' ' || *end == '"'))
        end++;
    return end && *end == '\n' ? end : NULL;
}

static const char *take_usual_start(struct iop_job_stats *self, const char *text) {
    uint64_t seconds = 0, fraction = 0;
    text = iop_column_count(iop_column_spaces(iop_column_key(text, "  start_time:")), &seconds);
    text = iop_column_key(iop_column_count(iop_column_key(text, "."), &fraction), " secs.nsecs\n");
    if (text)
        self->entry.epoch = iop_lustre_join_time(seconds, fraction);
    return text;
}

static const char *pass_usual_elapsed(const char *text) {
    return iop_column_key(iop_column_figures(iop_column_key(text, "  elapsed_time:")),
                          "secs.nsecs\n");
}

/* What follows the unit: ", min: N, max: N, sum: N, sumsq: N, hist: { ... } }", of which older
 * versions have less. */
static const char *read_usual_sums(const char *text, uint64_t *sum, const char **sizes) {
    const char *next = iop_column_key(text, " }\n");
    if (next)
        return next;
    text = iop_column_figures(iop_column_key(text, ", min"));
    text = iop_column_figures(iop_column_key(text, "max"));
    text = iop_column_count(iop_column_spaces(iop_column_key(text, "sum:")), sum);
    const char *squares = iop_column_figures(iop_column_key(text, ", sumsq"));
    next = squares ? iop_column_key(squares, "}\n") : iop_column_key(text, " }\n");
    if (next)
        return next;
    *sizes = iop_column_key(squares, "hist:");
    const char *end = plain_end(*sizes);
    return end && end[-1] == '}' ? end + 1 : NULL;
}

/* A line without samples is left to the general parser, so that it becomes known. */
static const char *take_usual_counter(struct iop_job_stats *self, const char *text,
                                      struct iop_error *err) {
    struct iop_lustre_line line = { .sum = IOP_NO_COUNT };
    const char *name = iop_column_key(text, "  "), *colon = iop_column_letters(name), *sizes = NULL;
    text = iop_column_key(iop_column_spaces(iop_column_key(colon, ":")), "{ samples:");
    text = iop_column_count(iop_column_spaces(text), &line.samples);
    line.unit = iop_column_spaces(iop_column_key(text, ", unit:"));
    const char *next = read_usual_sums(iop_column_letters(line.unit), &line.sum, &sizes);
    if (!next || line.samples == 0)
        return NULL;
    line.counter = iop_lustre_counter_named(name, (size_t)(colon - name), IOP_LUSTRE_ANYONE);
    if (line.counter == IOP_COUNTER_COUNT) {
        if (iop_column_key(name, "snapshot_time:") || iop_column_key(name, "start_time:"))
            return NULL;
    } else if (count_line(self, &line, sizes, err) != 0) {
        return NULL;
    }
    self->lines++;
    return next;
}

/* Returns how many lines that were. */
static size_t take_zero_lines(struct iop_job_stats *self, struct iop_lines_ahead *ahead) {
    struct iop_counters *counters = &self->entry.counters;
    uint64_t zeros = 0;
    size_t count = iop_zero_lines_pass(&self->zero_lines, self->lines, ahead, &zeros);
    /* Operations add up, while a line of reads or writes replaces an earlier one. */
    uint64_t kept = IOP_OPERATIONS | IOP_OPERATION_TIMES | IOP_BIT(IOP_META_TIME);
    IOP_EACH_BIT (i, zeros & ~(counters->present & kept))
        counters->value[i] = 0;
    counters->present |= zeros;
    self->lines += count;
    return count;
}

static size_t take_usual_times(struct iop_job_stats *self, struct iop_lines_ahead *ahead) {
    const char *elapsed = ahead->next < ahead->end ? take_usual_start(self, ahead->next) : NULL;
    if (!elapsed)
        return 0;
    const char *next = elapsed < ahead->end ? pass_usual_elapsed(elapsed) : NULL;
    ahead->next = next ? next : elapsed;
    return next ? 2 : 1;
}

/* Stops after the next entry's first line at the latest, because the host takes the number of the
 * latest line for the place of a failure or an entry. */
static int take_usual_lines(struct iop_job_stats *self, const struct iop_lustre_parameter *target,
                            const struct iop_output *out, struct iop_lines *source,
                            struct iop_error *err) {
    struct iop_lines_ahead ahead = iop_lines_ahead(source);
    size_t count = take_usual_times(self, &ahead);
    for (const char *next = ahead.next; next; count += next != NULL) {
        ahead.next = next;
        count += take_zero_lines(self, &ahead);
        next = ahead.next < ahead.end ? take_usual_counter(self, ahead.next, err) : NULL;
    }
    const char *end = ahead.next < ahead.end ? plain_end(iop_column_key(ahead.next, id_key)) : NULL;
    iop_lines_pass(source, end ? end + 1 : ahead.next, count + (end != NULL));
    if (!end)
        return 0;
    give_entry(self, out);
    return begin_entry(self, target, ahead.next, end, err);
}

int iop_job_stats_parse(struct iop_job_stats *self, const struct iop_lustre_parameter *target,
                        const struct iop_output *out, const struct iop_line *line,
                        struct iop_error *err) {
    bool begins = iop_job_stats_begins(line->text);
    self->has_text = true;
    /* From 2.17 all readers of a target share the flag that says whether the header is due. So it
     * can be missing, or come between two entries. */
    if (begins && *line->text == *header) {
        self->is_open = true;
        return 0;
    }
    if (begins)
        give_entry(self, out);
    int rc = begins ? begin_entry(self, target, line->text, line->text + line->length, err)
                    : take_member(self, out, line, err);
    if (line->unterminated && !ends_with_brace(line)) {
        self->has_entry = false;
        self->is_damaged = true;
        return rc ? rc : iop_fail(err, "the last entry was cut short");
    }
    if (rc == 0 && !begins && self->has_entry && line->source)
        return take_usual_lines(self, target, out, line->source, err);
    return rc;
}
