#include "runtime/output/text_table.h"

#include "schemas/formats/text.h"

#include <locale.h>
#include <pthread.h>
#include <wchar.h>

static locale_t unicode;

static void open_locale(void) {
    unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", 0);
}

static size_t columns_of_character(const char *text, size_t length) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    wchar_t character = L'?';
    pthread_once(&once, open_locale);
    locale_t before = uselocale(unicode);
    mbrtowc(&character, text, length, &(mbstate_t){ 0 });
    int columns = wcwidth(character);
    uselocale(before);
    return columns < 0 ? 1 : (size_t)columns;
}

struct iop_text_fit iop_text_fit(const char *text, size_t most) {
    struct iop_text_fit fit = { 0, 0 };
    while (text[fit.bytes]) {
        size_t length = IOP_MAX(iop_utf8_length(text + fit.bytes), 1);
        size_t columns = length == 1 ? 1 : columns_of_character(text + fit.bytes, length);
        if (fit.columns + columns > most)
            break;
        fit = (struct iop_text_fit){ fit.bytes + length, fit.columns + columns };
    }
    return fit;
}

static size_t width_of(const char *text) {
    return iop_text_fit(text, SIZE_MAX).columns;
}

static const char *title_at(const struct iop_text_table *table, size_t column) {
    return table->titles[column] + (*table->titles[column] == '>');
}

void iop_text_table_start(struct iop_text_table *table, const char *const *titles) {
    table->titles = titles;
    table->widths.count = table->cells.size = table->count = 0;
    for (table->columns = 0; titles[table->columns]; table->columns++)
        *IOP_PUSH(table->widths) = width_of(title_at(table, table->columns));
    table->titles_due = true;
}

void iop_text_short_cell(struct iop_text_table *table, const char *text, size_t most) {
    size_t start = table->cells.size;
    iop_write_printable(&table->cells, text ? text : "-");
    const char *cell = iop_buffer_text(&table->cells) + start;
    size_t width = width_of(cell);
    if (width > most) {
        struct iop_text_fit fit = iop_text_fit(cell, most - 1);
        width = fit.columns + 1;
        table->cells.size = start + fit.bytes;
        iop_buffer_putc(&table->cells, '~');
    }
    iop_buffer_putc(&table->cells, '\0');
    size_t *widest = &table->widths.item[table->count++ % table->columns];
    bool moves_nothing =
        table->count % table->columns == 0 && *table->titles[table->columns - 1] != '>';
    table->titles_due |= width > *widest && !moves_nothing;
    *widest = IOP_MAX(*widest, width);
}

void iop_text_cell(struct iop_text_table *table, const char *text) {
    iop_text_short_cell(table, text, SIZE_MAX);
}

static void write_cell(const struct iop_text_table *table, size_t column, const char *text,
                       struct iop_buffer *out) {
    int padding = (int)(table->widths.item[column] - width_of(text));
    bool right = *table->titles[column] == '>';
    iop_buffer_printf(out, "%*s%s%*s", right ? padding : 0, "", text, 2 + (right ? 0 : padding),
                      "");
    if (column + 1 < table->columns)
        return;
    while (out->size > 0 && out->data[out->size - 1] == ' ')
        out->size--;
    iop_buffer_putc(out, '\n');
}

void iop_text_table_flush(struct iop_text_table *table, struct iop_buffer *out) {
    if (table->count == 0 || table->columns == 0)
        return;
    for (size_t column = 0; column < table->columns && table->titles_due; column++)
        write_cell(table, column, title_at(table, column), out);
    const char *cell = table->cells.data;
    for (size_t i = 0; i < table->count; i++, cell += strlen(cell) + 1)
        write_cell(table, i % table->columns, cell, out);
    table->cells.size = table->count = 0;
    table->titles_due = false;
}

void iop_text_table_free(struct iop_text_table *table) {
    free(table->widths.item);
    iop_buffer_free(&table->cells);
}
