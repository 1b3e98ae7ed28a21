#include "runtime/util/cells.h"

#include "runtime/util/memory.h"
#include "runtime/util/scan.h"

char iop_guess_delimiter(const char *line) {
    const char *delimiter = "|\x1f\t;,";
    while (*delimiter && !strchr(line, *delimiter))
        delimiter++;
    return *delimiter;
}

/* Copies a quoted text from *from, which is at its opening quote, to `to`. Returns its end. */
static char *unquote(char **from, char *to) {
    char *at = *from + 1;
    for (; *at && (*at != '"' || *++at == '"'); at++)
        *to++ = *at;
    *from = at;
    return to;
}

void iop_split_cells(char *line, char delimiter, bool quoting, struct iop_cells *cells) {
    char *to = line;
    cells->count = 0;
    for (bool more = true; more; line++) {
        *IOP_PUSH(*cells) = to;
        if (quoting && line[strspn(line, " ")] == '"') {
            line += strspn(line, " ");
            to = unquote(&line, to);
        }
        while (*line && *line != delimiter)
            *to++ = *line++;
        more = *line != '\0';
        *to++ = '\0';
    }
}

void iop_rejoin_cells(struct iop_cells *cells, size_t index, size_t extra, char delimiter) {
    char **cell = cells->item + index;
    for (size_t i = 1; i <= extra; i++)
        cell[i][-1] = delimiter;
    cells->count -= extra;
    memmove(cell + 1, cell + 1 + extra, (cells->count - index - 1) * sizeof *cell);
}
