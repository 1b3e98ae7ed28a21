/* Reads benchmark results from a table, one to a row. Its other columns of numbers are
 * attributes. */
#include "runtime/base/map.h"
#include "runtime/base/patterns.h"
#include "runtime/base/scan.h"
#include "runtime/json/json_read.h"
#include "runtime/parsing/table_header.h"
#include "runtime/parsing/table_reader.h"
#include "runtime/plugin/contract.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* The columns of a table of probes. */

enum probe_column {
    PROBE_DATE,
    PROBE_START,
    PROBE_END,
    PROBE_FS,
    PROBE_MOTIF,
    PROBE_OP,
    PROBE_BENCHMARK,
    PROBE_CLUSTER,
    PROBE_JOB,
    PROBE_NODE,
    PROBE_KERNEL,
    PROBE_OS,
    PROBE_FS_VERSION,
    PROBE_BYTES,
    PROBE_OPS,
    PROBE_OPENS,
    PROBE_STATS,
    PROBE_TRANSFER,
    PROBE_PROCESSES,
    PROBE_NODES,
    PROBE_UNIT, /* of PROBE_RATE */
    /* Of iopulse's own CSV. */
    PROBE_TYPE,
    PROBE_PARTIAL,
    PROBE_REVISION,
    PROBE_ATTRIBUTES,
    /* The rate, in one unit or another. */
    PROBE_GIBPS,
    PROBE_MIBPS,
    PROBE_GBPS,
    PROBE_MBPS,
    PROBE_RATE,
    PROBE_COLUMNS
};

#define TITLE(title, name) { .text = (title), .column = PROBE_##name }

/* clang-format off */
#define MEASURED_IN(word, unit, name) \
    TITLE(word "(" unit "/s)", name), TITLE(word "[" unit "/s]", name), \
    TITLE(word unit "/s", name)
/* Not "gbps" or "mbps", which often are bits. */
#define RATES(word) \
    MEASURED_IN(word, "gib", GIBPS), MEASURED_IN(word, "mib", MIBPS), \
    MEASURED_IN(word, "gb", GBPS), MEASURED_IN(word, "mb", MBPS), \
    TITLE(word "gibps", GIBPS), TITLE(word "mibps", MIBPS)

static const struct iop_title titles[] = {
    TITLE("date", DATE), TITLE("day", DATE),
    TITLE("start", START), TITLE("start_time", START), TITLE("time", START),
    TITLE("timestamp", START), TITLE("datetime", START),
    TITLE("end", END), TITLE("end_time", END),
    TITLE("fs", FS), TITLE("filesystem", FS),
    TITLE("motif", MOTIF), TITLE("pattern", MOTIF),
    TITLE("op", OP), TITLE("operation", OP), TITLE("access", OP),
    TITLE("benchmark", BENCHMARK),
    TITLE("cluster", CLUSTER), TITLE("system", CLUSTER),
    TITLE("job", JOB), TITLE("job_id", JOB),
    TITLE("node", NODE), TITLE("host", NODE),
    TITLE("kernel", KERNEL), TITLE("kernel_version", KERNEL), TITLE("versions_kernel", KERNEL),
    TITLE("os", OS), TITLE("os_version", OS), TITLE("versions_os", OS),
    TITLE("fs_version", FS_VERSION), TITLE("versions_fs", FS_VERSION),
    TITLE("filesystem_version", FS_VERSION), TITLE("lustre_version", FS_VERSION),
    TITLE("gpfs_version", FS_VERSION), TITLE("version", FS_VERSION),
    TITLE("bytes", BYTES), TITLE("ops", OPS), TITLE("opens", OPENS), TITLE("stats", STATS),
    TITLE("transfer", TRANSFER), TITLE("processes", PROCESSES), TITLE("nodes", NODES),
    TITLE("unit", UNIT), TITLE("units", UNIT),
    TITLE("type", TYPE), TITLE("partial", PARTIAL), TITLE("revision", REVISION),
    TITLE("attributes", ATTRIBUTES),
    RATES(""), RATES("rate"), RATES("bandwidth"), RATES("bw"), RATES("throughput"),
    TITLE("rate", RATE), TITLE("bandwidth", RATE), TITLE("bw", RATE), TITLE("throughput", RATE),
    { 0 },
};
/* clang-format on */

/* The first column with a rate that the table has, or PROBE_COLUMNS. */
static unsigned rate_column(const struct iop_table_header *header) {
    unsigned column = PROBE_GIBPS;
    while (column < PROBE_COLUMNS && !header->place[column])
        column++;
    return column;
}

/* In bytes per second. */
static double rate_unit(unsigned column) {
    static const double units[] = { 1 << 30, 1 << 20, 1e9, 1e6, 1 };
    return units[column - PROBE_GIBPS];
}

/* The CSV of `iopulse parse` has these columns too, and is read for its counters. */
static bool suffices(const struct iop_table_header *header) {
    const size_t *place = header->place;
    return (place[PROBE_START] || place[PROBE_DATE]) && place[PROBE_OP] &&
           rate_column(header) < PROBE_COLUMNS && !place[PROBE_PARTIAL] &&
           (*header->delimiter != ' ' || 3 * header->known > header->width);
}

static const struct iop_table_form probe_form = { { titles, NULL }, suffices, PROBE_GIBPS, false };

/* A column that is none of the known ones. */
struct extra {
    char *title;
    size_t index;
    bool low_is_bad, has_numbers;
};

struct probe_table {
    struct iop_table_reader reader;
    const char *low_is_bad, *high_is_bad;
    bool has_titles, may_be_bits;
    IOP_VECTOR(struct extra) extras;
    IOP_VECTOR(struct iop_attribute) attributes;
    struct iop_map seen; /* each series and time, and the same with each rate */
};

static const struct iop_option options[] = {
    { IOP_OPTION(probe_table, low_is_bad, TEXT),
      .help = "The columns whose lowest value is the worst, with commas between and * for any "
              "text. By default that is so only for coverage factors (cf_*)." },
    { IOP_OPTION(probe_table, high_is_bad, TEXT),
      .help = "The columns whose highest value is the worst, even if low_is_bad or cf_* matches "
              "them." },
    { 0 },
};

static void drop_extras(struct probe_table *self) {
    IOP_EACH (extra, self->extras)
        free(extra->title);
    self->extras.count = 0;
}

static bool is_known_place(const struct iop_table_header *header, size_t place) {
    for (unsigned column = 0; column < PROBE_COLUMNS; column++)
        if (header->place[column] == place)
            return true;
    return false;
}

static bool is_coverage_factor(const char *title) {
    return (strncasecmp(title, "cf", 2) == 0 && title[2] && strchr("_- ", title[2])) ||
           strncasecmp(title, "coverage", 8) == 0;
}

static void take_titles(struct probe_table *self, const char *header, const char *delimiter) {
    struct iop_cells cells = { 0 };
    char *copy = iop_strdup(header + (*header == '#' ? strspn(header, "# ") : 0));
    iop_split_cells(copy, delimiter, true, &cells);
    drop_extras(self);
    for (size_t i = 0; i < cells.count; i++) {
        const char *title = iop_trim(cells.item[i]);
        bool is_low = is_coverage_factor(title) || iop_fits_any(self->low_is_bad, title);
        if (self->reader.header.place[rate_column(&self->reader.header)] == i + 1)
            self->may_be_bits = iop_may_be_bits(title);
        if (*title && !is_known_place(&self->reader.header, i + 1))
            *IOP_PUSH(self->extras) =
                (struct extra){ iop_strdup(title), i,
                                .low_is_bad = is_low && !iop_fits_any(self->high_is_bad, title) };
    }
    self->has_titles = true;
    free(cells.item);
    free(copy);
}

static const char *text_in(const struct iop_table_reader *reader, unsigned column) {
    const char *text = iop_table_reader_cell(reader, column);
    return text && !iop_spells_nothing(text) ? text : NULL;
}

static int read_names(const struct iop_table_reader *reader, struct iop_probe *probe,
                      struct iop_error *err) {
    const char *op = text_in(reader, PROBE_OP), *fs = text_in(reader, PROBE_FS);
    probe->fs = fs ? fs : reader->fs;
    probe->benchmark = text_in(reader, PROBE_BENCHMARK);
    probe->motif = reader->header.place[PROBE_MOTIF] ? text_in(reader, PROBE_MOTIF)
                   : probe->benchmark                ? probe->benchmark
                                                     : "default";
    probe->op = iop_probe_op_named(op);
    probe->cluster = text_in(reader, PROBE_CLUSTER);
    probe->job = text_in(reader, PROBE_JOB);
    probe->node = text_in(reader, PROBE_NODE);
    probe->versions =
        (struct iop_versions){ text_in(reader, PROBE_KERNEL), text_in(reader, PROBE_OS),
                               text_in(reader, PROBE_FS_VERSION) };
    if (!probe->fs)
        return iop_fail(err, "the row has no file system; add that column, or -o tables.fs=NAME");
    if (!probe->motif)
        return iop_fail(err, "the row has no motif");
    return probe->op ? 0 : iop_fail(err, "op: expected read or write, got \"%.60s\"", op ? op : "");
}

/* An hour that repeats is nothing to a trend, so the earlier meaning will do. */
static int read_times(struct iop_table_reader *reader, struct iop_probe *probe,
                      struct iop_error *err) {
    struct iop_moment start, end = { IOP_NO_TIME, IOP_NO_TIME };
    if (iop_table_reader_moment(reader, PROBE_DATE, PROBE_START, &start, err) != 0)
        return iop_fail_at(err, "time");
    if (reader->header.place[PROBE_END] &&
        iop_table_reader_moment(reader, PROBE_DATE, PROBE_END, &end, err) != 0)
        return iop_fail_at(err, "end");
    probe->start = start.earlier;
    probe->end = end.earlier < start.earlier ? end.later : end.earlier;
    return probe->start == IOP_NO_TIME ? iop_fail(err, "the row has no time") : 0;
}

static int read_rate(struct iop_table_reader *reader, double *rate, struct iop_error *err) {
    unsigned column = rate_column(&reader->header);
    const char *text = text_in(reader, column), *unit = text_in(reader, PROBE_UNIT);
    uint64_t bytes = 0;
    if (!text)
        return iop_fail(err, "the row has no rate");
    iop_table_reader_settle_mark(reader, text);
    if (!iop_read_real(&reader->spelling, text, rate) || !(*rate >= 0)) {
        if (iop_parse_size(text, &bytes, err) != 0)
            return iop_may_be_bits(text) ? -1
                                         : iop_fail(err, "expected a rate, got \"%.60s\"", text);
        *rate = (double)bytes;
    } else if (unit && column == PROBE_RATE) {
        char eight[32]; /* since bits come in eighths of a byte */
        snprintf(eight, sizeof eight, "8%s", unit);
        if (!isalpha((unsigned char)*unit) || iop_parse_size(eight, &bytes, err) != 0)
            return iop_fail(err, "expected a unit such as GiB/s or Gbit/s, got \"%.60s\"", unit);
        *rate *= (double)bytes / 8;
    } else {
        *rate *= rate_unit(column);
    }
    return 0;
}

static int read_counts(struct iop_table_reader *reader, struct iop_probe *probe,
                       struct iop_error *err) {
    uint64_t *const counts[] = { &probe->bytes,    &probe->ops,       &probe->opens, &probe->stats,
                                 &probe->transfer, &probe->processes, &probe->nodes };
    for (unsigned i = 0; i < IOP_COUNT_OF(counts); i++) {
        const char *text = text_in(reader, PROBE_BYTES + i);
        if (text)
            iop_table_reader_settle_mark(reader, text);
        if (text && iop_read_count(&reader->spelling, text, counts[i], err) != 0 &&
            iop_parse_size(text, counts[i], &(struct iop_error){ "" }) != 0)
            return -1;
    }
    return 0;
}

/* Text in a column of numbers is told of, and costs only that cell. */
static int add_extras(struct probe_table *self, struct iop_error *err) {
    int rc = 0;
    IOP_EACH (extra, self->extras) {
        const char *text = extra->index < self->reader.cells.count
                               ? iop_trim(self->reader.cells.item[extra->index])
                               : "";
        struct iop_attribute found = { extra->title, NAN, NAN, NAN, extra->low_is_bad };
        if (iop_spells_nothing(text))
            continue;
        if (iop_read_real(&self->reader.spelling, text, &found.value)) {
            *IOP_PUSH(self->attributes) = found;
            extra->has_numbers = true;
        } else if (extra->has_numbers) {
            rc = iop_fail(err, "only the cell of %.60s, since \"%.60s\" is no number", extra->title,
                          text);
        }
    }
    return rc;
}

/* iopulse's own CSV has them as JSON, in one cell. */
static int add_listed(struct probe_table *self, msgpack_zone *zone, struct iop_error *err) {
    const char *text = text_in(&self->reader, PROBE_ATTRIBUTES);
    const struct iop_field *field = iop_record_info_of(IOP_PROBE)->fields;
    struct iop_probe holder = { 0 };
    while (text && iop_compare_text(field->name, "attributes") != 0)
        field++;
    if (text && !iop_json_read_field(field, &holder, text, zone))
        return iop_fail(err, "attributes: expected a list in JSON, got \"%.60s\"", text);
    for (size_t i = 0; i < holder.attributes.count; i++)
        *IOP_PUSH(self->attributes) = ((const struct iop_attribute *)holder.attributes.items)[i];
    return 0;
}

static int check_repeat(struct probe_table *self, const struct iop_probe *probe,
                        struct iop_error *err) {
    char *key = iop_format("%" PRId64 "\n%s\n%s\n%s\n%a", probe->start, probe->fs, probe->motif,
                           probe->op, probe->rate);
    size_t without_rate = (size_t)(strrchr(key, '\n') - key);
    bool conflicts =
        iop_map_get(&self->seen, key, without_rate) && !iop_map_get(&self->seen, key, strlen(key));
    iop_map_put(&self->seen, key, without_rate, self);
    iop_map_put(&self->seen, key, strlen(key), self);
    free(key);
    return conflicts ? iop_fail(err, "one of two rows that have the same file system, motif, op "
                                     "and time, but different rates")
                     : 0;
}

static int take_row(struct probe_table *self, const struct iop_output *out, msgpack_zone *zone,
                    struct iop_error *err) {
    struct iop_table_reader *reader = &self->reader;
    const char *type = text_in(reader, PROBE_TYPE);
    struct iop_probe probe;
    iop_probe_clear(&probe);
    self->attributes.count = 0;
    if (iop_table_reader_check_width(reader, err) != 0)
        return -1;
    if (type && reader->header.place[PROBE_ATTRIBUTES] && strcmp(type, "observation") != 0)
        return 0;
    if (self->may_be_bits)
        return iop_fail(err, "the title of the rate could mean bits or bytes; write it with B/s, "
                             "or name it rate and add a column unit");
    if (read_names(reader, &probe, err) != 0 || read_times(reader, &probe, err) != 0 ||
        read_rate(reader, &probe.rate, err) != 0 || read_counts(reader, &probe, err) != 0 ||
        add_listed(self, zone, err) != 0)
        return -1;
    int rc = add_extras(self, err);
    probe.attributes = (struct iop_list){ self->attributes.item, self->attributes.count };
    const char *fault = iop_probe_fault(&probe);
    if (fault)
        return iop_fail(err, "%s", fault);
    iop_emit(out, IOP_PROBE, &probe);
    return check_repeat(self, &probe, err) != 0 ? -1 : rc;
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct probe_table *self = instance;
    struct iop_table_reader *reader = &self->reader;
    bool has_row = false;
    int rc = iop_table_reader_read(reader, &probe_form, host, line->text, &has_row, err);
    if (!has_row) {
        if (reader->has_header && !reader->is_open &&
            iop_table_header_parse(&probe_form, line->text, reader->header.delimiter,
                                   &(struct iop_table_header){ 0 }))
            take_titles(self, line->text, reader->header.delimiter);
        return rc;
    }
    if (!self->has_titles && reader->columns)
        take_titles(self, reader->columns, ",");
    msgpack_zone *zone = iop_zone_create();
    rc = take_row(self, &host->out, zone, err) != 0 ? iop_table_reader_fault(reader) : rc;
    msgpack_zone_free(zone);
    return rc;
}

static bool has_a_rate(struct iop_table_reader *reader) {
    return reader->cells.count == reader->header.width &&
           read_rate(reader, &(double){ 0 }, &(struct iop_error){ "" }) == 0;
}

static bool recognise(const void *self, const char *line) {
    return iop_table_reader_recognise(self, &probe_form, line, has_a_rate);
}

static int finish(void *self, const struct iop_producer_host *host, struct iop_error *err) {
    (void)host;
    return iop_table_reader_finish(self, err);
}

static void release(void *instance) {
    struct probe_table *self = instance;
    iop_table_reader_free(&self->reader);
    drop_extras(self);
    free(self->extras.item);
    free(self->attributes.item);
    iop_map_free(&self->seen);
}

const struct iop_producer iop_producer_probe_table = {
    .plugin = { .name = "probe_table",
                .summary =
                    "Benchmark results in CSV or TSV, with any further numbers as attributes.",
                .options = options,
                .borrows = "tables",
                .size = sizeof(struct probe_table),
                .release = release },
    .yields = IOP_SAMPLE,
    .recognise = recognise,
    .parse = parse,
    .finish = finish,
};
