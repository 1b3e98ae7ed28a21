#include "runtime/system/line_reader.h"

#include "runtime/base/scan.h"

#include <errno.h>
#include <iconv.h>
#include <unistd.h>

enum { HEAD_SIZE = 64 << 10 };

ssize_t iop_read_block(void *file, const void **block, struct iop_error *err) {
    struct iop_open_file *open = file;
    char *room = open->room ? open->room : open->block;
    ssize_t size = TEMP_FAILURE_RETRY(read(open->fd, room, IOP_BLOCK_SIZE));
    if (size < 0)
        return iop_fail(err, "%s", strerror(errno));
    open->offset += (uint64_t)size;
    *block = room;
    return size;
}

/* A character that the block cuts in two stays undecoded until the next one. Half a surrogate pair
 * becomes the replacement character. */
static void decode_utf16(struct iop_lines *lines) {
    struct iop_buffer *raw = &lines->undecoded;
    iconv_t decoder =
        iconv_open("UTF-8", lines->encoding == IOP_LINES_UTF16_LE ? "UTF-16LE" : "UTF-16BE");
    if ((intptr_t)decoder == -1) {
        iop_error_set(&lines->broken, "cannot decode UTF-16: %s", strerror(errno));
        lines->is_abandoned = true;
        lines->read = NULL;
        return;
    }
    size_t room = raw->size / 2 * 3;
    char *in = raw->data, *out = iop_buffer_room(&lines->text, room);
    while (iconv(decoder, &in, &raw->size, &out, &room) == (size_t)-1 && errno == EILSEQ) {
        out = stpcpy(out, "\xef\xbf\xbd");
        room -= 3;
        in += 2;
        raw->size -= 2;
    }
    lines->text.size = (size_t)(out - lines->text.data);
    memmove(raw->data, in, raw->size);
    iconv_close(decoder);
}

static void drop_taken(struct iop_lines *lines) {
    lines->clean_until = 0;
    if (lines->next > 0) {
        lines->text.size -= lines->next;
        memmove(lines->text.data, lines->text.data + lines->next, lines->text.size);
        lines->next = 0;
    }
}

/* Returns whether there was more. */
static bool fill(struct iop_lines *lines) {
    if (!lines->read)
        return false;
    drop_taken(lines);
    const void *block = NULL;
    char *room = NULL;
    if (lines->offer && lines->encoding == IOP_LINES_BYTES) {
        room = iop_buffer_room(&lines->text, IOP_BLOCK_SIZE);
        lines->offer(lines->source, room);
    }
    ssize_t size = lines->read(lines->source, &block, &lines->broken);
    if (size <= 0) {
        lines->read = NULL;
        lines->is_abandoned |= size < 0;
        return false;
    }
    bool utf16 = lines->encoding > IOP_LINES_BYTES;
    if (block == room)
        lines->text.size += (size_t)size;
    else
        iop_buffer_add(utf16 ? &lines->undecoded : &lines->text, block, (size_t)size);
    if (utf16)
        decode_utf16(lines);
    return true;
}

const char *iop_lines_head(struct iop_lines *lines, size_t *size) {
    if (lines->encoding == IOP_LINES_NEW) {
        while (lines->text.size < HEAD_SIZE && fill(lines))
            ;
        const char *text = iop_buffer_text(&lines->text);
        lines->encoding = iop_starts_with(text, "\xff\xfe")   ? IOP_LINES_UTF16_LE
                          : iop_starts_with(text, "\xfe\xff") ? IOP_LINES_UTF16_BE
                                                              : IOP_LINES_BYTES;
        if (lines->encoding != IOP_LINES_BYTES) {
            lines->undecoded = lines->text;
            lines->text = (struct iop_buffer){ 0 };
            decode_utf16(lines);
        }
        text = iop_buffer_text(&lines->text);
        const char *first_return = strchr(text, '\r'), *first_newline = strchr(text, '\n');
        bool only_returns =
            first_return &&
            (!first_newline || (!first_newline[1] && first_newline > first_return + 1));
        lines->line_end = only_returns ? '\r' : '\n';
    }
    *size = lines->text.size;
    return iop_buffer_text(&lines->text);
}

void iop_lines_lengthen_head(struct iop_lines *lines, size_t size) {
    while (lines->text.size < size && fill(lines))
        ;
}

/* Finds the line's end, reading more as needed. Returns false if the line is too long. Its start
 * is then dropped, unless it is to be given in pieces. */
static bool find_end(struct iop_lines *lines, char **end) {
    bool whole = true;
    size_t searched = 0, dropped = 0;
    for (;;) {
        char *start = lines->text.data + lines->next;
        size_t size = lines->text.size - lines->next;
        *end = memchr(start + searched, lines->line_end, size - searched);
        if (*end)
            return whole && (*end - start <= IOP_LINE_LIMIT || lines->gives_pieces);
        searched = size;
        if (size > IOP_LINE_LIMIT) {
            if (lines->gives_pieces)
                return false;
            lines->text.size = lines->next + 1;
            searched = 1;
            whole = false;
            dropped += size;
        }
        if (dropped > IOP_ENDLESS) {
            iop_error_set(&lines->broken, "a line has no end in %d MiB", IOP_ENDLESS >> 20);
            lines->is_abandoned = true;
            lines->read = NULL;
        }
        if (!fill(lines))
            return whole;
    }
}

/* A crash can leave zeros before the next good line, and joined files have marks in the middle. */
static void trim_line(struct iop_line *line) {
    char *start = line->text, *end = start + line->length;
    while (start < end && *start == '\0')
        start++;
    line->follows_gap |= start > line->text;
    if (*start == '\xef' && iop_starts_with(start, "\xef\xbb\xbf"))
        start += 3;
    while (end > start && (end[-1] == '\r' || end[-1] == '\n' || end[-1] == '\x1a'))
        end--;
    *end = '\0';
    line->text = start;
    line->length = (size_t)(end - start);
}

/* Of the line that was just passed. One search usually clears a whole block. */
static bool may_have_nul(struct iop_lines *lines, const char *line) {
    const char *end = lines->text.data + lines->text.size;
    if (lines->next > lines->clean_until) {
        const char *nul = memchr(line, '\0', (size_t)(end - line));
        lines->clean_until = (size_t)((nul ? nul : end) - lines->text.data);
    }
    return lines->next > lines->clean_until;
}

/* Out of line, so that the usual line does not pay for its registers. */
__attribute__((noinline)) static int take_any_line(struct iop_lines *lines, struct iop_line *line,
                                                   struct iop_error *err) {
    if (lines->encoding == IOP_LINES_NEW)
        iop_lines_head(lines, &(size_t){ 0 });
    line->source = lines;
    line->follows_gap = lines->has_failed;
    lines->has_failed = true;
    do {
        char *end = NULL;
        bool whole = find_end(lines, &end);
        size_t rest = lines->text.size - lines->next;
        line->text = lines->text.data + lines->next;
        line->unterminated = !end;
        line->length = end ? (size_t)(end - line->text) : rest;
        lines->next += line->length + (end != NULL);
        lines->number += !lines->in_line;
        lines->in_line = !whole && lines->gives_pieces;
        if (!end && *lines->broken.text && !(lines->gives_pieces && rest > 0)) {
            *err = lines->broken;
            *lines->broken.text = '\0';
            return -1;
        }
        if (rest == 0)
            return 0;
        if (!whole && !lines->in_line)
            return iop_fail(err, "the line is longer than %d MiB", IOP_LINE_LIMIT >> 20);
        bool is_doubtful = may_have_nul(lines, line->text);
        line->text[line->length] = '\0';
        trim_line(line);
        if (is_doubtful && strlen(line->text) < line->length)
            return iop_fail(err, "the line has a NUL byte");
    } while (*iop_skip_blanks(line->text) == '\0');
    lines->has_failed = false;
    return 1;
}

/* Whether the line is not blank, and has nothing at either end for trim_line. */
static bool is_trim(const char *start, const char *end) {
    unsigned char first = (unsigned char)*start, last = end > start ? (unsigned char)end[-1] : 0;
    return first != 0xef && (last > ' ' || (last == ' ' && first > ' '));
}

/* Nearly every line lies whole in text that is known to have no NUL, and follows a good one. */
int iop_lines_next(struct iop_lines *lines, struct iop_line *line, struct iop_error *err) {
    if (lines->next >= lines->clean_until || lines->has_failed || lines->in_line)
        return take_any_line(lines, line, err);
    char *start = lines->text.data + lines->next;
    char *end =
        memchr(start, lines->line_end, IOP_MIN(lines->clean_until - lines->next, IOP_LINE_LIMIT));
    if (!end || !is_trim(start, end))
        return take_any_line(lines, line, err);
    *end = '\0';
    *line = (struct iop_line){ start, (size_t)(end - start), .source = lines };
    lines->next += line->length + 1;
    lines->number++;
    return 1;
}

void iop_lines_free(struct iop_lines *lines) {
    iop_buffer_free(&lines->text);
    iop_buffer_free(&lines->undecoded);
}
