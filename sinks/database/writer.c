#include "sinks/database/writer.h"

#include "schemas/columns.h"
#include "sinks/database/engine.h"
#include "sinks/database/schema.h"

#include <assert.h>

enum {
    DISPLACE,  /* removes all rivals, unless one is better */
    FILL_VOID, /* adds the row if none is left */
    /* SQLite takes a row of FILL_VOID through a temporary table, which most rows can do without. */
    FIND_RIVAL,
    INSERT,
    STATEMENTS
};

/* A row's cells are its columns, and then its stream. */
enum { MAX_CELLS = IOP_MAX_COLUMNS + 1 };

struct statement {
    size_t count;
    size_t cell[MAX_CELLS]; /* of each parameter */
};

struct table {
    struct iop_columns columns;
    struct statement statement[STATEMENTS];
};

struct iop_writer {
    const struct iop_database *db;
    struct table table[IOP_RECORD_TYPES];
    struct iop_buffer scratch[MAX_CELLS];
};

static const char *cell_name(const struct iop_columns *columns, size_t cell) {
    return cell < columns->count ? columns->column[cell].name : "stream";
}

static void write_statement(enum iop_record_type type, size_t which,
                            const struct iop_columns *columns, struct iop_buffer *sql) {
    const struct iop_table *table = iop_table_of(type);
    if (which == DISPLACE) {
        iop_buffer_printf(
            sql, "DELETE FROM %s WHERE %s AND NOT EXISTS (SELECT 1 FROM %s WHERE %s AND (%s))",
            table->name, table->rival, table->name, table->rival, table->better);
        return;
    }
    if (which == FIND_RIVAL) {
        iop_buffer_printf(sql, "SELECT 1 FROM %s WHERE %s", table->name, table->rival);
        return;
    }
    iop_buffer_printf(sql, "INSERT INTO %s ", table->name);
    for (size_t i = 0; i <= columns->count; i++)
        iop_buffer_printf(sql, "%s\"%s\"", i ? ", " : "(", cell_name(columns, i));
    for (size_t i = 0; i <= columns->count; i++)
        iop_buffer_printf(sql, "%s:%s", i ? ", " : ") SELECT ", cell_name(columns, i));
    if (which == FILL_VOID)
        iop_buffer_printf(sql, " WHERE NOT EXISTS (SELECT 1 FROM %s WHERE %s)", table->name,
                          table->rival);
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
                              struct statement *statement, struct iop_buffer *out) {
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
    struct statement *statement = &writer->table[type].statement[which];
    struct iop_buffer named = { 0 }, numbered = { 0 };
    struct iop_value kinds[MAX_CELLS];
    write_statement(type, which, columns, &named);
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
    for (size_t i = 0; writer && i < MAX_CELLS; i++)
        iop_buffer_free(&writer->scratch[i]);
    free(writer);
}

/* `has_row` is NULL for a statement that gives none. */
static int run(const struct iop_writer *writer, enum iop_record_type type, size_t which,
               const struct iop_value *cells, bool *has_row, struct iop_error *err) {
    const struct iop_database *db = writer->db;
    const struct statement *statement = &writer->table[type].statement[which];
    size_t number = (size_t)type * STATEMENTS + which;
    struct iop_value chosen[MAX_CELLS];
    struct iop_values values = { chosen, statement->count };
    for (size_t i = 0; i < statement->count; i++)
        chosen[i] = cells[statement->cell[i]];
    return has_row ? db->engine->ask(db, number, values, has_row, err)
                   : db->engine->submit(db, number, values, err);
}

int iop_writer_store(struct iop_writer *writer, const struct iop_record *record,
                     struct iop_error *err) {
    const struct table *table = &writer->table[record->type];
    size_t count = table->columns.count;
    struct iop_value cells[MAX_CELLS];
    for (size_t i = 0; i < count; i++)
        cells[i] = iop_column_get(&table->columns.column[i], record->body, &writer->scratch[i]);
    cells[count] = iop_storable(iop_text_value(record->stream), &writer->scratch[count]);
    bool has_rival = true;
    int rc =
        writer->db->engine->ask ? run(writer, record->type, FIND_RIVAL, cells, &has_rival, err) : 0;
    if (rc == 0 && has_rival)
        rc = run(writer, record->type, DISPLACE, cells, NULL, err);
    if (rc == 0)
        rc = run(writer, record->type, has_rival ? FILL_VOID : INSERT, cells, NULL, err);
    return iop_database_outcome(writer->db, rc, err);
}
