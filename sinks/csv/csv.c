/* The CSV sink writes records as one table with one header. The table has the columns of every type
 * that may come, so that any CSV reader can open it, and a row leaves those of other types empty. A
 * file that is appended to keeps the columns that it has. */
#include "runtime/base/scan.h"
#include "runtime/output/printer.h"
#include "runtime/output/row_writer.h"
#include "schemas/fields/columns.h"

#include <errno.h>
#include <stdio.h>

struct csv {
    struct iop_printer printer;
    struct iop_row_writer *rows;
    struct iop_columns columns[IOP_RECORD_TYPES];
    IOP_VECTOR(size_t) places[IOP_RECORD_TYPES]; /* of those columns in the table */
    struct iop_buffer scratch;
    char *old_header;   /* of a file that is appended to; the writer's titles point into it */
    size_t old_columns; /* in that header */
};

/* Another release, or another choice of records, may have begun the file. */
static int take_old_header(struct csv *self, struct iop_error *err) {
    const char *path = self->printer.path;
    FILE *file = fopen(path, "re");
    if (!file)
        return iop_fail(err, "%s: cannot read its header: %s", path, strerror(errno));
    bool has_line = getline(&self->old_header, &(size_t){ 0 }, file) > 0;
    fclose(file);
    if (!has_line || !iop_starts_with(self->old_header, "type,"))
        return iop_fail(
            err, "%s: it does not begin with a header of iopulse's, so nothing is added to it",
            path);
    char *rest = self->old_header + strlen("type,");
    rest[strcspn(rest, "\r\n")] = '\0';
    self->old_columns = iop_row_writer_resume(self->rows, rest);
    return 0;
}

static void add_columns(struct csv *self, const struct iop_sink_host *host) {
    size_t count = self->old_columns;
    const char *first_new = NULL;
    IOP_EACH_BIT (type, host->types) {
        struct iop_columns *columns = &self->columns[type];
        iop_columns_of((enum iop_record_type)type, host->detail, columns);
        for (size_t i = 0; i < columns->count; i++) {
            size_t place = iop_row_writer_column(self->rows, columns->column[i].name);
            *IOP_PUSH(self->places[type]) = place;
            count = IOP_MAX(count, place + 1);
            first_new = place == self->old_columns ? columns->column[i].name : first_new;
        }
    }
    if (self->old_header && first_new)
        iop_log(
            "%s lacks %zu of the columns, such as %s, so they are left out; a new file gets all",
            self->printer.path, count - self->old_columns, first_new);
}

/* The header waits for the first row or commit, so that a command that fails prints nothing. */
static int open_table(void *instance, const struct iop_sink_host *host,
                      struct iop_sink_needs *needs, struct iop_error *err) {
    struct csv *self = instance;
    self->rows = iop_row_writer_create(IOP_FORMAT_CSV, NULL, &self->printer.text);
    if (iop_printer_open(self, host, needs, err) != 0 ||
        (self->printer.committed > 0 && take_old_header(self, err) != 0))
        return -1;
    add_columns(self, host);
    return 0;
}

static int write_row(void *instance, const struct iop_record *record, struct iop_error *err) {
    struct csv *self = instance;
    const struct iop_columns *columns = &self->columns[record->type];
    if (!iop_printer_shows(&self->printer, record))
        return 0;
    for (size_t i = 0; i < columns->count; i++)
        iop_row_writer_set(self->rows, self->places[record->type].item[i],
                           iop_column_get(&columns->column[i], record->body, &self->scratch));
    iop_row_writer_end_row(self->rows, iop_record_info_of(record->type)->name);
    return iop_printer_settle(&self->printer, err);
}

static int commit(void *instance, const struct iop_position *positions, size_t count,
                  struct iop_error *err) {
    struct csv *self = instance;
    iop_row_writer_header(self->rows);
    return iop_printer_commit(self, positions, count, err);
}

static void release(void *instance) {
    struct csv *self = instance;
    iop_row_writer_destroy(self->rows);
    iop_printer_release(self);
    for (size_t type = 0; type < IOP_RECORD_TYPES; type++)
        free(self->places[type].item);
    free(self->old_header);
    iop_buffer_free(&self->scratch);
}

const struct iop_sink iop_sink_csv = {
    .plugin = { .name = "csv",
                .summary = "Writes one CSV table, with the database's column names. An old file "
                           "keeps its columns.",
                .options = iop_printer_options,
                .size = sizeof(struct csv),
                .release = release },
    .open = open_table,
    .write = write_row,
    .commit = commit,
};
