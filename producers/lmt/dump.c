#include "producers/lmt/dump.h"

#include <sqlite3.h>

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

static bool recognise(const char *head, size_t size) {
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

const struct iop_binary_form iop_lmt_form = {
    .name = "an SQLite database",
    .recognise = recognise,
    .open = open_dump,
    .read = read_dump,
    .close = close_dump,
};
