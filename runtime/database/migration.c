#include "runtime/database/migration.h"

#include "runtime/database/engine.h"
#include "runtime/database/schema.h"
#include "schemas/fields/columns.h"

/* The server is silent while it builds an index, however large. */
#define LONGEST_MIGRATION IOP_HOUR

enum { NEW = 0, FOREIGN = -1 };

static long present_version(void) {
    long steps = 0;
    while (iop_schema_steps[steps])
        steps++;
    return 1 + steps;
}

/* The catalog is a run of "\nOBJECT\tCOLUMN\t". */
static int read_catalog(struct iop_database *db, struct iop_error *err) {
    struct iop_rows rows;
    db->catalog.size = 0;
    iop_database_select(db, db->engine->catalog, IOP_NO_VALUES, &rows);
    while (iop_rows_next(&rows))
        iop_buffer_printf(&db->catalog, "\n%s\t%s\t", rows.cell[0].text,
                          rows.cell[1].kind == IOP_TEXT ? rows.cell[1].text : "");
    iop_buffer_text(&db->catalog);
    return iop_rows_close(&rows, err);
}

bool iop_schema_has(const struct iop_database *db, const char *object, const char *column) {
    char *entry = column ? iop_format("\n%s\t%s\t", object, column) : iop_format("\n%s\t", object);
    bool found = strstr(db->catalog.data, entry) != NULL;
    free(entry);
    return found;
}

static bool has_any_of_our_names(const struct iop_database *db) {
    bool found = iop_schema_has(db, "totals", NULL);
    IOP_EACH_BIT (type, iop_stored_types())
        found |= iop_schema_has(db, iop_table_of((enum iop_record_type)type)->name, NULL);
    for (const struct iop_schema_object *object = iop_schema_objects; object->name; object++)
        found |= iop_schema_has(db, object->name, NULL);
    return found;
}

static int read_version(const struct iop_database *db, long *version, struct iop_error *err) {
    const struct iop_engine *engine = db->engine;
    double number = NEW;
    if ((!engine->version_table || iop_schema_has(db, engine->version_table, NULL)) &&
        iop_database_number(db, engine->get_version, IOP_NO_VALUES, &number, err) != 0)
        return -1;
    *version = number >= NEW && number <= INT32_MAX ? (long)number : FOREIGN;
    if (*version == FOREIGN || (*version == NEW && has_any_of_our_names(db)))
        return iop_fail(err, "%s: not a database of iopulse", db->path);
    if (*version > present_version())
        return iop_fail(err,
                        "%s: its schema is version %ld, and this iopulse knows only up to version "
                        "%ld; use a newer one",
                        db->path, *version, present_version());
    return 0;
}

/* Returns whether the table gets new columns. */
static bool plan_table(const struct iop_database *db, enum iop_record_type type,
                       struct iop_buffer *script) {
    const char *table = iop_table_of(type)->name;
    bool is_new = !iop_schema_has(db, table, NULL);
    size_t before = script->size;
    struct iop_columns columns;
    iop_columns_of(type, true, &columns);
    if (is_new)
        iop_buffer_printf(script, "CREATE TABLE %s (\n  stream %s", table,
                          db->engine->type[IOP_TEXT]);
    for (size_t i = 0; i < columns.count; i++) {
        const char *name = columns.column[i].name;
        const char *kind = db->engine->type[iop_field_kind(columns.column[i].field)];
        if (is_new)
            iop_buffer_printf(script, ",\n  \"%s\" %s", name, kind);
        else if (!iop_schema_has(db, table, name))
            iop_buffer_printf(script, "ALTER TABLE %s ADD COLUMN \"%s\" %s;", table, name, kind);
    }
    if (is_new)
        iop_buffer_puts(script, "\n);");
    return script->size > before;
}

/* Writes what would add all that is missing. */
static void plan_additions(const struct iop_database *db, struct iop_buffer *script) {
    bool needs_view = !iop_schema_has(db, "totals", NULL);
    IOP_EACH_BIT (type, iop_stored_types())
        needs_view |= plan_table(db, (enum iop_record_type)type, script) && type == IOP_TOTALS;
    for (const struct iop_schema_object *object = iop_schema_objects; object->name; object++) {
        bool differs = db->engine == &iop_engine_sqlite && object->in_sqlite;
        const char *create = differs ? object->in_sqlite : object->create;
        if (create && !iop_schema_has(db, object->name, object->column))
            iop_buffer_printf(script, "%s;", create);
    }
    if (needs_view)
        iop_buffer_printf(script, "%s AS %s;", db->engine->replace_totals_view, iop_totals_view);
}

/* Looks again under the lock, because another process may have done the same meanwhile. */
static int migrate(struct iop_database *db, struct iop_error *err) {
    struct iop_buffer script = { 0 };
    long version = NEW;
    if (iop_database_begin(db, err) != 0 || read_catalog(db, err) != 0 ||
        read_version(db, &version, err) != 0)
        return -1;
    iop_time timeout = db->timeout;
    db->timeout = IOP_MAX(timeout, version == NEW ? 0 : LONGEST_MIGRATION);
    int rc = 0;
    for (long from = version; version != NEW && from < present_version() && rc == 0; from++)
        rc = iop_database_run(db, iop_schema_steps[from - 1], err);
    rc = rc ? rc : read_catalog(db, err);
    plan_additions(db, &script);
    iop_buffer_printf(&script, "%s%ld; COMMIT", db->engine->set_version, present_version());
    rc = rc ? rc : iop_database_run(db, iop_buffer_text(&script), err);
    iop_buffer_free(&script);
    db->timeout = timeout;
    if (rc != 0)
        return iop_fail_at(err, "cannot %s the tables", version == NEW ? "make" : "migrate");
    return read_catalog(db, err);
}

int iop_schema_check(struct iop_database *db, struct iop_error *err) {
    struct iop_buffer script = { 0 };
    long version = NEW;
    if (read_catalog(db, err) != 0 || read_version(db, &version, err) != 0)
        return -1;
    plan_additions(db, &script);
    bool lacks_something = script.size > 0;
    iop_buffer_free(&script);
    if (db->writing)
        return lacks_something || version < present_version() ? migrate(db, err) : 0;
    if (version == NEW)
        return iop_fail(err, "%s: not a database of iopulse, or nothing is stored in it yet",
                        db->path);
    if (version < present_version())
        return iop_fail(err, "%s: " IOP_MIGRATION_ADVICE, db->path);
    db->outdated = lacks_something;
    return 0;
}
