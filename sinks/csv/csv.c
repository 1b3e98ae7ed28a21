/* One table with one header. It has the columns of every type that may come, so that any CSV
 * reader can open it; a row leaves those of other types empty. */
#include "runtime/base/scan.h"
#include "runtime/output/printer.h"
#include "schemas/fields/columns.h"
#include "schemas/formats/text.h"

#include <errno.h>
#include <stdio.h>

struct heading {
    const struct iop_column *of_type[IOP_RECORD_TYPES];
    const char *name;
};

struct csv {
    struct iop_printer printer;
    struct iop_columns columns[IOP_RECORD_TYPES];
    IOP_VECTOR(struct heading) headings;
    struct iop_buffer scratch;
    char *old_header; /* of a file that is appended to; the headings point into it */
    bool header_due;
};

static struct heading *heading_named(struct csv *self, const char *name) {
    IOP_EACH (heading, self->headings)
        if (strcmp(heading->name, name) == 0)
            return heading;
    struct heading *heading = IOP_PUSH(self->headings);
    heading->name = name;
    return heading;
}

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
    while (rest)
        IOP_PUSH(self->headings)->name = strsep(&rest, ",");
    return 0;
}

static void keep_old_columns(struct csv *self, size_t count) {
    if (self->headings.count > count)
        iop_log(
            "%s lacks %zu of the columns, such as %s, so they are left out; a new file gets all",
            self->printer.path, self->headings.count - count, self->headings.item[count].name);
    self->headings.count = count;
}

static int open_table(void *instance, const struct iop_sink_host *host,
                      struct iop_sink_needs *needs, struct iop_error *err) {
    struct csv *self = instance;
    if (iop_printer_open(self, host, needs, err) != 0)
        return -1;
    self->header_due = self->printer.committed == 0;
    if (!self->header_due && take_old_header(self, err) != 0)
        return -1;
    size_t old_columns = self->headings.count;
    IOP_EACH_BIT (type, host->types) {
        struct iop_columns *columns = &self->columns[type];
        iop_columns_of((enum iop_record_type)type, host->detail, columns);
        for (size_t i = 0; i < columns->count; i++)
            heading_named(self, columns->column[i].name)->of_type[type] = &columns->column[i];
    }
    if (!self->header_due)
        keep_old_columns(self, old_columns);
    return 0;
}

/* Not at once, so that a command that fails prints nothing. */
static void write_header(struct csv *self) {
    if (!self->header_due)
        return;
    self->header_due = false;
    iop_buffer_puts(&self->printer.text, "type");
    IOP_EACH (heading, self->headings)
        iop_buffer_printf(&self->printer.text, ",%s", heading->name);
    iop_buffer_putc(&self->printer.text, '\n');
}

static int write_row(void *instance, const struct iop_record *record, struct iop_error *err) {
    struct csv *self = instance;
    struct iop_buffer *out = &self->printer.text;
    if (!iop_printer_shows(&self->printer, record))
        return 0;
    write_header(self);
    iop_buffer_puts(out, iop_record_info_of(record->type)->name);
    IOP_EACH (heading, self->headings) {
        const struct iop_column *column = heading->of_type[record->type];
        iop_buffer_putc(out, ',');
        if (column)
            iop_write_csv(out, iop_column_get(column, record->body, &self->scratch));
    }
    iop_buffer_putc(out, '\n');
    return iop_printer_settle(&self->printer, err);
}

static int commit(void *self, const struct iop_position *positions, size_t count,
                  struct iop_error *err) {
    write_header(self);
    return iop_printer_commit(self, positions, count, err);
}

static void release(void *instance) {
    struct csv *self = instance;
    iop_printer_release(self);
    free(self->headings.item);
    free(self->old_header);
    iop_buffer_free(&self->scratch);
}

const struct iop_sink iop_sink_csv = {
    .plugin = { .abi = IOP_PLUGIN_ABI,
                .name = "csv",
                .summary = "Writes one CSV table, with the database's column names. An old file "
                           "keeps its columns.",
                .options = iop_printer_options,
                .size = sizeof(struct csv),
                .release = release },
    .open = open_table,
    .write = write_row,
    .commit = commit,
};
