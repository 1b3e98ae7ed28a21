#include "runtime/database/writer.h"

#include "runtime/database/batch_queue.h"
#include "runtime/database/engine.h"
#include "runtime/database/schema.h"
#include "schemas/fields/columns.h"
#include "schemas/formats/text.h"

#include <assert.h>

/* A row is changed in place, and not deleted and added, so that it keeps its values in columns that
 * a site has added. That holds for columns that are added while a writer runs, too. */
enum {
    DISPLACE, /* removes all rivals but the nearest, unless one is better */
    REPLACE,  /* overwrites that one. Where asking is slow, it also adds a row that has no rival. */
    FIND_RIVAL,
    INSERT,
    STATEMENTS
};

/* A row's cells are its columns, and then its stream. */
enum { MAX_CELLS = IOP_MAX_COLUMNS + 1 };

struct writer_statement {
    size_t count;
    size_t cell[MAX_CELLS]; /* of each parameter */
};

struct written_table {
    struct iop_columns columns;
    struct writer_statement statement[STATEMENTS];
};

struct iop_writer {
    const struct iop_database *db;
    struct written_table table[IOP_RECORD_TYPES];
    struct iop_buffer rows;        /* that have not been handed on yet */
    struct iop_batch_queue *queue; /* during a bulk */
};

/* The texts follow the cells, and until the row is stored a text's cell holds its offset. */
struct made_row {
    enum iop_record_type type;
    size_t size; /* with the texts, and padded for the next row */
    struct iop_value cell[];
};

static const char *cell_name(const struct iop_columns *columns, size_t cell) {
    return cell < columns->count ? columns->column[cell].name : "stream";
}

static void write_insert(const struct iop_table *table, const struct iop_columns *columns,
                         struct iop_buffer *sql) {
    iop_buffer_printf(sql, "INSERT INTO %s ", table->name);
    for (size_t i = 0; i <= columns->count; i++)
        iop_buffer_printf(sql, "%s\"%s\"", i ? ", " : "(", cell_name(columns, i));
    for (size_t i = 0; i <= columns->count; i++)
        iop_buffer_printf(sql, "%s:%s", i ? ", " : ") SELECT ", cell_name(columns, i));
}

/* Compares a row with the nearest rival, and holds only if no rival is better than the new row. */
static void write_nearest(const struct iop_engine *engine, const struct iop_table *table,
                          const char *comparison, struct iop_buffer *sql) {
    iop_buffer_printf(sql, "%s %s (SELECT %s FROM %s WHERE %s ORDER BY ", engine->row_id,
                      comparison, engine->row_id, table->name, table->rival);
    if (table->distance)
        iop_buffer_printf(sql, "%s, ", table->distance);
    iop_buffer_printf(sql,
                      "%s LIMIT 1) AND NOT EXISTS (SELECT 1 FROM %s WHERE %s"
                      " AND NOT " IOP_SQL_IS_SUPERSEDED " AND (%s))",
                      engine->row_id, table->name, table->rival, table->better);
}

static void write_replace(const struct iop_engine *engine, const struct iop_table *table,
                          const struct iop_columns *columns, struct iop_buffer *sql) {
    iop_buffer_printf(sql, "%sUPDATE %s", engine->ask ? "" : "WITH replaced AS (", table->name);
    for (size_t i = 0; i <= columns->count; i++)
        iop_buffer_printf(sql, "%s\"%s\" = :%s", i ? ", " : " SET ", cell_name(columns, i),
                          cell_name(columns, i));
    iop_buffer_puts(sql, " WHERE ");
    write_nearest(engine, table, "=", sql);
    if (engine->ask)
        return;
    iop_buffer_puts(sql, ") ");
    write_insert(table, columns, sql);
    iop_buffer_printf(sql, " WHERE NOT EXISTS (SELECT 1 FROM %s WHERE %s)", table->name,
                      table->rival);
}

static void write_statement(const struct iop_engine *engine, enum iop_record_type type,
                            size_t which, const struct iop_columns *columns,
                            struct iop_buffer *sql) {
    const struct iop_table *table = iop_table_of(type);
    if (which == DISPLACE) {
        /* A superseded row may yet be the nearest to another new one. */
        iop_buffer_printf(sql, "DELETE FROM %s WHERE %s AND NOT " IOP_SQL_IS_SUPERSEDED " AND ",
                          table->name, table->rival);
        write_nearest(engine, table, "!=", sql);
    } else if (which == REPLACE) {
        write_replace(engine, table, columns, sql);
    } else if (which == FIND_RIVAL) {
        iop_buffer_printf(sql, "SELECT 1 FROM %s WHERE %s", table->name, table->rival);
    } else {
        write_insert(table, columns, sql);
    }
}

static size_t cell_named(const struct iop_columns *columns, const char *name, size_t length) {
    size_t cell = 0;
    while (strncmp(cell_name(columns, cell), name, length) != 0 ||
           cell_name(columns, cell)[length]) {
        assert(cell < columns->count);
        cell++;
    }
    return cell;
}

/* Turns each :name into ?N, so that a statement is sent only the cells that it uses. */
static void number_parameters(const char *sql, const struct iop_columns *columns,
                              struct writer_statement *statement, struct iop_buffer *out) {
    for (const char *colon = NULL; (colon = strchr(sql, ':'));) {
        size_t length = strspn(colon + 1, "abcdefghijklmnopqrstuvwxyz0123456789_");
        size_t cell = cell_named(columns, colon + 1, length), index = 0;
        while (index < statement->count && statement->cell[index] != cell)
            index++;
        if (index == statement->count)
            statement->cell[statement->count++] = cell;
        iop_buffer_printf(out, "%.*s?%zu", (int)(colon - sql), sql, index + 1);
        sql = colon + 1 + length;
    }
    iop_buffer_puts(out, sql);
}

static int prepare(struct iop_writer *writer, enum iop_record_type type, size_t which,
                   struct iop_error *err) {
    const struct iop_columns *columns = &writer->table[type].columns;
    struct writer_statement *statement = &writer->table[type].statement[which];
    struct iop_buffer named = { 0 }, numbered = { 0 };
    struct iop_value kinds[MAX_CELLS];
    write_statement(writer->db->engine, type, which, columns, &named);
    number_parameters(iop_buffer_text(&named), columns, statement, &numbered);
    for (size_t i = 0; i < statement->count; i++)
        kinds[i].kind = statement->cell[i] < columns->count
                            ? iop_field_kind(columns->column[statement->cell[i]].field)
                            : IOP_TEXT;
    int rc = writer->db->engine->prepare(writer->db, (size_t)type * STATEMENTS + which,
                                         iop_buffer_text(&numbered),
                                         (struct iop_values){ kinds, statement->count }, err);
    iop_buffer_free(&named);
    iop_buffer_free(&numbered);
    return iop_database_outcome(writer->db, rc, err);
}

struct iop_writer *iop_writer_create(const struct iop_database *db, struct iop_error *err) {
    struct iop_writer *writer = iop_alloc(sizeof *writer);
    size_t needed = db->engine->ask ? STATEMENTS : FIND_RIVAL;
    int rc = 0;
    writer->db = db;
    IOP_EACH_BIT (type, iop_stored_types()) {
        iop_columns_of((enum iop_record_type)type, true, &writer->table[type].columns);
        for (size_t which = 0; which < needed && rc == 0; which++)
            rc = prepare(writer, (enum iop_record_type)type, which, err);
    }
    if (rc == 0)
        return writer;
    iop_writer_destroy(writer);
    return NULL;
}

void iop_writer_destroy(struct iop_writer *writer) {
    if (!writer)
        return;
    if (writer->queue)
        iop_batch_queue_finish(writer->queue, &(struct iop_error){ 0 });
    iop_buffer_free(&writer->rows);
    free(writer);
}

/* `has_row` is NULL for a statement that gives none. */
static int run(const struct iop_writer *writer, enum iop_record_type type, size_t which,
               const struct iop_value *cells, bool *has_row, struct iop_error *err) {
    const struct iop_database *db = writer->db;
    const struct writer_statement *statement = &writer->table[type].statement[which];
    size_t number = (size_t)type * STATEMENTS + which;
    struct iop_value chosen[MAX_CELLS];
    struct iop_values values = { chosen, statement->count };
    for (size_t i = 0; i < statement->count; i++)
        chosen[i] = cells[statement->cell[i]];
    return has_row ? db->engine->ask(db, number, values, has_row, err)
                   : db->engine->submit(db, number, values, err);
}

static struct iop_value append_stream(const char *stream, struct iop_buffer *texts) {
    if (stream)
        iop_write_utf8(texts, stream);
    return iop_text_value(stream);
}

static void make_row(const struct iop_columns *columns, const struct iop_record *record,
                     struct iop_buffer *rows) {
    struct iop_value cells[MAX_CELLS];
    size_t start = rows->size, count = columns->count + 1;
    size_t head = sizeof(struct made_row) + count * sizeof *cells;
    iop_buffer_use(rows, iop_buffer_room(rows, head) + head);
    for (size_t i = 0; i < count; i++) {
        size_t offset = rows->size - start;
        cells[i] = i < columns->count ? iop_column_append(&columns->column[i], record->body, rows)
                                      : append_stream(record->stream, rows);
        if (cells[i].kind == IOP_TEXT) {
            cells[i].count = offset;
            iop_buffer_putc(rows, '\0');
        }
    }
    while (rows->size % _Alignof(struct made_row) != 0)
        iop_buffer_putc(rows, '\0');
    struct made_row *row = (void *)(rows->data + start);
    row->type = record->type;
    row->size = rows->size - start;
    memcpy(row->cell, cells, count * sizeof *cells);
}

static int store_row(const struct iop_writer *writer, struct made_row *row, struct iop_error *err) {
    for (size_t i = 0; i <= writer->table[row->type].columns.count; i++)
        if (row->cell[i].kind == IOP_TEXT)
            row->cell[i].text = (const char *)row + row->cell[i].count;
    bool has_rival = true;
    int rc = writer->db->engine->ask
                 ? run(writer, row->type, FIND_RIVAL, row->cell, &has_rival, err)
                 : 0;
    if (rc == 0 && has_rival)
        rc = run(writer, row->type, DISPLACE, row->cell, NULL, err);
    return rc ? rc : run(writer, row->type, has_rival ? REPLACE : INSERT, row->cell, NULL, err);
}

static int store_rows(void *context, struct iop_buffer *rows, struct iop_error *err) {
    const struct iop_writer *writer = context;
    int rc = 0;
    for (size_t at = 0; at < rows->size && rc == 0;) {
        struct made_row *row = (void *)(rows->data + at);
        at += row->size;
        rc = store_row(writer, row, err);
    }
    rows->size = 0;
    return iop_database_outcome(writer->db, rc, err);
}

int iop_writer_store(struct iop_writer *writer, const struct iop_record *record,
                     struct iop_error *err) {
    enum { BATCH_SIZE = 256 << 10 };
    make_row(&writer->table[record->type].columns, record, &writer->rows);
    if (!writer->queue)
        return store_rows(writer, &writer->rows, err);
    return writer->rows.size < BATCH_SIZE ? 0
                                          : iop_batch_queue_add(writer->queue, &writer->rows, err);
}

void iop_writer_begin_bulk(struct iop_writer *writer) {
    writer->queue = iop_batch_queue_start(store_rows, writer);
}

int iop_writer_end_bulk(struct iop_writer *writer, struct iop_error *err) {
    int rc = writer->queue ? iop_batch_queue_finish(writer->queue, err) : 0;
    writer->queue = NULL;
    return rc ? rc : store_rows(writer, &writer->rows, err);
}

int iop_position_store(const struct iop_database *db, const struct iop_position *position,
                       struct iop_error *err) {
    return iop_database_execute(
        db,
        "INSERT INTO positions VALUES (?1, ?2, ?3, ?4) ON CONFLICT (topic, \"partition\")"
        " DO UPDATE SET \"offset\" = ?3, latest_us = ?4",
        IOP_VALUES(iop_text_value(position->topic), iop_count_value((uint64_t)position->partition),
                   iop_count_value((uint64_t)IOP_MAX(position->offset, 0)),
                   iop_count_value((uint64_t)IOP_MAX(position->latest, 0))),
        err);
}

int iop_position_read(const struct iop_database *db, struct iop_position *position,
                      struct iop_error *err) {
    struct iop_rows rows;
    iop_database_select(
        db, "SELECT \"offset\", latest_us FROM positions WHERE topic = ? AND \"partition\" = ?",
        IOP_VALUES(iop_text_value(position->topic), iop_count_value((uint64_t)position->partition)),
        &rows);
    if (iop_rows_next(&rows) && rows.cell[0].kind == IOP_COUNT && rows.cell[1].kind == IOP_COUNT) {
        position->offset = (int64_t)rows.cell[0].count;
        position->latest = (int64_t)rows.cell[1].count;
    }
    return iop_rows_close(&rows, err);
}

/* The latest promise of all partitions and writers holds, since any of them keeps the pages live.
 */
int iop_heartbeat_store(const struct iop_database *db, iop_time due, struct iop_error *err) {
    return iop_database_execute(db,
                                "INSERT INTO heartbeat (id, due) VALUES (1, ?1) ON CONFLICT (id)"
                                " DO UPDATE SET due = ?1 WHERE heartbeat.due < ?1",
                                IOP_VALUES(iop_time_value(due)), err);
}
