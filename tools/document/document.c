#include "tools/document/document.h"

#include "runtime/output/best_view.h"
#include "runtime/output/text_table.h"
#include "schemas/formats/text.h"

enum { LINE_WIDTH = 100, NAME_WIDTH = 36, LABEL_WIDTH = 10 };

struct iop_doc_table {
    IOP_VECTOR(const char *) titles;
    IOP_VECTOR(struct iop_doc_cell) cells;
    IOP_VECTOR(char *) texts; /* that the cells point to */
};

static void write_if_known(struct iop_buffer *out, const char *before, const char *text,
                           const char *after) {
    if (!text)
        return;
    iop_buffer_puts(out, before);
    iop_write_printable(out, text);
    iop_buffer_puts(out, after);
}

/* The first line is already indented. */
static void write_indented(struct iop_buffer *out, const char *text, size_t indent) {
    struct iop_buffer safe = { 0 };
    size_t column = 0;
    iop_write_printable(&safe, text);
    for (const char *word = iop_buffer_text(&safe); *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        bool fits = indent + column + 1 + length <= LINE_WIDTH;
        if (column > 0)
            iop_buffer_printf(out, "%c%*s", fits ? ' ' : '\n', fits ? 0 : (int)indent, "");
        column = (column > 0 && fits ? column + 1 : 0) + length;
        iop_buffer_add(out, word, length);
        word += length;
    }
    iop_buffer_putc(out, '\n');
    iop_buffer_free(&safe);
}

static void write_wrapped(struct iop_buffer *out, const char *text) {
    write_indented(out, text, 0);
}

void iop_doc_field(const struct iop_document *doc, const char *label, const char *text) {
    iop_buffer_printf(doc->text, "%-*s", LABEL_WIDTH, label);
    write_indented(doc->text, text, LABEL_WIDTH);
}

void iop_doc_section(const struct iop_document *doc, const char *title, const char *note) {
    if (doc->page && doc->is_nested) {
        iop_html(doc->page, "<section class=\"card\"><h3>%s <span class=\"note\">%s</span></h3>",
                 title, note ? note : "");
    } else if (doc->page) {
        iop_html(doc->page, "<section class=\"card\"><h2>%s</h2>", title);
        if (note)
            iop_html(doc->page, "<p class=\"note\">%s</p>", note);
    } else if (doc->is_nested) {
        write_if_known(doc->text, "\n  ", title, note ? "" : ":\n");
        write_if_known(doc->text, " (", note, "):\n");
    } else {
        iop_buffer_puts(doc->text, doc->text->size > 0 ? "\n" : "");
        write_if_known(doc->text, "== ", title, " ==\n");
        if (note)
            write_wrapped(doc->text, note);
    }
}

void iop_doc_section_end(const struct iop_document *doc) {
    if (doc->page)
        iop_html(doc->page, "</section>\n");
}

void iop_doc_group(const struct iop_document *doc, const char *style) {
    if (doc->page)
        iop_html(doc->page, "<div class=\"%s\">", style);
}

void iop_doc_group_end(const struct iop_document *doc) {
    if (doc->page)
        iop_html(doc->page, "</div>\n");
}

void iop_doc_paragraph(const struct iop_document *doc, const char *text) {
    if (doc->page) {
        iop_html(doc->page, "<p>%s</p>\n", text);
    } else if (doc->is_nested) {
        write_if_known(doc->text, "  ", text, "\n");
    } else {
        iop_buffer_puts(doc->text, doc->text->size > 0 ? "\n" : "");
        write_wrapped(doc->text, text);
    }
}

void iop_doc_finding(const struct iop_document *doc, const char *tone, const char *rule,
                     const char *text, const char *advice) {
    if (doc->take_finding) {
        doc->take_finding(doc->context, tone, rule, text, advice);
        return;
    }
    if (doc->page && tone) {
        iop_html(doc->page, "<div class=\"alert %s\"><p>", tone);
        if (rule)
            iop_html(doc->page, "<span class=\"tag\">%s</span> <b>%s</b> ", tone, rule);
        iop_html(doc->page, "%s</p>", text);
        if (advice)
            iop_html(doc->page, "<p><i>%s</i></p>", advice);
        iop_html(doc->page, "</div>\n");
        return;
    }
    if (!doc->page && rule) {
        write_if_known(doc->text, "  ", rule, "");
        write_if_known(doc->text, " (", tone, ")");
        write_if_known(doc->text, ": ", text ? text : "-", "\n");
    } else {
        iop_doc_paragraph(doc, text);
    }
    if (!doc->page)
        write_if_known(doc->text, "    ", advice, "\n");
}

struct iop_doc_table *iop_doc_table_create(const char *const *titles) {
    struct iop_doc_table *table = iop_alloc(sizeof *table);
    for (; titles && *titles; titles++)
        *IOP_PUSH(table->titles) = *titles;
    return table;
}

void iop_doc_column(struct iop_doc_table *table, const char *title) {
    IOP_EACH (known, table->titles)
        if (strcmp(*known, title) == 0)
            return;
    *IOP_PUSH(table->titles) = title;
}

void iop_doc_add(struct iop_doc_table *table, struct iop_doc_cell cell) {
    const char **texts[] = { &cell.text, &cell.change, &cell.hover, &cell.link };
    for (size_t i = 0; i < IOP_COUNT_OF(texts); i++)
        if (*texts[i])
            *texts[i] = *IOP_PUSH(table->texts) = iop_strdup(*texts[i]);
    *IOP_PUSH(table->cells) = cell;
}

void iop_doc_add_text(struct iop_doc_table *table, const char *text) {
    iop_doc_add(table, (struct iop_doc_cell){ IOP_DOC_TEXT, .text = text });
}

void iop_doc_add_job(struct iop_doc_table *table, const char *job) {
    iop_doc_add(table, (struct iop_doc_cell){ IOP_DOC_JOB, .text = job });
}

void iop_doc_add_number(struct iop_doc_table *table, enum iop_unit unit, double value,
                        bool is_estimate) {
    iop_doc_add(table, (struct iop_doc_cell){ IOP_DOC_NUMBER, .unit = unit, .value = value,
                                              .is_estimate = is_estimate });
}

void iop_doc_add_share(struct iop_doc_table *table, double share, unsigned colour) {
    iop_doc_add(table, (struct iop_doc_cell){ IOP_DOC_SHARE, .unit = IOP_UNIT_SHARE, .value = share,
                                              .colour = colour });
}

static void add_to_grid(struct iop_text_table *grid, const struct iop_doc_cell *cell) {
    struct iop_buffer text = { 0 };
    if (cell->kind >= IOP_DOC_NUMBER)
        iop_buffer_puts(
            &text,
            iop_marked_label(iop_column_label(cell->unit, cell->value), cell->is_estimate).text);
    else
        iop_buffer_puts(&text, cell->text ? cell->text : "-");
    write_if_known(&text, " (", cell->change, ")");
    iop_text_short_cell(grid, iop_buffer_text(&text), cell->is_whole ? SIZE_MAX : NAME_WIDTH);
    iop_buffer_free(&text);
}

/* An empty first column indents a nested table. */
static void write_text_table(const struct iop_document *doc, const struct iop_doc_table *table) {
    struct iop_text_table grid = { 0 };
    IOP_VECTOR(const char *) titles = { 0 };
    if (doc->is_nested)
        *IOP_PUSH(titles) = "";
    IOP_EACH (title, table->titles)
        *IOP_PUSH(titles) = *title;
    *IOP_PUSH(titles) = NULL;
    iop_text_table_start(&grid, titles.item);
    IOP_EACH (cell, table->cells) {
        if (doc->is_nested && grid.count % grid.columns == 0)
            iop_text_cell(&grid, "");
        add_to_grid(&grid, cell);
    }
    iop_text_table_flush(&grid, doc->text);
    iop_text_table_free(&grid);
    free((void *)titles.item);
}

static void write_html_text(struct iop_page *page, const struct iop_doc_cell *cell, bool is_right,
                            bool is_last) {
    const char *tag = cell->kind == IOP_DOC_HEADING ? "th" : "td";
    iop_html(page, "<%s", tag);
    if (is_right || cell->is_whole)
        iop_html(page, " class=\"%s\"",
                 is_right                    ? "n"
                 : cell->is_whole && is_last ? "prose"
                                             : "wrap");
    if (cell->hover)
        iop_html(page, " title=\"%s\"", cell->hover);
    iop_html(page, ">");
    if (cell->kind == IOP_DOC_JOB) {
        iop_html_job(page, cell->text);
    } else if (cell->link && cell->text && page->links == IOP_SERVED_LINKS) {
        iop_html(page, "<a href=\"%s", cell->link);
        iop_html_parameter(page, cell->text);
        iop_html(page, "\">%s</a>", cell->text);
    } else {
        iop_html(page, "%s", cell->text);
    }
    if (cell->change)
        iop_html(page, " <span class=\"change\">%s</span>", cell->change);
    iop_html(page, "</%s>", tag);
}

static void write_html_table(struct iop_page *page, struct iop_doc_table *table) {
    size_t columns = table->titles.count, column = 0;
    *IOP_PUSH(table->titles) = NULL;
    iop_html_table(page, table->titles.item);
    IOP_EACH (cell, table->cells) {
        if (column == 0)
            iop_html(page, "<tr>");
        if (cell->kind == IOP_DOC_NUMBER)
            iop_html_marked_cell(page, cell->unit, cell->value, cell->is_estimate);
        else if (cell->kind == IOP_DOC_SHARE)
            iop_html_share_cell(page, cell->value, cell->colour);
        else
            write_html_text(page, cell, *table->titles.item[column] == '>', column + 1 == columns);
        column = column + 1 < columns ? column + 1 : 0;
        if (column == 0)
            iop_html(page, "</tr>\n");
    }
    iop_html_table_end(page);
}

void iop_doc_write_table(const struct iop_document *doc, struct iop_doc_table *table) {
    if (table->cells.count > 0 && doc->page)
        write_html_table(doc->page, table);
    else if (table->cells.count > 0)
        write_text_table(doc, table);
    IOP_EACH (text, table->texts)
        free(*text);
    free((void *)table->texts.item);
    free((void *)table->titles.item);
    free(table->cells.item);
    free(table);
}

void iop_doc_table_section(const struct iop_document *doc, const char *title, const char *note,
                           struct iop_doc_table *table) {
    bool has_rows = table->cells.count > 0;
    if (has_rows)
        iop_doc_section(doc, title, note);
    iop_doc_write_table(doc, table);
    if (has_rows)
        iop_doc_section_end(doc);
}
