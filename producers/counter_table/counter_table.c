/* Reads plain tables with named columns, through which any other source can be brought in:
 * cumulative counters, increases, fullness, the CSV store of LDMS, and all that `iopulse parse
 * --format csv` prints. */
#include "producers/counter_table/counter_table.h"

#include "runtime/base/scan.h"
#include "runtime/plugin/contract.h"
#include "schemas/records/results.h"

#include <ctype.h>
#include <stdio.h>

/* The columns of a plain table of counters, and the counts in a row of it. */

enum table_column {
    IOP_COLUMN_TYPE = IOP_JOB_COLUMNS,
    IOP_COLUMN_NODE,
    IOP_COLUMN_FS,
    IOP_COLUMN_SIDE,
    IOP_COLUMN_DEVICE,
    IOP_COLUMN_MARK,
    IOP_COLUMN_DATE,
    IOP_COLUMN_TIME,
    IOP_COLUMN_T0,
    IOP_COLUMN_T1,
    IOP_COLUMN_INTERVAL,
    IOP_COLUMN_RESET,
    IOP_COLUMN_METADATA_TARGET,
    IOP_COLUMN_PRODUCER,      /* the node, in a file of LDMS */
    IOP_COLUMN_SERVER_TARGET, /* marks one of its samplers for servers */
    /* Each of these four is a JSON object. */
    IOP_COLUMN_META,
    IOP_COLUMN_OPERATION_TIMES,
    IOP_COLUMN_READ_SIZES,
    IOP_COLUMN_WRITE_SIZES,
    FIRST_LEVEL_COLUMN,
    FIRST_COUNTER_COLUMN = FIRST_LEVEL_COLUMN + IOP_GAUGE_COUNT,
    /* What LDMS counts apart, and iopulse under another name. */
    IOP_COLUMN_MKNOD = FIRST_COUNTER_COLUMN + IOP_COUNTER_LIMIT,
    IOP_COLUMN_SYMLINK,
    IOP_COLUMN_LISTXATTR,
    IOP_COLUMN_REMOVEXATTR,
    TABLE_COLUMNS
};

struct row_counts {
    struct iop_counters counters, sizes, levels;
};

_Static_assert(IOP_LAYOUT_COLUMNS - TABLE_COLUMNS >= 0, "a layout has room for every column");

#define TITLE(text, column) { text, IOP_COLUMN_##column, false }
#define COUNTER(id, name) { #name, FIRST_COUNTER_COLUMN + IOP_##id, false },
#define SPENT(id, name) { #name "_time_us", FIRST_COUNTER_COLUMN + IOP_TIME_OF(IOP_##id), false },
#define LDMS(text, id) { text, FIRST_COUNTER_COLUMN + IOP_##id, false }
#define LEVEL(id, name) { #name, FIRST_LEVEL_COLUMN + IOP_##id, false },

/* clang-format off */
static const struct iop_title table_titles[] = {
    TITLE("type", TYPE),
    TITLE("node", NODE), TITLE("target", NODE), TITLE("host", NODE), TITLE("hostname", NODE),
    TITLE("fs", FS), TITLE("filesystem", FS),
    TITLE("side", SIDE), TITLE("device", DEVICE), TITLE("mark", MARK),
    TITLE("time", TIME), TITLE("timestamp", TIME), TITLE("datetime", TIME), TITLE("date", DATE),
    TITLE("t0", T0), TITLE("t1", T1), TITLE("interval", INTERVAL),
    TITLE("reset", RESET), TITLE("metadata_target", METADATA_TARGET),
    TITLE("meta", META), TITLE("operation_time_us", OPERATION_TIMES),
    TITLE("read_sizes", READ_SIZES), TITLE("write_sizes", WRITE_SIZES),
    IOP_GAUGE_LIST(LEVEL)
    IOP_COUNTER_LIST(COUNTER, COUNTER, COUNTER)
    IOP_OPERATION_LIST(SPENT)
    TITLE("producer_name", PRODUCER), TITLE("fs_name", FS), TITLE("llite", DEVICE),
    TITLE("ost", SERVER_TARGET), TITLE("mdt", SERVER_TARGET),
    LDMS("read_bytes.sum", READ_BYTES), LDMS("write_bytes.sum", WRITE_BYTES), LDMS("open", OPENS),
    LDMS("close", CLOSES), LDMS("getattr", STAT), LDMS("fsync", SYNC),
    TITLE("mknod", MKNOD), TITLE("symlink", SYMLINK), TITLE("listxattr", LISTXATTR),
    TITLE("removexattr", REMOVEXATTR),
    { 0 },
};
/* clang-format on */

static bool has_counts(const struct iop_table_header *header) {
    bool has = false;
    for (unsigned column = FIRST_LEVEL_COLUMN; column < TABLE_COLUMNS; column++)
        has |= header->place[column] != 0;
    /* With only blanks between the titles, a sentence could pass for them. */
    return has && (*header->delimiter != ' ' || 2 * header->known > header->width);
}

static bool suffices(const struct iop_table_header *header) {
    const size_t *place = header->place;
    return has_counts(header) && (place[IOP_COLUMN_TIME] || place[IOP_COLUMN_DATE] ||
                                  (place[IOP_COLUMN_T0] && place[IOP_COLUMN_T1]));
}

static bool suffices_live(const struct iop_table_header *header) {
    return has_counts(header) && header->place[IOP_COLUMN_FS];
}

static const struct iop_table_form form = {
    { table_titles, iop_job_titles }, suffices, FIRST_LEVEL_COLUMN, true
};

static const struct iop_table_form live_form = {
    { table_titles, iop_job_titles }, suffices_live, FIRST_LEVEL_COLUMN, true
};

static const char *title_of(unsigned column) {
    const struct iop_title *title = table_titles;
    while (title->column != column)
        title++;
    return title->text;
}

/* The counter that a key of the column's JSON object stands for, or -1. */
static int counter_for(unsigned column, const char *key) {
    uint64_t size = 0;
    if (column < IOP_COLUMN_READ_SIZES) {
        for (int i = 0; i < IOP_COUNTER_COUNT; i++)
            if (iop_compare_text(iop_operation_name((uint64_t)i), key) == 0)
                return column == IOP_COLUMN_META ? i : IOP_TIME_OF(i);
    } else if (iop_scan_count(key, &size)) {
        for (int k = 0; k < IOP_SIZE_BUCKETS; k++)
            if (size == IOP_BIT(k))
                return IOP_SIZE_BUCKET(column == IOP_COLUMN_READ_SIZES ? IOP_READ : IOP_WRITE, k);
    }
    return -1;
}

/* Passes over the sign and the white space around it, if it comes next. */
static bool take_sign(const char **at, char sign) {
    const char *next = *at + strspn(*at, " \t\r\n");
    if (*next == sign)
        *at = next + 1 + strspn(next + 1, " \t\r\n");
    return *next == sign;
}

/* Reads a member such as "mkdir": 3. */
static bool take_member(unsigned column, const char **at, struct iop_counters *counters) {
    char key[32];
    int length = 0;
    uint64_t count = 0;
    if (sscanf(*at, "\"%31[a-z_0-9]\"%n", key, &length) != 1 || length == 0)
        return false;
    *at += length;
    int counter = counter_for(column, key);
    const char *end = take_sign(at, ':') ? iop_scan_digits(*at, &count) : NULL;
    if (counter < 0 || !end || count > INT64_MAX)
        return false;
    iop_counters_set(counters, (uint64_t)counter, count);
    *at = end;
    return true;
}

/* The object is flat, and the agent has no library for JSON. */
static int read_object(unsigned column, const char *text, struct iop_counters *counters,
                       struct iop_error *err) {
    const char *at = text;
    bool good = take_sign(&at, '{');
    for (bool is_first = true; good && !take_sign(&at, '}'); is_first = false)
        good = (is_first || take_sign(&at, ',')) && take_member(column, &at, counters);
    return good && !*at
               ? 0
               : iop_fail(err, "expected a JSON object of known counts, got \"%.60s\"", text);
}

/* A Lustre client counts each create as a mknod too. */
static void add_other_name(unsigned column, uint64_t count, struct iop_counters *counters) {
    static const enum iop_counter names[] = { IOP_CREATE, IOP_LINK, IOP_GETXATTR, IOP_SETXATTR };
    enum iop_counter counter = names[column - IOP_COLUMN_MKNOD];
    if (column == IOP_COLUMN_MKNOD)
        iop_counters_set(counters, counter, IOP_MAX(count, iop_counters_get(counters, counter, 0)));
    else
        iop_counters_raise(counters, counter, count);
}

static int read_cell(struct iop_table_reader *reader, unsigned column, struct row_counts *counts,
                     struct iop_error *err) {
    const char *text = iop_table_reader_cell(reader, column);
    uint64_t count = 0;
    if (!text || iop_spells_nothing(text))
        return 0;
    if (column < FIRST_LEVEL_COLUMN)
        return read_object(
            column, text, column < IOP_COLUMN_READ_SIZES ? &counts->counters : &counts->sizes, err);
    iop_table_reader_settle_mark(reader, text);
    /* The usual message advises settings of [tables], which a live read does not have. */
    if (iop_read_count(&reader->spelling, text, &count, err) != 0)
        return reader->form == &live_form
                   ? iop_fail(err, "expected an exact count, in digits, got \"%.60s\"", text)
                   : -1;
    if (column < FIRST_COUNTER_COLUMN)
        iop_counters_set(&counts->levels, column - FIRST_LEVEL_COLUMN, count);
    else if (column >= IOP_COLUMN_MKNOD)
        add_other_name(column, count, &counts->counters);
    else
        iop_counters_set(&counts->counters, column - FIRST_COUNTER_COLUMN, count);
    return 0;
}

static int read_cells(struct iop_table_reader *reader, struct row_counts *counts,
                      struct iop_error *err) {
    int rc = 0;
    counts->counters.present = counts->sizes.present = counts->levels.present = 0;
    for (unsigned column = IOP_COLUMN_META; column < TABLE_COLUMNS; column++)
        if (reader->header.place[column] && read_cell(reader, column, counts, err) != 0)
            rc = iop_fail_at(err, "%s", title_of(column));
    return rc;
}

static int read_row_counts(struct iop_table_reader *reader, struct row_counts *counts,
                           struct iop_error *err) {
    struct iop_counters *counters = &counts->counters;
    int rc = read_cells(reader, counts, err);
    if (!iop_counters_has(counters, IOP_META_TIME))
        IOP_EACH_BIT (i, counters->present & IOP_META_COUNTERS << IOP_TIME_OF(0))
            iop_counters_raise(counters, IOP_META_TIME, counters->value[i]);
    return rc;
}

/* What rows of counters and of fullness have in common. */
struct counter_row {
    struct iop_counter_table *table;
    struct iop_table_reader *reader;
    const struct iop_producer_host *host;
    const struct iop_name *node, *fs;
    const char *job;
    enum iop_side side;
    bool metadata_target, unterminated;
    struct row_counts counts;
};

static bool says(const struct iop_table_reader *reader, unsigned column, const char *word) {
    const char *text = iop_table_reader_cell(reader, column);
    return text && strcasecmp(text, word) == 0;
}

/* The index of the cell's word, or -1. An empty cell has the first. */
static int read_choice(const struct iop_table_reader *reader, unsigned column,
                       const char *const *words) {
    const char *text = iop_table_reader_cell(reader, column);
    for (int i = 0; words[i]; i++)
        if (!text || iop_spells_nothing(text) || strcasecmp(text, words[i]) == 0)
            return i;
    return -1;
}

static int read_flag(const struct iop_table_reader *reader, unsigned column, bool *flag,
                     struct iop_error *err) {
    static const char *const words[] = { "false", "true", "0", "1", "no", "yes", NULL };
    int index = read_choice(reader, column, words);
    *flag = index % 2 == 1;
    return index >= 0 ? 0
                      : iop_fail(err, "expected true or false, got \"%.60s\"",
                                 iop_table_reader_cell(reader, column));
}

static bool is_ldms(const struct iop_table_reader *reader) {
    return reader->header.place[IOP_COLUMN_PRODUCER] && !reader->header.place[IOP_COLUMN_NODE];
}

static unsigned node_column(const struct iop_table_reader *reader) {
    return is_ldms(reader) ? IOP_COLUMN_PRODUCER : IOP_COLUMN_NODE;
}

/* The caller frees it. */
static char *series_of(const struct iop_table_reader *reader) {
    const char *const parts[] = { iop_table_reader_cell(reader, node_column(reader)),
                                  iop_table_reader_cell(reader, IOP_COLUMN_FS),
                                  iop_table_reader_cell(reader, IOP_COLUMN_SIDE),
                                  iop_table_reader_cell(reader, IOP_COLUMN_DEVICE),
                                  is_ldms(reader) ? NULL : iop_job_row_id(reader) };
    struct iop_buffer series = { 0 };
    for (size_t i = 0; i < IOP_COUNT_OF(parts); i++)
        iop_buffer_printf(&series, "%s\n", parts[i] ? parts[i] : "");
    return iop_buffer_text(&series);
}

static bool note_times(void *hour, struct iop_table_reader *reader) {
    char *series = series_of(reader);
    struct iop_placed_time time = { .position = reader->rows, .series = series };
    struct iop_error told_later;
    for (time.column = IOP_COLUMN_TIME; time.column <= IOP_COLUMN_T1; time.column++)
        if ((reader->header.place[time.column] || time.column == IOP_COLUMN_TIME) &&
            iop_table_reader_moment(reader, IOP_COLUMN_DATE, time.column, &time.moment,
                                    &told_later) == 0)
            iop_repeated_hour_note(hour, &time);
    free(series);
    return true;
}

static void learn_order(struct iop_counter_table *self) {
    for (unsigned i = 0; i < IOP_COUNT_OF(self->above); i++)
        if (self->above[i].earlier > 0)
            iop_repeated_hour_note(
                &self->hour,
                &(struct iop_placed_time){ self->above[i], .column = IOP_COLUMN_TIME + i });
    note_times(&self->hour, &self->reader);
    iop_table_reader_look_ahead(&self->reader, note_times, &self->hour);
    self->knows_order = true;
}

static int read_time(struct iop_counter_table *self, unsigned column, const char *title,
                     iop_time *time, struct iop_error *err) {
    struct iop_table_reader *reader = &self->reader;
    struct iop_moment moment;
    if (iop_table_reader_moment(reader, IOP_COLUMN_DATE, column, &moment, err) != 0)
        return iop_fail_at(err, "%s", title);
    *time = moment.earlier;
    if (moment.earlier == moment.later) {
        self->above[column - IOP_COLUMN_TIME] = moment;
        return 0;
    }
    if (!self->knows_order)
        learn_order(self);
    char *series = series_of(reader);
    *time = iop_repeated_hour_settle(
        &self->hour, &(struct iop_placed_time){ moment, reader->rows, column, series });
    free(series);
    if (*time != IOP_NO_TIME)
        return 0;
    reader->spelling.is_unclear = true;
    return iop_fail(err,
                    "%s is ambiguous, because that hour repeats when clocks go back, and the order "
                    "of the rows does not show both passes; write times with their offset, or as "
                    "seconds since 1970",
                    iop_time_label(moment.earlier).text);
}

static int read_name(const struct counter_row *row, unsigned column, const char *title,
                     const char *fallback, const struct iop_name **name, struct iop_error *err) {
    const char *text = iop_table_reader_cell(row->reader, column);
    text = text ? text : fallback;
    if (!text && row->host->is_live)
        return iop_fail(err, "the row has no %s", title);
    if (!text)
        return iop_fail(err, "the row has no %s; add that column, or -o tables.%s=NAME", title,
                        title);
    return iop_intern_checked(row->host->names, text, name, err) == 0
               ? 0
               : iop_fail_at(err, "%s", title);
}

static int read_place(struct counter_row *row, bool with_fs, struct iop_error *err) {
    static const char *const sides[] = { "client", "server", NULL };
    const struct iop_table_reader *reader = row->reader;
    int side = read_choice(reader, IOP_COLUMN_SIDE, sides);
    if (side < 0)
        return iop_fail(err, "side: expected client or server, got \"%.60s\"",
                        iop_table_reader_cell(reader, IOP_COLUMN_SIDE));
    row->side = (enum iop_side)side;
    row->job = iop_job_row_id(reader);
    if (!reader->header.place[IOP_COLUMN_MARK] && row->job && iop_spells_nothing(row->job))
        row->job = NULL;
    if (row->job && strlen(row->job) > IOP_JOB_ID_LIMIT)
        return iop_fail(err, "the job id is longer than %d bytes", IOP_JOB_ID_LIMIT);
    const char *node = row->host->is_live ? row->host->node->text : reader->node;
    if (read_name(row, node_column(reader), "node", node, &row->node, err) != 0 ||
        (with_fs && read_name(row, IOP_COLUMN_FS, "fs", reader->fs, &row->fs, err) != 0))
        return -1;
    return read_flag(reader, IOP_COLUMN_METADATA_TARGET, &row->metadata_target, err);
}

static int read_interval(const struct iop_table_reader *reader, iop_time *interval,
                         struct iop_error *err) {
    char *text = iop_table_reader_cell(reader, IOP_COLUMN_INTERVAL),
         *comma = text ? strchr(text, ',') : 0;
    if (!text || iop_spells_nothing(text))
        return 0;
    if (comma)
        *comma = '.';
    if (iop_parse_duration(text, interval, err) != 0)
        return iop_fail_at(err, "interval");
    return *interval > 0 ? 0 : iop_fail(err, "the interval is zero");
}

static int take_increase(struct counter_row *row, struct iop_error *err) {
    struct iop_sample sample = { 0 };
    if (read_place(row, true, err) != 0 ||
        read_time(row->table, IOP_COLUMN_T0, "t0", &sample.t0, err) != 0 ||
        read_time(row->table, IOP_COLUMN_T1, "t1", &sample.t1, err) != 0)
        return -1;
    if (sample.t0 == IOP_NO_TIME || sample.t1 <= sample.t0)
        return iop_fail(err, "an increase needs a t0, and a t1 that is later");
    sample.interval = sample.t1 - sample.t0;
    if (read_interval(row->reader, &sample.interval, err) != 0 ||
        read_flag(row->reader, IOP_COLUMN_RESET, &sample.reset, err) != 0)
        return -1;
    sample.node = row->node;
    sample.fs = row->fs;
    sample.job = row->job;
    sample.side = row->side;
    sample.metadata_target = row->metadata_target;
    iop_counters_copy(&sample.counters, &row->counts.counters);
    iop_counters_copy(&sample.sizes, &row->counts.sizes);
    iop_emit(&row->host->out, IOP_SAMPLE, &sample);
    return 0;
}

/* Without a column of marks, a job's row has that job's own counters. In LDMS it has the
 * node's, and names the job that was on it. */
static int read_kind(const struct counter_row *row, enum iop_reading_kind *kind,
                     struct iop_error *err) {
    static const char *const marks[] = { "", "entry", "listing", "begin", "end", "reset", NULL };
    static const enum iop_reading_kind kinds[] = { IOP_READING_PLAIN,   IOP_READING_ENTRY,
                                                   IOP_READING_LISTING, IOP_READING_JOB_BEGIN,
                                                   IOP_READING_JOB_END, IOP_READING_RESET };
    int mark = read_choice(row->reader, IOP_COLUMN_MARK, marks);
    if (mark < 0)
        return iop_fail(err, "mark: expected entry, listing, begin, end or reset, got \"%.60s\"",
                        iop_table_reader_cell(row->reader, IOP_COLUMN_MARK));
    bool is_marked = row->reader->header.place[IOP_COLUMN_MARK] || is_ldms(row->reader);
    *kind = row->job && !is_marked ? IOP_READING_ENTRY : kinds[mark];
    return 0;
}

static int take_reading(const struct counter_row *row, iop_time time, struct iop_error *err) {
    struct iop_reading reading;
    const char *device = iop_table_reader_cell(row->reader, IOP_COLUMN_DEVICE);
    iop_reading_init(&reading, row->unterminated);
    if (read_kind(row, &reading.kind, err) != 0 ||
        (device && iop_intern_checked(row->host->names, device, &reading.part, err) != 0))
        return -1;
    reading.node = row->node;
    reading.fs = row->fs;
    reading.job = reading.kind == IOP_READING_ENTRY && !row->job ? "" : row->job;
    reading.side = row->side;
    reading.time = time;
    reading.metadata_target = row->metadata_target;
    iop_counters_copy(&reading.counters, &row->counts.counters);
    if (reading.kind == IOP_READING_ENTRY)
        iop_counters_copy(&reading.sizes, &row->counts.sizes);
    iop_emit(&row->host->out, IOP_READING, &reading);
    return 0;
}

/* In a live read the agent's clock counts. */
static int read_row_time(const struct counter_row *row, unsigned column, iop_time *time,
                         struct iop_error *err) {
    if (row->host->is_live)
        return 0;
    if (read_time(row->table, column, "time", time, err) != 0)
        return -1;
    return *time != IOP_NO_TIME ? 0 : iop_fail(err, "the row has no time");
}

/* A row without any count is a read that failed, and tells nothing. */
static int take_counts(struct counter_row *row, struct iop_error *err) {
    struct iop_table_reader *reader = row->reader;
    bool is_reset = says(reader, IOP_COLUMN_MARK, "reset");
    iop_time time = IOP_NO_TIME;
    if (read_row_counts(reader, &row->counts, err) != 0)
        return -1;
    bool has_counters = row->counts.counters.present || is_reset;
    bool is_increase = iop_table_reader_cell(reader, IOP_COLUMN_T0) ||
                       iop_table_reader_cell(reader, IOP_COLUMN_T1);
    if (is_increase && row->host->is_live)
        return iop_fail(err, "the row has t0 or t1; print cumulative counters instead");
    if (has_counters && is_increase && take_increase(row, err) != 0)
        return -1;
    if (!row->counts.levels.present && (!has_counters || is_increase))
        return 0;
    if (read_place(row, !is_reset, err) != 0 ||
        read_row_time(row, is_increase ? IOP_COLUMN_T1 : IOP_COLUMN_TIME, &time, err) != 0)
        return -1;
    if (row->counts.levels.present && row->fs)
        iop_emit(&row->host->out, IOP_GAUGE,
                 &(struct iop_gauge){ row->node, row->fs, time, row->metadata_target,
                                      row->counts.levels, NULL });
    return has_counters && !is_increase ? take_reading(row, time, err) : 0;
}

/* Undoes what iopulse's own CSV does to a text: an apostrophe before what a spreadsheet would take
 * for a formula, and \xNN for a byte that cannot be printed. */
static void restore_text(char *text) {
    const char *from = text + (text[0] == '\'' && text[1] && strchr("=+-@", text[1]));
    while (*from) {
        bool is_hex = from[0] == '\\' && from[1] == 'x' && isxdigit((unsigned char)from[2]) &&
                      isxdigit((unsigned char)from[3]);
        long byte = is_hex ? strtol((char[]){ from[2], from[3], '\0' }, NULL, 16) : 0;
        bool is_escape = byte > 0 && (byte < ' ' || byte > '~');
        *text++ = (char)(is_escape ? byte : *from);
        from += is_escape ? 4 : 1;
    }
    *text = '\0';
}

static int check_titles(struct iop_table_reader *reader, struct iop_error *err) {
    const struct iop_table_header *header = &reader->header;
    if (!*header->foreign_title && !(is_ldms(reader) && header->place[IOP_COLUMN_SERVER_TARGET]))
        return 0;
    reader->spelling.is_unclear = true;
    if (!*header->foreign_title)
        return iop_fail(err, "of LDMS's samplers, only that of the Lustre client is read");
    return iop_fail(err, "the table has %s; save plain counts, in bytes and microseconds",
                    header->foreign_title);
}

static int take_row(struct iop_counter_table *self, struct counter_row *row,
                    struct iop_error *err) {
    struct iop_table_reader *reader = &self->reader;
    struct iop_job job;
    if (iop_table_reader_check_width(reader, err) != 0)
        return -1;
    if (reader->header.place[IOP_COLUMN_TYPE] && reader->header.place[IOP_COLUMN_PARTIAL])
        IOP_EACH (cell, reader->cells)
            restore_text(*cell);
    if (check_titles(reader, err) != 0)
        return -1;
    if (!says(reader, IOP_COLUMN_TYPE, "job"))
        return take_counts(row, err);
    if (iop_job_row_read(reader, row->host->names, &self->hosts, &job, err) != 0)
        return -1;
    if (job.id)
        iop_emit(&row->host->out, IOP_JOB, &job);
    return 0;
}

int iop_counter_table_parse(void *table, const struct iop_producer_host *host,
                            struct iop_line *line, struct iop_error *err) {
    struct iop_counter_table *self = table;
    struct counter_row row = {
        .table = self, .reader = &self->reader, .host = host, .unterminated = line->unterminated
    };
    bool has_row = false;
    int rc = iop_table_reader_read(&self->reader, host->is_live ? &live_form : &form, host,
                                   line->text, &has_row, err);
    return has_row && take_row(self, &row, err) != 0 ? iop_table_reader_fault(&self->reader) : rc;
}

static bool has_a_time(struct iop_table_reader *reader) {
    struct iop_moment moment;
    unsigned column = reader->header.place[IOP_COLUMN_T0] ? IOP_COLUMN_T0 : IOP_COLUMN_TIME;
    return reader->cells.count == reader->header.width &&
           iop_table_reader_moment(reader, IOP_COLUMN_DATE, column, &moment,
                                   &(struct iop_error){ "" }) == 0;
}

static bool recognise(const void *self, const char *line) {
    return iop_table_reader_recognise(self, &form, line, has_a_time);
}

static int finish(void *self, const struct iop_producer_host *host, struct iop_error *err) {
    (void)host;
    return iop_table_reader_finish(self, err);
}

void iop_counter_table_release(void *table) {
    struct iop_counter_table *self = table;
    iop_table_reader_free(&self->reader);
    iop_repeated_hour_free(&self->hour);
    free(self->hosts.item);
}

const struct iop_producer iop_producer_tables = {
    .plugin = { .name = "tables",
                .summary = "Counters, increases or fullness in CSV or TSV with named columns.",
                .options = iop_table_reader_options,
                .size = sizeof(struct iop_counter_table),
                .release = iop_counter_table_release },
    .yields = IOP_SAMPLE,
    .recognise = recognise,
    .parse = iop_counter_table_parse,
    .finish = finish,
};
