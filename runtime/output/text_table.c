#include "runtime/output/text_table.h"

#include "schemas/formats/text.h"

static size_t width_of(const char *text) {
    size_t width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

static const char *title_at(const struct iop_grid *grid, size_t column) {
    return grid->titles[column] + (*grid->titles[column] == '>');
}

void iop_grid_start(struct iop_grid *grid, const char *const *titles) {
    grid->titles = titles;
    grid->widths.count = grid->cells.size = grid->count = 0;
    for (grid->columns = 0; titles[grid->columns]; grid->columns++)
        *IOP_PUSH(grid->widths) = width_of(title_at(grid, grid->columns));
    grid->titles_due = true;
}

void iop_grid_add_short(struct iop_grid *grid, const char *text, size_t most) {
    size_t start = grid->cells.size;
    iop_write_printable(&grid->cells, text ? text : "-");
    const char *cell = iop_buffer_text(&grid->cells) + start;
    size_t width = width_of(cell);
    if (width > most) {
        for (width = 1; width < most; width++)
            cell += iop_utf8_length(cell);
        grid->cells.size = (size_t)(cell - grid->cells.data);
        iop_buffer_putc(&grid->cells, '~');
    }
    iop_buffer_putc(&grid->cells, '\0');
    size_t *widest = &grid->widths.item[grid->count++ % grid->columns];
    bool moves_nothing =
        grid->count % grid->columns == 0 && *grid->titles[grid->columns - 1] != '>';
    grid->titles_due |= width > *widest && !moves_nothing;
    *widest = IOP_MAX(*widest, width);
}

void iop_grid_add(struct iop_grid *grid, const char *text) {
    iop_grid_add_short(grid, text, SIZE_MAX);
}

static void write_cell(const struct iop_grid *grid, size_t column, const char *text,
                       struct iop_buffer *out) {
    int padding = (int)(grid->widths.item[column] - width_of(text));
    bool right = *grid->titles[column] == '>';
    iop_buffer_printf(out, "%*s%s%*s", right ? padding : 0, "", text, 2 + (right ? 0 : padding),
                      "");
    if (column + 1 < grid->columns)
        return;
    while (out->size > 0 && out->data[out->size - 1] == ' ')
        out->size--;
    iop_buffer_putc(out, '\n');
}

void iop_grid_flush(struct iop_grid *grid, struct iop_buffer *out) {
    if (grid->count == 0 || grid->columns == 0)
        return;
    for (size_t column = 0; column < grid->columns && grid->titles_due; column++)
        write_cell(grid, column, title_at(grid, column), out);
    const char *cell = grid->cells.data;
    for (size_t i = 0; i < grid->count; i++, cell += strlen(cell) + 1)
        write_cell(grid, i % grid->columns, cell, out);
    grid->cells.size = grid->count = 0;
    grid->titles_due = false;
}

void iop_grid_free(struct iop_grid *grid) {
    free(grid->widths.item);
    iop_buffer_free(&grid->cells);
}
