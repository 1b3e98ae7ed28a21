#include "tools/cli/rows.h"

#include "schemas/formats/json.h"
#include "schemas/formats/text.h"

#include <ctype.h>
#include <stdio.h>

static void write_name(struct iop_buffer *out, const char *title) {
    for (title += *title == '>'; *title; title++)
        iop_buffer_putc(out, (char)(*title == ' ' ? '_' : tolower((unsigned char)*title)));
}

static void add_json(struct iop_printout *rows, const struct iop_value *values) {
    iop_buffer_printf(&rows->text, "{\"type\":\"%s\"", rows->type);
    for (size_t i = 0; rows->titles[i]; i++) {
        iop_buffer_puts(&rows->text, ",\"");
        write_name(&rows->text, rows->titles[i]);
        iop_buffer_puts(&rows->text, "\":");
        if (values[i].kind == IOP_TEXT)
            iop_json_string(&rows->text, values[i].text);
        else
            iop_write_literal(&rows->text, values[i]);
    }
    iop_buffer_puts(&rows->text, "}\n");
}

static void add_csv(struct iop_printout *rows, const struct iop_value *values) {
    for (size_t i = 0; rows->titles[i] && rows->count == 0; i++) {
        iop_buffer_puts(&rows->text, i ? "," : "type,");
        write_name(&rows->text, rows->titles[i]);
    }
    iop_buffer_printf(&rows->text, "%s%s", rows->count ? "" : "\n", rows->type);
    for (size_t i = 0; rows->titles[i]; i++) {
        iop_buffer_putc(&rows->text, ',');
        iop_write_csv(&rows->text, values[i]);
    }
    iop_buffer_putc(&rows->text, '\n');
}

static void add_cells(struct iop_printout *rows, const struct iop_value *values) {
    if (rows->count == 0)
        iop_grid_start(&rows->grid, rows->titles);
    for (size_t i = 0; rows->titles[i]; i++) {
        struct iop_buffer cell = { 0 };
        iop_write_literal(&cell, values[i]);
        iop_grid_add(&rows->grid, values[i].kind == IOP_TEXT   ? values[i].text
                                  : values[i].kind == IOP_NULL ? NULL
                                                               : iop_buffer_text(&cell));
        iop_buffer_free(&cell);
    }
}

void iop_printout_add(struct iop_printout *rows, const struct iop_value *values) {
    if (rows->format == IOP_FORMAT_JSON)
        add_json(rows, values);
    else if (rows->format == IOP_FORMAT_CSV)
        add_csv(rows, values);
    else if (rows->format == IOP_FORMAT_TABLE)
        add_cells(rows, values);
    rows->count++;
}

void iop_printout_finish(struct iop_printout *rows) {
    iop_grid_flush(&rows->grid, &rows->text);
    fputs(iop_buffer_text(&rows->text), stdout);
    iop_grid_free(&rows->grid);
    iop_buffer_free(&rows->text);
}
