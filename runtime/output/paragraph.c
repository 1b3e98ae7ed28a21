#include "runtime/output/paragraph.h"

#include "schemas/formats/text.h"

enum { LINE_WIDTH = 100 };

void iop_write_paragraph(struct iop_buffer *out, const char *text) {
    struct iop_buffer safe = { 0 };
    size_t column = 0;
    iop_write_printable(&safe, text);
    for (const char *word = iop_buffer_text(&safe); *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        bool fits = column + 1 + length <= LINE_WIDTH;
        if (column > 0)
            iop_buffer_putc(out, fits ? ' ' : '\n');
        column = (column > 0 && fits ? column + 1 : 0) + length;
        iop_buffer_add(out, word, length);
        word += length;
    }
    iop_buffer_putc(out, '\n');
    iop_buffer_free(&safe);
}
