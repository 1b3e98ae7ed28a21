/* Reads the Lustre Monitoring Tool's history of a file system's servers, from a copy in SQLite. */
#include "runtime/base/calendar.h"
#include "runtime/base/scan.h"
#include "runtime/plugin/contract.h"

#include <sqlite3.h>
#include <stdio.h>

/* An LMT database as lines in order of time: "TIME<tab>TARGET<tab>NAME=VALUE NAME=VALUE ...". */

enum { BLOCK = 64 << 10 };

struct dump {
    sqlite3 *db;
    sqlite3_stmt *rows; /* NULL after the last */
    struct iop_buffer text;
};

/* clang-format off */
#define PAIR(name, column) "coalesce(' " name "=' || " column ", '')"
#define SPACE                                                                        \
    PAIR("kbytes_used", "KBYTES_USED") " || " PAIR("kbytes_free", "KBYTES_FREE") " || " \
    PAIR("inodes_used", "INODES_USED") " || " PAIR("inodes_free", "INODES_FREE")

/* Each gives a time's id, a target and its values. A partial copy may lack the tables of some. */
static const char *const parts[] = {
    "SELECT TS_ID, OST_NAME AS target, " PAIR("read_bytes", "READ_BYTES") " || "
    PAIR("write_bytes", "WRITE_BYTES") " || " SPACE " AS pairs"
    " FROM OST_DATA JOIN OST_INFO USING (OST_ID)",

    "SELECT TS_ID, OST_NAME AS target, " PAIR("cpu", "PCT_CPU") " AS pairs"
    " FROM OSS_DATA JOIN OST_INFO USING (OSS_ID)",

    "SELECT TS_ID, MDS_NAME AS target, " PAIR("cpu", "PCT_CPU") " || " SPACE " AS pairs"
    " FROM MDS_DATA JOIN MDS_INFO USING (MDS_ID)",

    "SELECT TS_ID, MDS_NAME AS target, group_concat(OPERATION_NAME || '=' || SAMPLES, ' ') AS pairs"
    " FROM MDS_OPS_DATA JOIN MDS_INFO USING (MDS_ID) JOIN OPERATION_INFO USING (OPERATION_ID)"
    " GROUP BY TS_ID, MDS_ID",
};
/* clang-format on */

static bool is_sqlite(const char *head, size_t size) {
    static const char magic[] = "SQLite format 3";
    return size >= sizeof magic && memcmp(head, magic, sizeof magic) == 0;
}

static void close_dump(void *source) {
    struct dump *dump = source;
    sqlite3_finalize(dump->rows);
    sqlite3_close(dump->db);
    iop_buffer_free(&dump->text);
    free(dump);
}

static int fail(const struct dump *dump, struct iop_error *err) {
    return iop_fail(err, "cannot read it as an LMT database: %s", sqlite3_errmsg(dump->db));
}

static bool can_select(const struct dump *dump, const char *sql) {
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(dump->db, sql, -1, &statement, NULL) != SQLITE_OK)
        return false;
    sqlite3_finalize(statement);
    return true;
}

static int select_rows(struct dump *dump, struct iop_error *err) {
    struct iop_buffer all = { 0 };
    if (!can_select(dump, "SELECT TS_ID, TIMESTAMP FROM TIMESTAMP_INFO"))
        return fail(dump, err);
    for (size_t i = 0; i < IOP_COUNT_OF(parts); i++)
        if (can_select(dump, parts[i]))
            iop_buffer_printf(&all, "%s%s", all.size ? " UNION ALL " : "", parts[i]);
    if (all.size == 0)
        return fail(dump, err);
    char *sql = iop_format("SELECT TIMESTAMP, target, group_concat(pairs, ' ') FROM (%s)"
                           " LEFT JOIN TIMESTAMP_INFO USING (TS_ID)"
                           " GROUP BY TS_ID, target ORDER BY TS_ID, target",
                           iop_buffer_text(&all));
    int rc = sqlite3_prepare_v2(dump->db, sql, -1, &dump->rows, NULL);
    free(sql);
    iop_buffer_free(&all);
    return rc == SQLITE_OK ? 0 : fail(dump, err);
}

static void *open_dump(const char *path, struct iop_error *err) {
    struct dump *dump = iop_alloc(sizeof *dump);
    int rc = sqlite3_open_v2(path, &dump->db, SQLITE_OPEN_READONLY, NULL);
    if (rc == SQLITE_OK) /* a view could compute for ever */
        rc = sqlite3_db_config(dump->db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    if ((rc == SQLITE_OK ? select_rows(dump, err) : fail(dump, err)) == 0)
        return dump;
    close_dump(dump);
    return NULL;
}

static void add_cell(struct dump *dump, int column, char end) {
    const unsigned char *text = sqlite3_column_text(dump->rows, column);
    for (; text && *text; text++)
        iop_buffer_putc(&dump->text, (char)(*text < ' ' ? '?' : *text));
    iop_buffer_putc(&dump->text, end);
}

static ssize_t read_dump(void *source, const void **block, struct iop_error *err) {
    struct dump *dump = source;
    dump->text.size = 0;
    while (dump->rows && dump->text.size < BLOCK) {
        int rc = sqlite3_step(dump->rows);
        if (rc == SQLITE_ROW) {
            add_cell(dump, 0, '\t');
            add_cell(dump, 1, '\t');
            add_cell(dump, 2, '\n');
        } else if (rc == SQLITE_DONE) {
            sqlite3_finalize(dump->rows);
            dump->rows = NULL;
        } else {
            return fail(dump, err);
        }
    }
    *block = dump->text.data;
    return (ssize_t)dump->text.size;
}

static const struct iop_binary_form lmt_form = {
    .name = "an SQLite database",
    .recognise = is_sqlite,
    .open = open_dump,
    .read = read_dump,
    .close = close_dump,
};

enum { KIB = 1024 };
enum { KBYTES_USED, KBYTES_FREE, INODES_USED, INODES_FREE, SPACES };

struct lmt {
    char stamp[32]; /* the text of `time` */
    iop_time time;
    IOP_VECTOR(struct iop_gauge) gauges; /* of that time, which follow all its readings */
};

struct lmt_row {
    struct iop_reading reading;
    struct iop_gauge gauge;
    struct iop_counters space;
};

/* A server's "create" is no job's doing, and LMT's other operations are not on files. */
/* clang-format off */
static const struct {
    const char *name;
    enum iop_counter counter;
} counters[] = {
    { "read_bytes", IOP_READ_BYTES }, { "write_bytes", IOP_WRITE_BYTES },
    { "open", IOP_OPENS },            { "close", IOP_CLOSES },
    { "getattr", IOP_STAT },          { "setattr", IOP_SETATTR },
    { "mknod", IOP_CREATE },          { "unlink", IOP_UNLINK },
    { "mkdir", IOP_MKDIR },           { "rmdir", IOP_RMDIR },
    { "rename", IOP_RENAME },         { "link", IOP_LINK },
    { "statfs", IOP_STATFS },         { "sync", IOP_SYNC },
    { "getxattr", IOP_GETXATTR },     { "setxattr", IOP_SETXATTR },
};
/* clang-format on */

static const char *const spaces[SPACES] = { "kbytes_used", "kbytes_free", "inodes_used",
                                            "inodes_free" };

static int finish(void *instance, const struct iop_producer_host *host, struct iop_error *err) {
    struct lmt *self = instance;
    (void)err;
    IOP_EACH (gauge, self->gauges)
        iop_emit(&host->out, IOP_GAUGE, gauge);
    self->gauges.count = 0;
    return 0;
}

/* Rows come in the order in which they were made, which tells the two passes of autumn's hour. */
static int take_time(struct lmt *self, const struct iop_producer_host *host, const char *stamp,
                     struct iop_error *err) {
    struct iop_moment moment;
    if (!*stamp)
        return iop_fail(err, "TIMESTAMP_INFO lacks its time");
    if (strcmp(stamp, self->stamp) == 0)
        return 0;
    finish(self, host, err);
    if (iop_parse_moment(stamp, &moment, err) != 0)
        return -1;
    self->time = moment.earlier >= self->time ? moment.earlier : moment.later;
    snprintf(self->stamp, sizeof self->stamp, "%s", stamp);
    return 0;
}

static int take_count(const char *name, const char *text, uint64_t most, uint64_t number,
                      struct iop_counters *counts, struct iop_error *err) {
    uint64_t value = 0;
    const char *end = iop_scan_digits(text, &value);
    if (!end || (*end && strcmp(end, ".0") != 0) || value > most)
        return iop_fail(err, "%s is not a count: \"%.40s\"", name, text);
    iop_counters_set(counts, number, value);
    return 0;
}

static int take_cpu(const char *text, struct iop_gauge *gauge, struct iop_error *err) {
    char *end = NULL;
    double percent = strtod(text, &end);
    if (end == text || *end || !(percent >= 0 && percent <= 100))
        return iop_fail(err, "PCT_CPU is not from 0 to 100: \"%.40s\"", text);
    iop_counters_set(&gauge->levels, IOP_CPU_PPM, (uint64_t)(percent * 1e4 + 0.5));
    return 0;
}

static int take_pair(struct lmt_row *row, char *name, struct iop_error *err) {
    char *value = strchr(name, '=');
    if (!value)
        return 0;
    *value++ = '\0';
    for (size_t i = 0; i < IOP_COUNT_OF(counters); i++)
        if (strcmp(name, counters[i].name) == 0)
            return take_count(name, value, INT64_MAX, counters[i].counter, &row->reading.counters,
                              err);
    for (size_t i = 0; i < SPACES; i++)
        if (strcmp(name, spaces[i]) == 0)
            return take_count(name, value, INT64_MAX / KIB / 2, i, &row->space, err);
    return strcmp(name, "cpu") == 0 ? take_cpu(value, &row->gauge, err) : 0;
}

/* A target that is not mounted shows a size of zero. */
static void set_levels(struct lmt_row *row, uint64_t used, uint64_t unit, uint64_t total_level) {
    const struct iop_counters *space = &row->space;
    if (!iop_counters_has(space, used) || !iop_counters_has(space, used + 1))
        return;
    uint64_t total = space->value[used] + space->value[used + 1];
    if (total > 0) {
        iop_counters_set(&row->gauge.levels, total_level, total * unit);
        iop_counters_set(&row->gauge.levels, total_level + 1, space->value[used] * unit);
    }
}

static int start_row(struct lmt_row *row, const char *target, iop_time time,
                     struct iop_names *names, struct iop_error *err) {
    const char *dash = strrchr(target, '-');
    if (!dash || dash == target || strlen(target) > IOP_NAME_LIMIT)
        return iop_fail(err, "expected a target such as scratch-OST0003, got \"%.60s\"", target);
    row->space.present = 0;
    row->gauge = (struct iop_gauge){ iop_intern_text(names, target),
                                     iop_intern(names, target, (size_t)(dash - target)), time,
                                     .metadata_target = iop_starts_with(dash, "-MDT") };
    iop_reading_init(&row->reading, false);
    row->reading.node = row->gauge.node;
    row->reading.fs = row->gauge.fs;
    row->reading.time = time;
    row->reading.side = IOP_SERVER;
    row->reading.metadata_target = row->gauge.metadata_target;
    return 0;
}

/* A bad value costs only itself. */
static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct lmt *self = instance;
    struct lmt_row row;
    char *rest = line->text;
    const char *stamp = strsep(&rest, "\t"), *target = strsep(&rest, "\t");
    int rc = 0;
    if (!rest)
        return iop_fail(err, "expected a time, a target and values");
    if (take_time(self, host, stamp, err) != 0)
        return iop_fail_at(err, "a row of %.60s", target);
    if (start_row(&row, target, self->time, host->names, err) != 0)
        return -1;
    for (char *pair = iop_next_word(&rest); *pair; pair = iop_next_word(&rest))
        rc |= take_pair(&row, pair, err);
    set_levels(&row, KBYTES_USED, KIB, IOP_BYTES_TOTAL);
    set_levels(&row, INODES_USED, 1, IOP_FILES_TOTAL);
    if (row.reading.counters.present)
        iop_emit(&host->out, IOP_READING, &row.reading);
    if (row.gauge.levels.present)
        *IOP_PUSH(self->gauges) = row.gauge;
    return rc ? iop_fail_at(err, "%s at %s", target, stamp) : 0;
}

/* It has no text of its own. */
static bool recognise(const void *self, const char *line) {
    (void)self;
    (void)line;
    return false;
}

static void release(void *self) {
    free(((struct lmt *)self)->gauges.item);
}

const struct iop_producer iop_producer_lmt = {
    .plugin = { .name = "lmt",
                .summary = "Lustre servers' counters, CPU load and fullness from an LMT database.",
                .size = sizeof(struct lmt),
                .release = release },
    .yields = IOP_READING,
    .recognise = recognise,
    .parse = parse,
    .finish = finish,
    .binary = &lmt_form,
};
