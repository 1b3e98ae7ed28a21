#include "runtime/output/row_writer.h"

#include "runtime/output/text_table.h"
#include "schemas/formats/json.h"
#include "schemas/formats/text.h"

#include <ctype.h>
#include <stdio.h>

struct output_column {
    const char *title;
    bool is_set;
    struct iop_buffer value; /* of the next row, as the format spells it */
};

struct iop_row_writer {
    enum iop_format format;
    IOP_VECTOR(struct output_column) columns;
    size_t most_columns;
    bool has_header;
    struct iop_text_table grid;
    struct iop_buffer *out, for_stdout;
};

struct iop_row_writer *iop_row_writer_create(enum iop_format format, const char *const *titles,
                                             struct iop_buffer *out) {
    struct iop_row_writer *rows = iop_alloc(sizeof *rows);
    rows->format = format;
    rows->most_columns = SIZE_MAX;
    rows->out = out ? out : &rows->for_stdout;
    if (titles)
        iop_text_table_start(&rows->grid, titles);
    for (; titles && *titles; titles++)
        IOP_PUSH(rows->columns)->title = *titles;
    return rows;
}

static void print(struct iop_row_writer *rows) {
    if (rows->for_stdout.size > 0)
        fwrite(rows->for_stdout.data, 1, rows->for_stdout.size, stdout);
    rows->for_stdout.size = 0;
}

void iop_row_writer_destroy(struct iop_row_writer *rows) {
    if (!rows)
        return;
    iop_text_table_flush(&rows->grid, rows->out);
    print(rows);
    IOP_EACH (column, rows->columns)
        iop_buffer_free(&column->value);
    free(rows->columns.item);
    iop_text_table_free(&rows->grid);
    iop_buffer_free(&rows->for_stdout);
    free(rows);
}

size_t iop_row_writer_column(struct iop_row_writer *rows, const char *title) {
    for (size_t i = 0; i < rows->columns.count; i++)
        if (strcmp(rows->columns.item[i].title, title) == 0)
            return i;
    IOP_PUSH(rows->columns)->title = title;
    return rows->columns.count - 1;
}

size_t iop_row_writer_resume(struct iop_row_writer *rows, char *names) {
    while (names)
        IOP_PUSH(rows->columns)->title = strsep(&names, ",");
    rows->has_header = true;
    rows->most_columns = rows->columns.count;
    return rows->most_columns;
}

static void write_name(struct iop_buffer *out, const char *title) {
    for (title += *title == '>'; *title; title++)
        iop_buffer_putc(out, (char)(*title == ' ' ? '_' : tolower((unsigned char)*title)));
}

void iop_row_writer_header(struct iop_row_writer *rows) {
    if (rows->format != IOP_FORMAT_CSV || rows->has_header)
        return;
    rows->has_header = true;
    iop_buffer_puts(rows->out, "type");
    IOP_EACH (column, rows->columns) {
        iop_buffer_putc(rows->out, ',');
        write_name(rows->out, column->title);
    }
    iop_buffer_putc(rows->out, '\n');
}

void iop_row_writer_set(struct iop_row_writer *rows, size_t column, struct iop_value value) {
    struct iop_buffer *text = &rows->columns.item[column].value;
    rows->columns.item[column].is_set = value.kind != IOP_NULL || rows->format == IOP_FORMAT_JSON;
    text->size = 0;
    if (rows->format == IOP_FORMAT_CSV)
        iop_write_csv(text, value);
    else if (value.kind != IOP_TEXT)
        iop_write_literal(text, value);
    else if (rows->format == IOP_FORMAT_JSON)
        iop_json_string(text, value.text);
    else
        iop_buffer_puts(text, value.text);
}

static void write_json(const struct iop_row_writer *rows, const char *type) {
    iop_buffer_printf(rows->out, "{\"type\":\"%s\"", type);
    IOP_EACH (column, rows->columns) {
        if (!column->is_set)
            continue;
        iop_buffer_puts(rows->out, ",\"");
        write_name(rows->out, column->title);
        iop_buffer_puts(rows->out, "\":");
        iop_buffer_add(rows->out, column->value.data, column->value.size);
    }
    iop_buffer_puts(rows->out, "}\n");
}

static void write_csv(struct iop_row_writer *rows, const char *type) {
    iop_row_writer_header(rows);
    iop_buffer_puts(rows->out, type);
    for (size_t i = 0; i < IOP_MIN(rows->columns.count, rows->most_columns); i++) {
        const struct output_column *column = &rows->columns.item[i];
        iop_buffer_putc(rows->out, ',');
        if (column->is_set)
            iop_buffer_add(rows->out, column->value.data, column->value.size);
    }
    iop_buffer_putc(rows->out, '\n');
}

void iop_row_writer_end_row(struct iop_row_writer *rows, const char *type) {
    if (rows->format == IOP_FORMAT_JSON)
        write_json(rows, type);
    else if (rows->format == IOP_FORMAT_CSV)
        write_csv(rows, type);
    IOP_EACH (column, rows->columns) {
        if (rows->format == IOP_FORMAT_TABLE)
            iop_text_cell(&rows->grid, column->is_set ? iop_buffer_text(&column->value) : NULL);
        column->is_set = false;
    }
    print(rows);
}

void iop_row_writer_add(struct iop_row_writer *rows, const char *type,
                        const struct iop_value *values) {
    for (size_t i = 0; i < rows->columns.count; i++)
        iop_row_writer_set(rows, i, values[i]);
    iop_row_writer_end_row(rows, type);
}
