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

static const char *given_delimiter(const struct iop_table_reader *reader) {
    if (!reader->delimiter || !*reader->delimiter)
        return *reader->announced ? reader->announced : NULL;
    return strcmp(reader->delimiter, "\\t") == 0 ? "\t" : reader->delimiter;
}

/* Every row has one, and so few lines need be tried as a header. */
static bool has_a_number(const char *line) {
    for (const char *at = line; *at; at++)
        if (iop_is_digit(*at) && (at == line || !isalnum((unsigned char)at[-1])))
            return true;
    return false;
}

static bool is_header(const struct iop_table_reader *reader, const struct iop_table_form *form,
                      const char *line, struct iop_table_header *header) {
    return (!reader->header.width || !has_a_number(line)) &&
           iop_table_header_parse(form, line, given_delimiter(reader), header);
}

static size_t cells_in(const struct iop_table_reader *reader, const char *line) {
    struct iop_cell_count count = { 0 };
    iop_count_cells(line, reader->header.delimiter, reader->header.quoting, &count);
    return count.delimiters + 1;
}

/* A comment, an empty row or a rule. A row can begin with a spreadsheet's #REF! too. */
static bool is_filler(const struct iop_table_reader *reader, const char *line) {
    const char *text = line + strspn(line, "|;,\t\" -+=`");
    if (*text == '#')
        return !reader->header.width || !isupper((unsigned char)text[1]) ||
               cells_in(reader, line) < reader->header.titled;
    return text[strspn(text, reader->header.delimiter)] == '\0';
}

static bool take_announcement(struct iop_table_reader *reader, const char *line) {
    line += *line == '"';
    if (strncasecmp(line, "sep=", 4) != 0)
        return false;
    reader->announced[0] = line[4];
    return true;
}

/* Below a header with blanks between its titles, a run of hyphens marks each column. */
static void take_rule(struct iop_table_reader *reader, const char *line) {
    if (strcmp(reader->header.delimiter, " ") != 0 || line[strspn(line, "- ")])
        return;
    reader->cell_ends.count = 0;
    for (size_t i = 0; line[i]; i++)
        if (line[i] == '-' && line[i + 1] != '-')
            *IOP_PUSH(reader->cell_ends) = i + 1;
    if (reader->cell_ends.count != reader->header.width)
        reader->cell_ends.count = 0;
}

/* Returns whether the line is no row. */
static bool take_heading(struct iop_table_reader *reader, const struct iop_table_form *form,
                         const char *line) {
    if (is_header(reader, form, line, &reader->header)) {
        reader->has_header = true;
        reader->cell_ends.count = 0;
        return true;
    }
    if (take_announcement(reader, line))
        return true;
    if (is_filler(reader, line)) {
        take_rule(reader, line);
        return true;
    }
    return !reader->header.width &&
           !(reader->columns && has_a_number(line) &&
             iop_table_header_from_list(form, reader->columns, line, given_delimiter(reader),
                                        &reader->header));
}

static int split_by_position(struct iop_table_reader *reader, struct iop_error *err) {
    char *row = iop_buffer_text(&reader->row);
    size_t start = 0;
    reader->cells.count = 0;
    IOP_EACH (end, reader->cell_ends) {
        if (start > reader->row.size)
            break;
        *IOP_PUSH(reader->cells) = row + start;
        start = *end + 1;
        if (*end >= reader->row.size || reader->cells.count == reader->header.width)
            break;
        if (row[*end] != ' ')
            return iop_fail(err, "the row does not line up with the header; use sacct -P");
        row[*end] = '\0';
    }
    /* An editor may have trimmed the blanks of a last cell that is empty. */
    if (reader->cells.count + 1 == reader->header.width)
        *IOP_PUSH(reader->cells) = row + reader->row.size;
    return 0;
}

/* Spreadsheets add and drop empty cells at the end, and sacct -p adds one. */
static void split_at_delimiters(struct iop_table_reader *reader) {
    const struct iop_table_header *header = &reader->header;
    struct iop_cells *cells = &reader->cells;
    char *row = iop_buffer_text(&reader->row);
    iop_split_cells(row, header->delimiter, header->quoting, cells);
    while (header->quoting && cells->count > header->width && !*cells->item[cells->count - 1])
        cells->count--;
    while (cells->count >= header->titled && cells->count < header->width)
        *IOP_PUSH(*cells) = row + reader->row.size;
    if (reader->has_header || reader->lacks_last_delimiter)
        return;
    reader->lacks_last_delimiter = cells->count <= header->width || *cells->item[cells->count - 1];
    cells->count -= !reader->lacks_last_delimiter;
}

/* So that a stray quote or a cut row does not swallow the rows below. */
static bool breaks_off(const struct iop_table_reader *reader, const char *line) {
    return reader->row.size > IOP_BROKEN_ROW_LIMIT ||
           cells_in(reader, line) >= reader->header.titled;
}

static const char *last_cell(const char *line, const char *delimiter) {
    for (const char *next = line; (next = strstr(line, delimiter));)
        line = next + strlen(delimiter);
    return line;
}

/* Whether the line stops inside a cell, where free text may have had delimiters of its own. */
static bool stays_open(const struct iop_table_reader *reader, const char *line) {
    const struct iop_table_header *header = &reader->header;
    size_t cells = reader->partial.delimiters + 1;
    if (header->quoting || header->free_texts == 0 || cells < header->free_text[0])
        return reader->partial.in_quotes;
    const char *last = last_cell(line, header->delimiter);
    if (cells >= header->width) /* sacct -p ends each row with a delimiter */
        return header->titled < header->width && *last;
    return reader->is_open || iop_table_header_is_free_text(header, cells) ||
           (reader->has_header && !iop_is_digit(*last));
}

/* An odd number of quotes closes those that are open. */
static bool closes_quotes(const struct iop_table_reader *reader, const char *line) {
    bool odd = false;
    for (; reader->partial.in_quotes && *line; line++)
        odd ^= *line == '"';
    return odd;
}

int iop_table_reader_read(struct iop_table_reader *reader, const struct iop_table_form *form,
                          const struct iop_producer_host *host, const char *line, bool *has_row,
                          struct iop_error *err) {
    int rc = 0;
    reader->form = form;
    reader->host = host;
    reader->spelling.is_unclear = false;
    *has_row = false;
    if (reader->is_open && !closes_quotes(reader, line) && breaks_off(reader, line))
        rc = iop_table_reader_finish(reader, err);
    if (reader->is_open) {
        iop_buffer_putc(&reader->row, '\n');
    } else if (take_heading(reader, form, line)) {
        return rc;
    } else {
        reader->rows++;
        reader->row.size = 0;
        reader->partial = (struct iop_cell_count){ 0 };
    }
    iop_buffer_puts(&reader->row, line);
    if (reader->cell_ends.count) {
        *has_row = split_by_position(reader, err) == 0;
        return *has_row ? rc : -1;
    }
    iop_count_cells(line, reader->header.delimiter, reader->header.quoting, &reader->partial);
    reader->is_open = stays_open(reader, line);
    *has_row = !reader->is_open;
    if (*has_row)
        split_at_delimiters(reader);
    if (!reader->spelling.seen.decimal_mark && strcmp(reader->header.delimiter, ",") == 0)
        reader->spelling.seen.decimal_mark = IOP_DECIMAL_POINT;
    return rc;
}

bool iop_table_reader_recognise(const struct iop_table_reader *settings,
                                const struct iop_table_form *form, const char *line,
                                bool (*fits)(struct iop_table_reader *reader)) {
    struct iop_table_reader reader = *settings;
    bool has_row = false;
    iop_table_reader_read(&reader, form, NULL, line, &has_row, &(struct iop_error){ "" });
    bool known = reader.has_header || (has_row && fits(&reader));
    iop_table_reader_free(&reader);
    return known;
}

bool iop_table_reader_continues(const struct iop_table_reader *reader,
                                const struct iop_table_form *form, const char *line) {
    const struct iop_table_header *header = &reader->header;
    if (header->quoting || reader->is_open || reader->cell_ends.count || reader->cells.count == 0 ||
        !iop_table_header_is_free_text(header, header->width))
        return false;
    size_t cells = cells_in(reader, line);
    return cells < header->width && !(cells > 1 && iop_is_digit(*line)) &&
           !is_filler(reader, line) &&
           !is_header(reader, form, line, &(struct iop_table_header){ 0 });
}

int iop_table_reader_check_width(const struct iop_table_reader *reader, struct iop_error *err) {
    size_t count = reader->cells.count, width = reader->header.width;
    const char *source = reader->has_header ? "the header" : "--columns";
    if (count == width)
        return 0;
    if (count < width && reader->has_header)
        return iop_fail(err, "the row has %zu of the header's %zu columns", count, width);
    return iop_fail(err, "the row has %zu cells, and %s names %zu%s", count, source, width,
                    count > width ? "; a cell may hold a delimiter without quotes" : "");
}

int iop_table_reader_finish(struct iop_table_reader *reader, struct iop_error *err) {
    if (reader->form && !reader->header.width)
        return iop_fail(err, "no line is a header with the columns that are needed; name them with "
                             "--columns A,B,...");
    if (!reader->is_open)
        return 0;
    reader->is_open = false;
    const char *row = iop_buffer_text(&reader->row);
    return iop_fail(err, "the row that begins \"%.*s\" %s", (int)IOP_MIN(strcspn(row, "\n"), 40),
                    row,
                    reader->partial.in_quotes ? "has a quote that is not closed" : "is cut short");
}

void iop_table_reader_free(struct iop_table_reader *reader) {
    free(reader->cell_ends.item);
    free(reader->cells.item);
    iop_buffer_free(&reader->row);
}

char *iop_table_reader_cell(const struct iop_table_reader *reader, unsigned column) {
    size_t place = reader->header.place[column];
    if (!place || place > reader->cells.count)
        return NULL;
    char *text = iop_trim(reader->cells.item[place - 1]);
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
    return !has_row || below->cells.count != below->header.width ||
           look->visit(look->context, below);
}

void iop_table_reader_look_ahead(const struct iop_table_reader *reader,
                                 bool (*visit)(void *context, struct iop_table_reader *below),
                                 void *context) {
    if (!reader->host || !reader->host->look_ahead)
        return;
    struct look look = { *reader, visit, context };
    look.below.row = (struct iop_buffer){ 0 };
    look.below.cells = (struct iop_cells){ 0 };
    memset(&look.below.cell_ends, 0, sizeof look.below.cell_ends);
    IOP_EACH (end, reader->cell_ends)
        *IOP_PUSH(look.below.cell_ends) = *end;
    reader->host->look_ahead(reader->host->file, look_at, &look);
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
            !iop_table_header_is_free_text(&row->header, row->header.place[column]))
            iop_read_moment(&tried, text, &(struct iop_moment){ 0 }, &(struct iop_error){ "" });
    }
    spelling->seen.date_order = tried.seen.date_order;
    return !tried.seen.date_order;
}

/* One look goes to the end if need be, so a second would find nothing more. */
static void seek_answer(struct iop_table_reader *reader, bool *was_sought,
                        bool (*learn)(void *context, struct iop_table_reader *row)) {
    if (!*was_sought && learn(&reader->spelling, reader))
        iop_table_reader_look_ahead(reader, learn, &reader->spelling);
    *was_sought = true;
}

void iop_table_reader_settle_mark(struct iop_table_reader *reader, const char *number) {
    if (iop_mark_is_in_doubt(&reader->spelling, number))
        seek_answer(reader, &reader->sought_decimal_mark, learn_decimal_mark);
}

int iop_table_reader_moment(struct iop_table_reader *reader, unsigned date_column, unsigned column,
                            struct iop_moment *moment, struct iop_error *err) {
    const char *date = iop_table_reader_cell(reader, date_column),
               *time = iop_table_reader_cell(reader, column);
    const char *text = reader->header.place[column] ? time : date;
    char both[128];
    *moment = (struct iop_moment){ IOP_NO_TIME, IOP_NO_TIME };
    if (!text || iop_spells_nothing(text))
        return 0;
    if (date && time && strcspn(time, ":") <= 2 && strchr(time, ':')) {
        snprintf(both, sizeof both, "%.60s %.60s", date, time);
        text = both;
    }
    if (iop_date_order_is_in_doubt(&reader->spelling, text))
        seek_answer(reader, &reader->sought_date_order, learn_date_order);
    return iop_read_moment(&reader->spelling, text, moment, err);
}
