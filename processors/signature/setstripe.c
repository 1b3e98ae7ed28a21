#include "processors/signature/setstripe.h"

#include "schemas/formats/text.h"

#include <inttypes.h>

static void write_size(struct iop_buffer *out, const char *flag, uint64_t bytes) {
    const char *unit = "KMGT";
    for (bytes /= 1024; unit[1] && bytes % 1024 == 0; unit++)
        bytes /= 1024;
    iop_buffer_printf(out, " %s %" PRIu64 "%c", flag, bytes, *unit);
}

static void write_word(struct iop_buffer *out, const char *path) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+";
    struct iop_buffer printable = { 0 };
    iop_write_printable(&printable, path);
    bool is_printable = strcmp(iop_buffer_text(&printable), path) == 0;
    iop_buffer_free(&printable);
    iop_buffer_puts(out, *path == '-' ? "./" : "");
    if (!path[strspn(path, plain)]) {
        iop_buffer_puts(out, path);
        return;
    }
    iop_buffer_puts(out, is_printable ? "'" : "$'");
    for (; *path; path++) {
        if (!is_printable && !strchr(plain, *path))
            iop_buffer_printf(out, "\\%03o", (unsigned char)*path);
        else if (*path == '\'')
            iop_buffer_puts(out, "'\\''");
        else
            iop_buffer_putc(out, *path);
    }
    iop_buffer_putc(out, '\'');
}

void iop_write_setstripe(struct iop_buffer *out, const struct iop_layout_advice *advice) {
    const struct iop_segment_advice *segment = advice->segments.items;
    size_t count = advice->segments.count;
    iop_buffer_puts(out, "lfs setstripe");
    for (size_t i = 0; i < count; i++, segment++) {
        if (i + 1 < count)
            write_size(out, "-E", segment->high);
        else if (count > 1)
            iop_buffer_puts(out, " -E -1");
        write_size(out, "-S", segment->after.stripe_size);
        iop_buffer_printf(out, " -c %" PRIu64, segment->after.stripe_count);
    }
    iop_buffer_putc(out, ' ');
    write_word(out, *advice->file == '#' ? "FILE" : advice->file);
}
