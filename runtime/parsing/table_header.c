#include "runtime/parsing/table_header.h"

#include "runtime/base/cells.h"
#include "runtime/base/memory.h"

#include <ctype.h>
#include <stdio.h>

/* sacct --format=ALL has about 120 columns, in 2 KiB. */
enum { LONGEST_HEADER = 32 << 10 };

static const char *const usual_delimiters[] = { "|", "\x1f", "\t", ";", ",", " ", NULL };

static const char *skip_fillers(const char *text) {
    while (*text == ' ' || *text == '_' || *text == '-' || *text == '\t' || *text == '#')
        text++;
    return text;
}

/* A width may follow, as in sacct's --format=JobName%30. */
static bool is_titled(const char *cell, const char *title) {
    for (cell = skip_fillers(cell); *title; title = skip_fillers(title + 1)) {
        if (tolower((unsigned char)*cell) != *title)
            return false;
        cell = skip_fillers(cell + 1);
    }
    return *cell == '\0' || *cell == '%';
}

static const struct iop_title *find_title(const struct iop_table_form *form, const char *cell,
                                          size_t *rank) {
    for (size_t i = 0; i < IOP_COUNT_OF(form->titles); i++)
        for (const struct iop_title *title = form->titles[i]; title && title->text;
             title++, ++*rank)
            if (is_titled(cell, title->text))
                return title;
    return NULL;
}

static bool is_own_unit(const char *title, const char *unit) {
    bool has_bytes = strstr(title, "bytes"), has_time = strstr(title, "_us");
    const char *const *own = has_bytes ? (const char *const[]){ "b", "byte", "bytes", NULL }
                             : has_time
                                 ? (const char *const[]){ "us", "usec", "usecs", "\u00b5s", NULL }
                                 : (const char *const[]){ "count", "ops", "n", "#", NULL };
    while (*own && strcasecmp(unit, *own) != 0)
        own++;
    return *own;
}

/* Such as "read_bytes (B)" or "read_bytes [KiB]". */
static const struct iop_title *find_with_unit(const struct iop_table_form *form, char *cell,
                                              size_t *rank, struct iop_table_header *header) {
    char *open = strpbrk(cell, "(["), *close = open ? strpbrk(open, ")]") : NULL;
    if (!form->takes_units || !close || *skip_fillers(close + 1))
        return NULL;
    *open = *close = '\0';
    *rank = 0;
    const struct iop_title *title = find_title(form, cell, rank);
    if (!title || title->column < form->first_number)
        return NULL;
    if (!is_own_unit(title->text, open + 1))
        snprintf(header->foreign_title, sizeof header->foreign_title, "%.24s in %.16s", title->text,
                 open + 1);
    return title;
}

static void place_titles(const struct iop_table_form *form, const char *line, const char *delimiter,
                         struct iop_table_header *header) {
    size_t ranks[IOP_LAYOUT_COLUMNS] = { 0 };
    struct iop_cells cells = { 0 };
    char *copy = iop_strdup(line);
    iop_split_cells(copy, delimiter, true, &cells);
    *header = (struct iop_table_header){ .width = cells.count };
    for (size_t place = 1; place <= cells.count; place++) {
        size_t rank = 0;
        const struct iop_title *title = find_title(form, cells.item[place - 1], &rank);
        header->titled = *skip_fillers(cells.item[place - 1]) ? place : header->titled;
        title = title ? title : find_with_unit(form, cells.item[place - 1], &rank, header);
        if (!title)
            continue;
        header->known++;
        if (title->is_free_text && header->free_texts < IOP_LAYOUT_FREE_TEXTS)
            header->free_text[header->free_texts++] = place;
        if (!header->place[title->column] || rank < ranks[title->column]) {
            header->place[title->column] = place;
            ranks[title->column] = rank;
        }
    }
    free(cells.item);
    free(copy);
}

/* Spreadsheets quote, and sacct never does. */
static void set_delimiter(struct iop_table_header *header, const char *delimiter, bool has_quotes) {
    snprintf(header->delimiter, sizeof header->delimiter, "%s", delimiter);
    header->quoting = has_quotes || (!delimiter[1] && strchr(",;\t", *delimiter));
}

static void try_delimiter(const struct iop_table_form *form, const char *line,
                          const char *delimiter, struct iop_table_header *best) {
    struct iop_table_header header;
    if (!delimiter || !*delimiter || !strstr(line, delimiter))
        return;
    place_titles(form, line, delimiter, &header);
    set_delimiter(&header, delimiter, strchr(line, '"'));
    if (header.known > best->known && form->suffices(&header))
        *best = header;
}

/* sacct's --delimiter takes any text, which then follows the first title. */
static void after_first_word(const char *line, char text[IOP_DELIMITER_SIZE]) {
    size_t length = 0;
    while (isalnum((unsigned char)*line))
        line++;
    for (; line[length] && !isalnum((unsigned char)line[length]); length++)
        if (length == IOP_DELIMITER_SIZE - 1)
            break;
    memcpy(text, line, length);
    text[length] = '\0';
}

bool iop_table_header_parse(const struct iop_table_form *form, const char *line,
                            const char *delimiter, struct iop_table_header *header) {
    struct iop_table_header best = { 0 };
    char unusual[IOP_DELIMITER_SIZE];
    if (strnlen(line, LONGEST_HEADER) == LONGEST_HEADER)
        return false;
    line = *line == '#' ? line + strspn(line, "# ") : line;
    after_first_word(line, unusual);
    try_delimiter(form, line, delimiter, &best);
    for (const char *const *usual = usual_delimiters; *usual; usual++)
        try_delimiter(form, line, *usual, &best);
    try_delimiter(form, line, unusual, &best);
    if (best.known > 0)
        *header = best;
    return best.known > 0;
}

bool iop_table_header_from_list(const struct iop_table_form *form, const char *columns,
                                const char *row, const char *delimiter,
                                struct iop_table_header *header) {
    const char *const given[] = { delimiter, NULL };
    struct iop_table_header tried;
    place_titles(form, columns, ",", &tried);
    for (const char *const *next = delimiter ? given : usual_delimiters; *next; next++) {
        struct iop_cell_count count = { 0 };
        set_delimiter(&tried, *next, *row == '"');
        iop_count_cells(row, *next, tried.quoting, &count);
        /* A row that lacks a few cells is taken too, so that its fault gets named. */
        if (count.delimiters > 0 && 2 * (count.delimiters + 1) > tried.width &&
            form->suffices(&tried)) {
            *header = tried;
            return true;
        }
    }
    return false;
}

bool iop_table_header_is_free_text(const struct iop_table_header *header, size_t place) {
    for (size_t i = 0; i < header->free_texts; i++)
        if (header->free_text[i] == place)
            return true;
    return false;
}
