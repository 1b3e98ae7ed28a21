/* Gives the lines of a text, however it was saved: with any line ends, a byte order mark, or as
 * UTF-16. So no parser needs to know of these, nor of the zeros that a crash leaves in a log. */
#ifndef IOP_RUNTIME_SYSTEM_LINE_READER_H
#define IOP_RUNTIME_SYSTEM_LINE_READER_H

#include "runtime/base/error.h"
#include "runtime/base/memory.h"
#include "schemas/formats/buffer.h"

#include <stdint.h>
#include <sys/types.h>

/* Well above the host list of the largest job. */
enum { IOP_LINE_LIMIT = 4 << 20 };
/* A longer line is passed over up to here. Then it may never end, so the file is given up. */
enum { IOP_ENDLESS = 64 << 20 };

struct iop_line {
    char *text; /* ends with a NUL in place of the line end, and may be changed */
    size_t length;
    bool unterminated; /* the last line, without a line end: it may have been cut short */
    bool follows_gap;  /* zeros, or a line that could not be read, came just before it */
    /* For iop_lines_ahead, or NULL if the lines after it may not be taken in that way. */
    struct iop_lines *source;
};

/* Sets *block and returns its size: 0 at the end, or -1. */
typedef ssize_t (*iop_block_reader)(void *source, const void **block, struct iop_error *err);

enum { IOP_BLOCK_SIZE = 64 << 10 };

/* The source for iop_read_block. */
struct iop_open_file {
    int fd;
    _Atomic uint64_t offset; /* another thread may follow the progress */
    char *room;              /* if not NULL, it takes the place of `block` */
    char block[IOP_BLOCK_SIZE];
};

/* An iop_block_reader. */
ssize_t iop_read_block(void *file, const void **block, struct iop_error *err);

/* Set `read` and `source`, or fill `text` with all there is. Leave the rest zero. */
struct iop_lines {
    iop_block_reader read;
    /* May be NULL. Offers IOP_BLOCK_SIZE bytes to the next read alone. If it gives its block there,
     * that need not be copied. */
    void (*offer)(void *source, char *room);
    void *source;
    struct iop_buffer text, undecoded;
    size_t next;
    size_t clean_until; /* from `next` up to here, `text` has no NUL */
    uint64_t number;    /* of the latest line */
    enum { IOP_LINES_NEW, IOP_LINES_BYTES, IOP_LINES_UTF16_LE, IOP_LINES_UTF16_BE } encoding;
    char line_end;
    bool gives_pieces;       /* of a line above the limit, rather than refusing it; may be set */
    bool in_line;            /* the last thing given was such a piece */
    bool has_failed;         /* at the last line */
    bool is_abandoned;       /* before its end, because reading failed or a line had none */
    struct iop_error broken; /* why the source ended early, until that has been told */
};

/* The first 64 KiB or more, which is not yet consumed. It ends with a NUL. */
const char *iop_lines_head(struct iop_lines *lines, size_t *size);

/* Makes the head `size` bytes or more, if there is so much. */
void iop_lines_lengthen_head(struct iop_lines *lines, size_t size);

/* Returns 1 for a line that is not blank, 0 at the end, and -1 for one that cannot be read, after
 * which reading may go on. */
int iop_lines_next(struct iop_lines *lines, struct iop_line *line, struct iop_error *err);

/* So many bytes may be read beyond the lines that iop_lines_ahead shows. */
enum { IOP_LINES_MARGIN = 32 };

/* Whole lines as they were saved, each with its '\n'. They may have any bytes, even NUL. */
struct iop_lines_ahead {
    const char *next, *end;
};

/* After a line: shows some of the next ones, or none. A parser that checks every byte of a line can
 * take it from there, which is much cheaper than to be given it. */
static inline struct iop_lines_ahead iop_lines_ahead(const struct iop_lines *lines) {
    const char *next = lines->text.data + lines->next;
    size_t size = IOP_MIN(lines->text.size - lines->next, IOP_LINE_LIMIT);
    const char *last = size > IOP_LINES_MARGIN && lines->line_end == '\n'
                           ? memrchr(next, '\n', size - IOP_LINES_MARGIN)
                           : NULL;
    return (struct iop_lines_ahead){ next, last ? last + 1 : next };
}

/* Passes over `count` of those lines, which end just before `next`. */
static inline void iop_lines_pass(struct iop_lines *lines, const char *next, size_t count) {
    lines->next = (size_t)(next - lines->text.data);
    lines->number += count;
}

void iop_lines_free(struct iop_lines *lines);

#endif
