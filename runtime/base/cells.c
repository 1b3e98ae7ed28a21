#include "runtime/base/cells.h"

#include "runtime/base/memory.h"
#include "runtime/base/scan.h"

static bool is_blanks(const char *delimiter) {
    return delimiter[0] == ' ' && !delimiter[1];
}

/* From inside quotes, finds the one that closes them, or the text's end. */
static char *closing_quote(const char *text) {
    char *quote = strchrnul(text, '"');
    while (*quote && quote[1] == '"')
        quote = strchrnul(quote + 2, '"');
    return quote;
}

/* Finds the cell's end, and returns where the next one starts, or NULL. */
static char *next_cell(const char *text, const char *delimiter, char **end) {
    if (is_blanks(delimiter)) {
        *end = (char *)text + strcspn(text, " \t");
        char *next = iop_skip_blanks(*end);
        return *next ? next : NULL;
    }
    *end = strchrnul(text, *delimiter);
    while (**end && delimiter[1] && !iop_starts_with(*end, delimiter))
        *end = strchrnul(*end + 1, *delimiter);
    return **end ? *end + strlen(delimiter) : NULL;
}

/* What follows the cell's opening quote, or NULL if it has none. */
static char *past_opening_quote(const char *cell) {
    while (*cell == ' ')
        cell++;
    return *cell == '"' ? (char *)cell + 1 : NULL;
}

void iop_count_cells(const char *line, const char *delimiter, bool quoting,
                     struct iop_cell_count *count) {
    char *end = NULL;
    for (line = is_blanks(delimiter) ? iop_skip_blanks(line) : line; line;) {
        const char *quoted = count->in_quotes ? line : quoting ? past_opening_quote(line) : NULL;
        line = quoted ? closing_quote(quoted) : line;
        count->in_quotes = quoted && !*line;
        line = next_cell(line, delimiter, &end);
        count->delimiters += line != NULL;
    }
}

static void unquote(char *cell, const char *from, const char *close) {
    for (; from < close; from += *from == '"' ? 2 : 1)
        *cell++ = *from;
    *cell = '\0';
}

void iop_split_cells(char *line, const char *delimiter, bool quoting, struct iop_cells *cells) {
    cells->count = 0;
    for (line = is_blanks(delimiter) ? iop_skip_blanks(line) : line; line;) {
        char *cell = line, *end = NULL, *quoted = quoting ? past_opening_quote(cell) : NULL;
        char *close = quoted ? closing_quote(quoted) : NULL;
        line = next_cell(close ? close : cell, delimiter, &end);
        *end = '\0';
        if (close && *close && !*iop_skip_blanks(close + 1)) /* or else the quotes are text */
            unquote(cell, quoted, close);
        *IOP_PUSH(*cells) = cell;
    }
}

void iop_rejoin_cells(struct iop_cells *cells, size_t index, size_t extra, const char *delimiter) {
    char **cell = cells->item + index, *end = strchr(*cell, '\0');
    for (size_t i = 1; i <= extra; i++) {
        size_t length = strlen(cell[i]);
        end = mempcpy(end, delimiter, strlen(delimiter));
        end = (char *)memmove(end, cell[i], length + 1) + length;
    }
    cells->count -= extra;
    memmove(cell + 1, cell + 1 + extra, (cells->count - index - 1) * sizeof *cell);
}
