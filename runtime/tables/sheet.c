#include "runtime/tables/sheet.h"

#include "runtime/util/scan.h"

#include <ctype.h>
#include <stdio.h>

static const char *const date_orders[] = { "auto", "dmy", "mdy", NULL };
static const char *const decimal_marks[] = { "auto", "point", "comma", NULL };

#define SPELLING(label, kind, member) \
    .name = (label), .type = IOP_OPT_##kind, .offset = offsetof(struct iop_sheet, spelling.member)

const struct iop_option iop_sheet_options[] = {
    { IOP_OPTION(iop_sheet, columns, TEXT),
      .help = "The columns of tables without a header, with commas between." },
    { IOP_OPTION(iop_sheet, delimiter, TEXT),
      .help = "What is between the cells, if that is unusual and no header shows it." },
    { SPELLING("date_order", CHOICE, given.date_order), .choices = date_orders,
      .help = "Whether 01/02/2024 has the day or the month first." },
    { SPELLING("decimal_mark", CHOICE, given.decimal_mark), .choices = decimal_marks,
      .help = "Which sign marks decimals; the other one separates thousands." },
    { SPELLING("rounded", FLAG, rounded),
      .help = "Take counts that are not exact, such as 1.2E+11 and 17.5." },
    { IOP_OPTION(iop_sheet, node, TEXT), .help = "The node of counters that name none." },
    { IOP_OPTION(iop_sheet, fs, TEXT), .help = "The file system of counters that name none." },
    { 0 },
};

static const char *given_delimiter(const struct iop_sheet *sheet) {
    if (!sheet->delimiter || !*sheet->delimiter)
        return *sheet->announced ? sheet->announced : NULL;
    return strcmp(sheet->delimiter, "\\t") == 0 ? "\t" : sheet->delimiter;
}

/* Every row has one, and so few lines need be tried as a header. */
static bool has_a_number(const char *line) {
    for (const char *at = line; *at; at++)
        if (iop_is_digit(*at) && (at == line || !isalnum((unsigned char)at[-1])))
            return true;
    return false;
}

static bool is_header(const struct iop_sheet *sheet, const struct iop_table_form *form,
                      const char *line, struct iop_layout *layout) {
    return (!sheet->layout.width || !has_a_number(line)) &&
           iop_layout_from_header(form, line, given_delimiter(sheet), layout);
}

static size_t cells_in(const struct iop_sheet *sheet, const char *line) {
    struct iop_cell_count count = { 0 };
    iop_count_cells(line, sheet->layout.delimiter, sheet->layout.quoting, &count);
    return count.delimiters + 1;
}

/* A comment, an empty row or a rule. A row can begin with a spreadsheet's #REF! too. */
static bool is_filler(const struct iop_sheet *sheet, const char *line) {
    const char *text = line + strspn(line, "|;,\t\" -+=`");
    if (*text == '#')
        return !sheet->layout.width || !isupper((unsigned char)text[1]) ||
               cells_in(sheet, line) < sheet->layout.titled;
    return text[strspn(text, sheet->layout.delimiter)] == '\0';
}

static bool take_announcement(struct iop_sheet *sheet, const char *line) {
    line += *line == '"';
    if (strncasecmp(line, "sep=", 4) != 0)
        return false;
    sheet->announced[0] = line[4];
    return true;
}

/* Below a header with blanks between its titles, a run of hyphens marks each column. */
static void take_rule(struct iop_sheet *sheet, const char *line) {
    if (strcmp(sheet->layout.delimiter, " ") != 0 || line[strspn(line, "- ")])
        return;
    sheet->cell_ends.count = 0;
    for (size_t i = 0; line[i]; i++)
        if (line[i] == '-' && line[i + 1] != '-')
            *IOP_PUSH(sheet->cell_ends) = i + 1;
    if (sheet->cell_ends.count != sheet->layout.width)
        sheet->cell_ends.count = 0;
}

/* Returns whether the line is no row. */
static bool take_heading(struct iop_sheet *sheet, const struct iop_table_form *form,
                         const char *line) {
    if (is_header(sheet, form, line, &sheet->layout)) {
        sheet->has_header = true;
        sheet->cell_ends.count = 0;
        return true;
    }
    if (take_announcement(sheet, line))
        return true;
    if (is_filler(sheet, line)) {
        take_rule(sheet, line);
        return true;
    }
    return !sheet->layout.width && !(sheet->columns && has_a_number(line) &&
                                     iop_layout_from_list(form, sheet->columns, line,
                                                          given_delimiter(sheet), &sheet->layout));
}

static int split_by_position(struct iop_sheet *sheet, struct iop_error *err) {
    char *row = iop_buffer_text(&sheet->row);
    size_t start = 0;
    sheet->cells.count = 0;
    IOP_EACH (end, sheet->cell_ends) {
        if (start > sheet->row.size)
            break;
        *IOP_PUSH(sheet->cells) = row + start;
        start = *end + 1;
        if (*end >= sheet->row.size || sheet->cells.count == sheet->layout.width)
            break;
        if (row[*end] != ' ')
            return iop_fail(err, "the row does not line up with the header; use sacct -P");
        row[*end] = '\0';
    }
    /* An editor may have trimmed the blanks of a last cell that is empty. */
    if (sheet->cells.count + 1 == sheet->layout.width)
        *IOP_PUSH(sheet->cells) = row + sheet->row.size;
    return 0;
}

/* Spreadsheets add and drop empty cells at the end, and sacct -p adds one. */
static void split_at_delimiters(struct iop_sheet *sheet) {
    const struct iop_layout *layout = &sheet->layout;
    struct iop_cells *cells = &sheet->cells;
    char *row = iop_buffer_text(&sheet->row);
    iop_split_cells(row, layout->delimiter, layout->quoting, cells);
    while (layout->quoting && cells->count > layout->width && !*cells->item[cells->count - 1])
        cells->count--;
    while (cells->count >= layout->titled && cells->count < layout->width)
        *IOP_PUSH(*cells) = row + sheet->row.size;
    if (sheet->has_header || sheet->lacks_last_delimiter)
        return;
    sheet->lacks_last_delimiter = cells->count <= layout->width || *cells->item[cells->count - 1];
    cells->count -= !sheet->lacks_last_delimiter;
}

/* So that a stray quote or a cut row does not swallow the rows below. */
static bool breaks_off(const struct iop_sheet *sheet, const char *line) {
    return sheet->row.size > IOP_BROKEN_ROW_LIMIT || cells_in(sheet, line) >= sheet->layout.titled;
}

static const char *last_cell(const char *line, const char *delimiter) {
    for (const char *next = line; (next = strstr(line, delimiter));)
        line = next + strlen(delimiter);
    return line;
}

/* Whether the line stops inside a cell, where free text may have had delimiters of its own. */
static bool stays_open(const struct iop_sheet *sheet, const char *line) {
    const struct iop_layout *layout = &sheet->layout;
    size_t cells = sheet->partial.delimiters + 1;
    if (layout->quoting || layout->free_texts == 0 || cells < layout->free_text[0])
        return sheet->partial.in_quotes;
    const char *last = last_cell(line, layout->delimiter);
    if (cells >= layout->width) /* sacct -p ends each row with a delimiter */
        return layout->titled < layout->width && *last;
    return sheet->is_open || iop_layout_is_free_text(layout, cells) ||
           (sheet->has_header && !iop_is_digit(*last));
}

/* An odd number of quotes closes those that are open. */
static bool closes_quotes(const struct iop_sheet *sheet, const char *line) {
    bool odd = false;
    for (; sheet->partial.in_quotes && *line; line++)
        odd ^= *line == '"';
    return odd;
}

int iop_sheet_read(struct iop_sheet *sheet, const struct iop_table_form *form,
                   const struct iop_producer_host *host, const char *line, bool *has_row,
                   struct iop_error *err) {
    int rc = 0;
    sheet->form = form;
    sheet->host = host;
    sheet->spelling.is_unclear = false;
    *has_row = false;
    if (sheet->is_open && !closes_quotes(sheet, line) && breaks_off(sheet, line))
        rc = iop_sheet_finish(sheet, err);
    if (sheet->is_open) {
        iop_buffer_putc(&sheet->row, '\n');
    } else if (take_heading(sheet, form, line)) {
        return rc;
    } else {
        sheet->rows++;
        sheet->row.size = 0;
        sheet->partial = (struct iop_cell_count){ 0 };
    }
    iop_buffer_puts(&sheet->row, line);
    if (sheet->cell_ends.count) {
        *has_row = split_by_position(sheet, err) == 0;
        return *has_row ? rc : -1;
    }
    iop_count_cells(line, sheet->layout.delimiter, sheet->layout.quoting, &sheet->partial);
    sheet->is_open = stays_open(sheet, line);
    *has_row = !sheet->is_open;
    if (*has_row)
        split_at_delimiters(sheet);
    if (!sheet->spelling.seen.decimal_mark && strcmp(sheet->layout.delimiter, ",") == 0)
        sheet->spelling.seen.decimal_mark = IOP_DECIMAL_POINT;
    return rc;
}

bool iop_sheet_recognise(const struct iop_sheet *settings, const struct iop_table_form *form,
                         const char *line, bool (*fits)(struct iop_sheet *sheet)) {
    struct iop_sheet sheet = *settings;
    bool has_row = false;
    iop_sheet_read(&sheet, form, NULL, line, &has_row, &(struct iop_error){ "" });
    bool known = sheet.has_header || (has_row && fits(&sheet));
    iop_sheet_free(&sheet);
    return known;
}

bool iop_sheet_continues(const struct iop_sheet *sheet, const struct iop_table_form *form,
                         const char *line) {
    const struct iop_layout *layout = &sheet->layout;
    if (layout->quoting || sheet->is_open || sheet->cell_ends.count || sheet->cells.count == 0 ||
        !iop_layout_is_free_text(layout, layout->width))
        return false;
    size_t cells = cells_in(sheet, line);
    return cells < layout->width && !(cells > 1 && iop_is_digit(*line)) &&
           !is_filler(sheet, line) && !is_header(sheet, form, line, &(struct iop_layout){ 0 });
}

int iop_sheet_check_width(const struct iop_sheet *sheet, struct iop_error *err) {
    size_t count = sheet->cells.count, width = sheet->layout.width;
    const char *source = sheet->has_header ? "the header" : "--columns";
    if (count == width)
        return 0;
    if (count < width && sheet->has_header)
        return iop_fail(err, "the row has %zu of the header's %zu columns", count, width);
    return iop_fail(err, "the row has %zu cells, and %s names %zu%s", count, source, width,
                    count > width ? "; a cell may hold a delimiter without quotes" : "");
}

int iop_sheet_finish(struct iop_sheet *sheet, struct iop_error *err) {
    if (sheet->form && !sheet->layout.width)
        return iop_fail(err, "no line is a header with the columns that are needed; name them with "
                             "--columns A,B,...");
    if (!sheet->is_open)
        return 0;
    sheet->is_open = false;
    const char *row = iop_buffer_text(&sheet->row);
    return iop_fail(err, "the row that begins \"%.*s\" %s", (int)IOP_MIN(strcspn(row, "\n"), 40),
                    row,
                    sheet->partial.in_quotes ? "has a quote that is not closed" : "is cut short");
}

void iop_sheet_free(struct iop_sheet *sheet) {
    free(sheet->cell_ends.item);
    free(sheet->cells.item);
    iop_buffer_free(&sheet->row);
}

char *iop_sheet_cell(const struct iop_sheet *sheet, unsigned column) {
    size_t place = sheet->layout.place[column];
    if (!place || place > sheet->cells.count)
        return NULL;
    char *text = iop_trim(sheet->cells.item[place - 1]);
    return *text ? text : NULL;
}

struct look {
    struct iop_sheet below;
    bool (*visit)(void *context, struct iop_sheet *below);
    void *context;
};

static bool look_at(void *context, struct iop_line *line) {
    struct look *look = context;
    struct iop_sheet *below = &look->below;
    bool has_row = false;
    iop_sheet_read(below, below->form, NULL, line->text, &has_row, &(struct iop_error){ "" });
    return !has_row || below->cells.count != below->layout.width ||
           look->visit(look->context, below);
}

void iop_sheet_look_ahead(const struct iop_sheet *sheet,
                          bool (*visit)(void *context, struct iop_sheet *below), void *context) {
    if (!sheet->host || !sheet->host->look_ahead)
        return;
    struct look look = { *sheet, visit, context };
    look.below.row = (struct iop_buffer){ 0 };
    look.below.cells = (struct iop_cells){ 0 };
    memset(&look.below.cell_ends, 0, sizeof look.below.cell_ends);
    IOP_EACH (end, sheet->cell_ends)
        *IOP_PUSH(look.below.cell_ends) = *end;
    sheet->host->look_ahead(sheet->host->file, look_at, &look);
    iop_sheet_free(&look.below);
}

/* These two return whether the question is still open. */

static bool learn_decimal_mark(void *context, struct iop_sheet *row) {
    struct iop_spelling *spelling = context;
    for (unsigned column = row->form->first_number; column < IOP_LAYOUT_COLUMNS; column++) {
        const char *text = iop_sheet_cell(row, column);
        if (text && !spelling->seen.decimal_mark)
            iop_read_real(spelling, text, &(double){ 0 });
    }
    return !spelling->seen.decimal_mark;
}

static bool learn_date_order(void *context, struct iop_sheet *row) {
    struct iop_spelling *spelling = context, tried = { 0 };
    for (unsigned column = 0; column < IOP_LAYOUT_COLUMNS && !tried.seen.date_order; column++) {
        const char *text = iop_sheet_cell(row, column);
        if (text && strpbrk(text, "/-") &&
            !iop_layout_is_free_text(&row->layout, row->layout.place[column]))
            iop_read_moment(&tried, text, &(struct iop_moment){ 0 }, &(struct iop_error){ "" });
    }
    spelling->seen.date_order = tried.seen.date_order;
    return !tried.seen.date_order;
}

/* One look goes to the end if need be, so a second would find nothing more. */
static void seek_answer(struct iop_sheet *sheet, bool *was_sought,
                        bool (*learn)(void *context, struct iop_sheet *row)) {
    if (!*was_sought && learn(&sheet->spelling, sheet))
        iop_sheet_look_ahead(sheet, learn, &sheet->spelling);
    *was_sought = true;
}

void iop_sheet_settle_mark(struct iop_sheet *sheet, const char *number) {
    if (iop_mark_is_in_doubt(&sheet->spelling, number))
        seek_answer(sheet, &sheet->sought_decimal_mark, learn_decimal_mark);
}

int iop_sheet_moment(struct iop_sheet *sheet, unsigned date_column, unsigned column,
                     struct iop_moment *moment, struct iop_error *err) {
    const char *date = iop_sheet_cell(sheet, date_column), *time = iop_sheet_cell(sheet, column);
    const char *text = sheet->layout.place[column] ? time : date;
    char both[128];
    *moment = (struct iop_moment){ IOP_NO_TIME, IOP_NO_TIME };
    if (!text || iop_spells_nothing(text))
        return 0;
    if (date && time && strcspn(time, ":") <= 2 && strchr(time, ':')) {
        snprintf(both, sizeof both, "%.60s %.60s", date, time);
        text = both;
    }
    if (iop_date_order_is_in_doubt(&sheet->spelling, text))
        seek_answer(sheet, &sheet->sought_date_order, learn_date_order);
    return iop_read_moment(&sheet->spelling, text, moment, err);
}
