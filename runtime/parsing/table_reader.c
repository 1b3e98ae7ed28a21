#include "runtime/parsing/table_reader.h"

#include "runtime/base/scan.h"

#include <ctype.h>
#include <stdio.h>

static const char *const date_orders[] = { "auto", "dmy", "mdy", NULL };
static const char *const decimal_marks[] = { "auto", "point", "comma", NULL };

#define SPELLING(label, kind, member)        \
    .name = (label), .type = IOP_OPT_##kind, \
    .offset = offsetof(struct iop_table_reader, spelling.member)

const struct iop_option iop_table_reader_options[] = {
    { IOP_OPTION(iop_table_reader, columns, TEXT),
      .help = "The columns of tables without a header, with commas between." },
    { IOP_OPTION(iop_table_reader, delimiter, TEXT),
      .help = "What is between the cells, if that is unusual and no header shows it." },
    { SPELLING("date_order", CHOICE, given.date_order), .choices = date_orders,
      .help = "Whether 01/02/2024 has the day or the month first." },
    { SPELLING("decimal_mark", CHOICE, given.decimal_mark), .choices = decimal_marks,
      .help = "Which sign marks decimals; the other one separates thousands." },
    { SPELLING("rounded", FLAG, rounded),
      .help = "Take counts that are not exact, such as 1.2E+11 and 17.5." },
    { IOP_OPTION(iop_table_reader, node, TEXT), .help = "The node of counters that name none." },
    { IOP_OPTION(iop_table_reader, fs, TEXT),
      .help = "The file system of counters that name none." },
    { 0 },
};

static const char *given_delimiter(const struct iop_table_reader *table_reader) {
    if (!table_reader->delimiter || !*table_reader->delimiter)
        return *table_reader->announced ? table_reader->announced : NULL;
    return strcmp(table_reader->delimiter, "\\t") == 0 ? "\t" : table_reader->delimiter;
}

/* Every row has one, and so few lines need be tried as a header. */
static bool has_a_number(const char *line) {
    for (const char *at = line; *at; at++)
        if (iop_is_digit(*at) && (at == line || !isalnum((unsigned char)at[-1])))
            return true;
    return false;
}

static bool is_header(const struct iop_table_reader *table_reader,
                      const struct iop_table_form *form, const char *line,
                      struct iop_table_header *layout) {
    return (!table_reader->layout.width || !has_a_number(line)) &&
           iop_layout_from_header(form, line, given_delimiter(table_reader), layout);
}

static size_t cells_in(const struct iop_table_reader *table_reader, const char *line) {
    struct iop_cell_count count = { 0 };
    iop_count_cells(line, table_reader->layout.delimiter, table_reader->layout.quoting, &count);
    return count.delimiters + 1;
}

/* A comment, an empty row or a rule. A row can begin with a spreadsheet's #REF! too. */
static bool is_filler(const struct iop_table_reader *table_reader, const char *line) {
    const char *text = line + strspn(line, "|;,\t\" -+=`");
    if (*text == '#')
        return !table_reader->layout.width || !isupper((unsigned char)text[1]) ||
               cells_in(table_reader, line) < table_reader->layout.titled;
    return text[strspn(text, table_reader->layout.delimiter)] == '\0';
}

static bool take_announcement(struct iop_table_reader *table_reader, const char *line) {
    line += *line == '"';
    if (strncasecmp(line, "sep=", 4) != 0)
        return false;
    table_reader->announced[0] = line[4];
    return true;
}

/* Below a header with blanks between its titles, a run of hyphens marks each column. */
static void take_rule(struct iop_table_reader *table_reader, const char *line) {
    if (strcmp(table_reader->layout.delimiter, " ") != 0 || line[strspn(line, "- ")])
        return;
    table_reader->cell_ends.count = 0;
    for (size_t i = 0; line[i]; i++)
        if (line[i] == '-' && line[i + 1] != '-')
            *IOP_PUSH(table_reader->cell_ends) = i + 1;
    if (table_reader->cell_ends.count != table_reader->layout.width)
        table_reader->cell_ends.count = 0;
}

/* Returns whether the line is no row. */
static bool take_heading(struct iop_table_reader *table_reader, const struct iop_table_form *form,
                         const char *line) {
    if (is_header(table_reader, form, line, &table_reader->layout)) {
        table_reader->has_header = true;
        table_reader->cell_ends.count = 0;
        return true;
    }
    if (take_announcement(table_reader, line))
        return true;
    if (is_filler(table_reader, line)) {
        take_rule(table_reader, line);
        return true;
    }
    return !table_reader->layout.width &&
           !(table_reader->columns && has_a_number(line) &&
             iop_layout_from_list(form, table_reader->columns, line, given_delimiter(table_reader),
                                  &table_reader->layout));
}

static int split_by_position(struct iop_table_reader *table_reader, struct iop_error *err) {
    char *row = iop_buffer_text(&table_reader->row);
    size_t start = 0;
    table_reader->cells.count = 0;
    IOP_EACH (end, table_reader->cell_ends) {
        if (start > table_reader->row.size)
            break;
        *IOP_PUSH(table_reader->cells) = row + start;
        start = *end + 1;
        if (*end >= table_reader->row.size ||
            table_reader->cells.count == table_reader->layout.width)
            break;
        if (row[*end] != ' ')
            return iop_fail(err, "the row does not line up with the header; use sacct -P");
        row[*end] = '\0';
    }
    /* An editor may have trimmed the blanks of a last cell that is empty. */
    if (table_reader->cells.count + 1 == table_reader->layout.width)
        *IOP_PUSH(table_reader->cells) = row + table_reader->row.size;
    return 0;
}

/* Spreadsheets add and drop empty cells at the end, and sacct -p adds one. */
static void split_at_delimiters(struct iop_table_reader *table_reader) {
    const struct iop_table_header *layout = &table_reader->layout;
    struct iop_cells *cells = &table_reader->cells;
    char *row = iop_buffer_text(&table_reader->row);
    iop_split_cells(row, layout->delimiter, layout->quoting, cells);
    while (layout->quoting && cells->count > layout->width && !*cells->item[cells->count - 1])
        cells->count--;
    while (cells->count >= layout->titled && cells->count < layout->width)
        *IOP_PUSH(*cells) = row + table_reader->row.size;
    if (table_reader->has_header || table_reader->lacks_last_delimiter)
        return;
    table_reader->lacks_last_delimiter =
        cells->count <= layout->width || *cells->item[cells->count - 1];
    cells->count -= !table_reader->lacks_last_delimiter;
}

/* So that a stray quote or a cut row does not swallow the rows below. */
static bool breaks_off(const struct iop_table_reader *table_reader, const char *line) {
    return table_reader->row.size > IOP_BROKEN_ROW_LIMIT ||
           cells_in(table_reader, line) >= table_reader->layout.titled;
}

static const char *last_cell(const char *line, const char *delimiter) {
    for (const char *next = line; (next = strstr(line, delimiter));)
        line = next + strlen(delimiter);
    return line;
}

/* Whether the line stops inside a cell, where free text may have had delimiters of its own. */
static bool stays_open(const struct iop_table_reader *table_reader, const char *line) {
    const struct iop_table_header *layout = &table_reader->layout;
    size_t cells = table_reader->partial.delimiters + 1;
    if (layout->quoting || layout->free_texts == 0 || cells < layout->free_text[0])
        return table_reader->partial.in_quotes;
    const char *last = last_cell(line, layout->delimiter);
    if (cells >= layout->width) /* sacct -p ends each row with a delimiter */
        return layout->titled < layout->width && *last;
    return table_reader->is_open || iop_layout_is_free_text(layout, cells) ||
           (table_reader->has_header && !iop_is_digit(*last));
}

/* An odd number of quotes closes those that are open. */
static bool closes_quotes(const struct iop_table_reader *table_reader, const char *line) {
    bool odd = false;
    for (; table_reader->partial.in_quotes && *line; line++)
        odd ^= *line == '"';
    return odd;
}

int iop_table_reader_read(struct iop_table_reader *table_reader, const struct iop_table_form *form,
                          const struct iop_producer_host *host, const char *line, bool *has_row,
                          struct iop_error *err) {
    int rc = 0;
    table_reader->form = form;
    table_reader->host = host;
    table_reader->spelling.is_unclear = false;
    *has_row = false;
    if (table_reader->is_open && !closes_quotes(table_reader, line) &&
        breaks_off(table_reader, line))
        rc = iop_table_reader_finish(table_reader, err);
    if (table_reader->is_open) {
        iop_buffer_putc(&table_reader->row, '\n');
    } else if (take_heading(table_reader, form, line)) {
        return rc;
    } else {
        table_reader->rows++;
        table_reader->row.size = 0;
        table_reader->partial = (struct iop_cell_count){ 0 };
    }
    iop_buffer_puts(&table_reader->row, line);
    if (table_reader->cell_ends.count) {
        *has_row = split_by_position(table_reader, err) == 0;
        return *has_row ? rc : -1;
    }
    iop_count_cells(line, table_reader->layout.delimiter, table_reader->layout.quoting,
                    &table_reader->partial);
    table_reader->is_open = stays_open(table_reader, line);
    *has_row = !table_reader->is_open;
    if (*has_row)
        split_at_delimiters(table_reader);
    if (!table_reader->spelling.seen.decimal_mark &&
        strcmp(table_reader->layout.delimiter, ",") == 0)
        table_reader->spelling.seen.decimal_mark = IOP_DECIMAL_POINT;
    return rc;
}

bool iop_table_reader_recognise(const struct iop_table_reader *settings,
                                const struct iop_table_form *form, const char *line,
                                bool (*fits)(struct iop_table_reader *table_reader)) {
    struct iop_table_reader table_reader = *settings;
    bool has_row = false;
    iop_table_reader_read(&table_reader, form, NULL, line, &has_row, &(struct iop_error){ "" });
    bool known = table_reader.has_header || (has_row && fits(&table_reader));
    iop_table_reader_free(&table_reader);
    return known;
}

bool iop_table_reader_continues(const struct iop_table_reader *table_reader,
                                const struct iop_table_form *form, const char *line) {
    const struct iop_table_header *layout = &table_reader->layout;
    if (layout->quoting || table_reader->is_open || table_reader->cell_ends.count ||
        table_reader->cells.count == 0 || !iop_layout_is_free_text(layout, layout->width))
        return false;
    size_t cells = cells_in(table_reader, line);
    return cells < layout->width && !(cells > 1 && iop_is_digit(*line)) &&
           !is_filler(table_reader, line) &&
           !is_header(table_reader, form, line, &(struct iop_table_header){ 0 });
}

int iop_table_reader_check_width(const struct iop_table_reader *table_reader,
                                 struct iop_error *err) {
    size_t count = table_reader->cells.count, width = table_reader->layout.width;
    const char *source = table_reader->has_header ? "the header" : "--columns";
    if (count == width)
        return 0;
    if (count < width && table_reader->has_header)
        return iop_fail(err, "the row has %zu of the header's %zu columns", count, width);
    return iop_fail(err, "the row has %zu cells, and %s names %zu%s", count, source, width,
                    count > width ? "; a cell may hold a delimiter without quotes" : "");
}

int iop_table_reader_finish(struct iop_table_reader *table_reader, struct iop_error *err) {
    if (table_reader->form && !table_reader->layout.width)
        return iop_fail(err, "no line is a header with the columns that are needed; name them with "
                             "--columns A,B,...");
    if (!table_reader->is_open)
        return 0;
    table_reader->is_open = false;
    const char *row = iop_buffer_text(&table_reader->row);
    return iop_fail(
        err, "the row that begins \"%.*s\" %s", (int)IOP_MIN(strcspn(row, "\n"), 40), row,
        table_reader->partial.in_quotes ? "has a quote that is not closed" : "is cut short");
}

void iop_table_reader_free(struct iop_table_reader *table_reader) {
    free(table_reader->cell_ends.item);
    free(table_reader->cells.item);
    iop_buffer_free(&table_reader->row);
}

char *iop_table_reader_cell(const struct iop_table_reader *table_reader, unsigned column) {
    size_t place = table_reader->layout.place[column];
    if (!place || place > table_reader->cells.count)
        return NULL;
    char *text = iop_trim(table_reader->cells.item[place - 1]);
    return *text ? text : NULL;
}

struct look {
    struct iop_table_reader below;
    bool (*visit)(void *context, struct iop_table_reader *below);
    void *context;
};

static bool look_at(void *context, struct iop_line *line) {
    struct look *look = context;
    struct iop_table_reader *below = &look->below;
    bool has_row = false;
    iop_table_reader_read(below, below->form, NULL, line->text, &has_row,
                          &(struct iop_error){ "" });
    return !has_row || below->cells.count != below->layout.width ||
           look->visit(look->context, below);
}

void iop_table_reader_look_ahead(const struct iop_table_reader *table_reader,
                                 bool (*visit)(void *context, struct iop_table_reader *below),
                                 void *context) {
    if (!table_reader->host || !table_reader->host->look_ahead)
        return;
    struct look look = { *table_reader, visit, context };
    look.below.row = (struct iop_buffer){ 0 };
    look.below.cells = (struct iop_cells){ 0 };
    memset(&look.below.cell_ends, 0, sizeof look.below.cell_ends);
    IOP_EACH (end, table_reader->cell_ends)
        *IOP_PUSH(look.below.cell_ends) = *end;
    table_reader->host->look_ahead(table_reader->host->file, look_at, &look);
    iop_table_reader_free(&look.below);
}

/* These two return whether the question is still open. */

static bool learn_decimal_mark(void *context, struct iop_table_reader *row) {
    struct iop_cell_format *spelling = context;
    for (unsigned column = row->form->first_number; column < IOP_LAYOUT_COLUMNS; column++) {
        const char *text = iop_table_reader_cell(row, column);
        if (text && !spelling->seen.decimal_mark)
            iop_read_real(spelling, text, &(double){ 0 });
    }
    return !spelling->seen.decimal_mark;
}

static bool learn_date_order(void *context, struct iop_table_reader *row) {
    struct iop_cell_format *spelling = context, tried = { 0 };
    for (unsigned column = 0; column < IOP_LAYOUT_COLUMNS && !tried.seen.date_order; column++) {
        const char *text = iop_table_reader_cell(row, column);
        if (text && strpbrk(text, "/-") &&
            !iop_layout_is_free_text(&row->layout, row->layout.place[column]))
            iop_read_moment(&tried, text, &(struct iop_moment){ 0 }, &(struct iop_error){ "" });
    }
    spelling->seen.date_order = tried.seen.date_order;
    return !tried.seen.date_order;
}

/* One look goes to the end if need be, so a second would find nothing more. */
static void seek_answer(struct iop_table_reader *table_reader, bool *was_sought,
                        bool (*learn)(void *context, struct iop_table_reader *row)) {
    if (!*was_sought && learn(&table_reader->spelling, table_reader))
        iop_table_reader_look_ahead(table_reader, learn, &table_reader->spelling);
    *was_sought = true;
}

void iop_table_reader_settle_mark(struct iop_table_reader *table_reader, const char *number) {
    if (iop_mark_is_in_doubt(&table_reader->spelling, number))
        seek_answer(table_reader, &table_reader->sought_decimal_mark, learn_decimal_mark);
}

int iop_table_reader_moment(struct iop_table_reader *table_reader, unsigned date_column,
                            unsigned column, struct iop_moment *moment, struct iop_error *err) {
    const char *date = iop_table_reader_cell(table_reader, date_column),
               *time = iop_table_reader_cell(table_reader, column);
    const char *text = table_reader->layout.place[column] ? time : date;
    char both[128];
    *moment = (struct iop_moment){ IOP_NO_TIME, IOP_NO_TIME };
    if (!text || iop_spells_nothing(text))
        return 0;
    if (date && time && strcspn(time, ":") <= 2 && strchr(time, ':')) {
        snprintf(both, sizeof both, "%.60s %.60s", date, time);
        text = both;
    }
    if (iop_date_order_is_in_doubt(&table_reader->spelling, text))
        seek_answer(table_reader, &table_reader->sought_date_order, learn_date_order);
    return iop_read_moment(&table_reader->spelling, text, moment, err);
}
