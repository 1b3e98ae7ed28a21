/* Stores results in SQLite, each once, together with how far the results topic has been read. */
#include "runtime/plugin/plugin.h"
#include "schemas/columns.h"
#include "sinks/database/schema.h"

enum { JUDGE, DISPLACE, INSERT, STATEMENTS };

struct writer {
    struct iop_columns columns;
    sqlite3_stmt *statement[STATEMENTS];
    int parameter[STATEMENTS][IOP_MAX_COLUMNS + 1]; /* of each column, and then of the stream */
};

struct database {
    const char *path;
    struct iop_database db;
    struct writer writers[IOP_RECORD_TYPES];
    struct iop_buffer scratch;
};

static const struct iop_option options[] = {
    { IOP_OPTION(database, path, TEXT), .help = "The SQLite file that holds the results." },
    { 0 },
};

static int prepare(struct database *self, struct writer *writer, size_t which,
                   struct iop_error *err) {
    if (iop_database_prepare(&self->db, iop_buffer_text(&self->scratch), &writer->statement[which],
                             err) != 0)
        return -1;
    for (size_t i = 0; i <= writer->columns.count; i++) {
        self->scratch.size = 0;
        iop_buffer_printf(&self->scratch, ":%s",
                          i < writer->columns.count ? writer->columns.column[i].name : "stream");
        writer->parameter[which][i] =
            sqlite3_bind_parameter_index(writer->statement[which], iop_buffer_text(&self->scratch));
    }
    self->scratch.size = 0;
    return 0;
}

static int prepare_writer(struct database *self, enum iop_record_type type, struct iop_error *err) {
    const struct iop_table *table = iop_table_of(type);
    struct writer *writer = &self->writers[type];
    struct iop_buffer *sql = &self->scratch;
    iop_columns_of(type, true, &writer->columns);

    iop_buffer_printf(sql, "SELECT count(*), max(%s) FROM %s WHERE %s", table->better, table->name,
                      table->rival);
    if (prepare(self, writer, JUDGE, err) != 0)
        return -1;
    iop_buffer_printf(sql, "DELETE FROM %s WHERE %s", table->name, table->rival);
    if (prepare(self, writer, DISPLACE, err) != 0)
        return -1;
    iop_buffer_printf(sql, "INSERT INTO %s (stream", table->name);
    for (size_t i = 0; i < writer->columns.count; i++)
        iop_buffer_printf(sql, ", \"%s\"", writer->columns.column[i].name);
    iop_buffer_puts(sql, ") VALUES (:stream");
    for (size_t i = 0; i < writer->columns.count; i++)
        iop_buffer_printf(sql, ", :%s", writer->columns.column[i].name);
    iop_buffer_puts(sql, ")");
    return prepare(self, writer, INSERT, err);
}

static int open_database(void *instance, const struct iop_sink_host *host,
                         struct iop_sink_needs *needs, struct iop_error *err) {
    struct database *self = instance;
    (void)host;
    *needs = (struct iop_sink_needs){ iop_stored_types(), true };
    int rc = iop_database_open(&self->db, self->path, true, err);
    IOP_EACH_BIT (type, iop_stored_types())
        rc = rc ? rc : prepare_writer(self, (enum iop_record_type)type, err);
    return rc;
}

/* Leaves the statement on its row, if it has one. */
static int execute(struct database *self, size_t which, const struct iop_record *record,
                   struct iop_error *err) {
    const struct writer *writer = &self->writers[record->type];
    sqlite3_stmt *statement = writer->statement[which];
    const int *parameter = writer->parameter[which];
    sqlite3_reset(statement);
    for (size_t i = 0; i < writer->columns.count; i++)
        if (parameter[i])
            iop_database_bind(
                statement, parameter[i],
                iop_column_get(&writer->columns.column[i], record->body, &self->scratch));
    iop_database_bind(statement, parameter[writer->columns.count], iop_text_value(record->stream));
    int step = sqlite3_step(statement);
    return step == SQLITE_ROW || step == SQLITE_DONE ? 0 : iop_database_failed(&self->db, err);
}

static int begin(struct database *self, struct iop_error *err) {
    return sqlite3_get_autocommit(self->db.handle)
               ? iop_database_run(&self->db, "BEGIN IMMEDIATE", err)
               : 0;
}

static int write_row(void *instance, const struct iop_record *record, struct iop_error *err) {
    struct database *self = instance;
    sqlite3_stmt *judge = self->writers[record->type].statement[JUDGE];
    if (begin(self, err) != 0 || execute(self, JUDGE, record, err) != 0)
        return -1;
    bool has_rivals = sqlite3_column_int(judge, 0), is_beaten = sqlite3_column_int(judge, 1);
    sqlite3_reset(judge);
    if (is_beaten)
        return 0;
    if (has_rivals && execute(self, DISPLACE, record, err) != 0)
        return -1;
    return execute(self, INSERT, record, err);
}

/* Runs a statement about one position, and takes the offset that it returns, if any. */
static int run_on_position(struct database *self, const char *sql, struct iop_position *position,
                           struct iop_error *err) {
    sqlite3_stmt *statement = NULL;
    if (iop_database_prepare(&self->db, sql, &statement, err) != 0)
        return -1;
    iop_database_bind(statement, 1, iop_text_value(position->topic));
    sqlite3_bind_int(statement, 2, position->partition);
    if (sqlite3_bind_parameter_count(statement) > 2) {
        sqlite3_bind_int64(statement, 3, position->offset);
        sqlite3_bind_int64(statement, 4, position->latest);
    }
    int step = sqlite3_step(statement);
    if (step == SQLITE_ROW) {
        position->offset = sqlite3_column_int64(statement, 0);
        position->latest = sqlite3_column_int64(statement, 1);
    }
    int rc = step == SQLITE_ROW || step == SQLITE_DONE ? 0 : iop_database_failed(&self->db, err);
    sqlite3_finalize(statement);
    return rc;
}

static int commit(void *instance, const struct iop_position *positions, size_t count,
                  struct iop_error *err) {
    struct database *self = instance;
    int rc = begin(self, err);
    for (size_t i = 0; i < count && rc == 0; i++) {
        struct iop_position position = positions[i];
        rc = run_on_position(self, "REPLACE INTO positions VALUES (?, ?, ?, ?)", &position, err);
    }
    return rc ? rc : iop_database_run(&self->db, "COMMIT", err);
}

static int resume(void *self, struct iop_position *position, struct iop_error *err) {
    return run_on_position(
        self, "SELECT \"offset\", latest_us FROM positions WHERE topic = ? AND \"partition\" = ?",
        position, err);
}

static void release(void *instance) {
    struct database *self = instance;
    for (size_t type = 0; type < IOP_RECORD_TYPES; type++)
        for (size_t which = 0; which < STATEMENTS; which++)
            sqlite3_finalize(self->writers[type].statement[which]);
    iop_database_close(&self->db);
    iop_buffer_free(&self->scratch);
}

const struct iop_sink iop_sink_database = {
    .plugin = { .abi = IOP_PLUGIN_ABI,
                .name = "database",
                .summary = "Stores jobs, profiles, load and totals in SQLite.",
                .options = options,
                .size = sizeof(struct database),
                .release = release },
    .open = open_database,
    .write = write_row,
    .commit = commit,
    .resume = resume,
};
