#include "runtime/input/lookahead.h"

#include "runtime/base/memory.h"
#include "runtime/system/disk.h"

struct iop_lookahead {
    iop_block_reader read;
    void *source;
    struct iop_scratch kept;
    uint64_t given, shown; /* how much of that the reader has had, and the present look */
    bool has_ended;
    struct iop_error failure; /* why, if it was too soon */
    char block[64 << 10];
};

static ssize_t read_from(struct iop_lookahead *ahead, uint64_t *offset, const void **block,
                         struct iop_error *err) {
    size_t size = IOP_MIN(sizeof ahead->block, iop_scratch_size(&ahead->kept) - *offset);
    if (size > 0) {
        if (iop_scratch_read(&ahead->kept, ahead->block, size, *offset, err) != 0)
            return -1;
        *offset += size;
        *block = ahead->block;
        return (ssize_t)size;
    }
    ssize_t more = ahead->has_ended ? 0 : ahead->read(ahead->source, block, &ahead->failure);
    ahead->has_ended = more <= 0;
    return *ahead->failure.text ? iop_fail(err, "%s", ahead->failure.text) : more;
}

static ssize_t read_for_good(void *source, const void **block, struct iop_error *err) {
    struct iop_lookahead *ahead = source;
    return read_from(ahead, &ahead->given, block, err);
}

static ssize_t read_and_keep(void *source, const void **block, struct iop_error *err) {
    struct iop_lookahead *ahead = source;
    bool is_new = ahead->shown == iop_scratch_size(&ahead->kept);
    ssize_t size = read_from(ahead, &ahead->shown, block, err);
    if (size > 0 && is_new) {
        iop_buffer_add(&ahead->kept.tail, *block, (size_t)size);
        ahead->shown += (uint64_t)size;
        ahead->has_ended = iop_scratch_settle(&ahead->kept, &ahead->failure) != 0;
    }
    return size;
}

void iop_look_ahead(struct iop_lookahead **lookahead, struct iop_lines *lines,
                    iop_line_visitor visit, void *context) {
    struct iop_lines copy = { .encoding = lines->encoding, .line_end = lines->line_end };
    iop_buffer_add(&copy.text, lines->text.data + lines->next, lines->text.size - lines->next);
    iop_buffer_add(&copy.undecoded, lines->undecoded.data, lines->undecoded.size);
    iop_buffer_text(&copy.text);
    if (lines->read && !*lookahead) {
        *lookahead = iop_alloc(sizeof **lookahead);
        (*lookahead)->read = lines->read;
        (*lookahead)->source = lines->source;
        lines->read = read_for_good;
        lines->offer = NULL;
        lines->source = *lookahead;
    }
    if (lines->read) {
        (*lookahead)->shown = (*lookahead)->given;
        copy.read = read_and_keep;
        copy.source = *lookahead;
    }
    struct iop_line line;
    struct iop_error told_later;
    for (int rc = 0; (rc = iop_lines_next(&copy, &line, &told_later)) != 0;)
        if (rc > 0 && !visit(context, &line))
            break;
    iop_lines_free(&copy);
}

void iop_lookahead_destroy(struct iop_lookahead *lookahead) {
    if (lookahead)
        iop_scratch_free(&lookahead->kept);
    free(lookahead);
}
