#include "tools/tracer/posix/lines.h"

enum { MOST_NUMBERS = 6, ESCAPED = 3 };

void lines_flush(struct lines *lines) {
    output_add(&lines->output, lines->text, lines->size);
    lines->size = 0;
}

/* With room for any numbers, and for a text of this length. */
static char *begin_line(struct lines *lines, char kind, size_t length) {
    if (lines->size + 2 + (size_t)MOST_NUMBERS * IOP_TRACE_NUMBER_SIZE + ESCAPED * length >
        sizeof lines->text)
        lines_flush(lines);
    lines->text[lines->size] = kind;
    return &lines->text[lines->size + 1];
}

static void end_line(struct lines *lines, char *at) {
    *at++ = '\n';
    lines->size = (size_t)(at - lines->text);
}

static char *put_text(char *at, const char *text) {
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++) {
        if (*byte >= ' ' && *byte != '%') {
            *at++ = (char)*byte;
        } else {
            *at++ = '%';
            *at++ = "0123456789ABCDEF"[*byte >> 4];
            *at++ = "0123456789ABCDEF"[*byte & 15];
        }
    }
    return at;
}

void lines_add_text(struct lines *lines, const char *name, const char *text) {
    if (!*text)
        return;
    char *at = begin_line(lines, IOP_TRACE_FACT, strlen(name) + strlen(text));
    end_line(lines, put_text(put_text(put_text(at, name), " "), text));
}

void lines_add_number(struct lines *lines, const char *name, uint64_t number) {
    char digits[24], *at = &digits[sizeof digits - 1];
    *at = '\0';
    do
        *--at = (char)('0' + number % 10);
    while ((number /= 10) > 0);
    lines_add_text(lines, name, at);
}

void lines_begin(struct lines *lines, iop_time start) {
    lines_add_number(lines, IOP_TRACE_NAME, IOP_TRACE_VERSION);
    lines_add_number(lines, "start", (uint64_t)start);
    lines->time = start;
}

void lines_add_file(struct lines *lines, uint32_t slot, const char *path, size_t mount_length) {
    size_t shared = 0;
    while (path[shared] && path[shared] == lines->path[shared])
        shared++;
    size_t rest = strlen(path + shared);
    char *at = begin_line(lines, IOP_TRACE_FILE, rest);
    at = iop_trace_put(iop_trace_put(iop_trace_put(at, slot), shared), mount_length);
    end_line(lines, put_text(at, path + shared));
    memcpy(lines->path + shared, path + shared, rest + 1);
}

static size_t number_of(struct lines *lines, const char *routine) {
    size_t number = 0;
    while (number < lines->routine_count && lines->routines[number] != routine)
        number++;
    if (number == lines->routine_count) {
        lines->routines[lines->routine_count++] = routine;
        end_line(lines, put_text(begin_line(lines, IOP_TRACE_ROUTINE, strlen(routine)), routine));
    }
    return number;
}

static char *put_stretch(struct lines *lines, char *at, enum iop_access_op op,
                         struct iop_byte_range stretch) {
    if (iop_trace_has_size(op)) {
        at = iop_trace_put(at, stretch.size == lines->last.size ? 0 : stretch.size + 1);
        lines->last.size = stretch.size;
    }
    if (iop_trace_has_offset(op)) {
        at = iop_trace_put(at, iop_trace_step(lines->last.offset, stretch.offset));
        lines->last.offset = stretch.offset + stretch.size;
    }
    return at;
}

/* The caller has the process's lock. Small numbers keep the lines short. */
static void name_thread(struct lines *lines) {
    static uint32_t threads;
    static _Thread_local uint32_t own __attribute__((tls_model("initial-exec")));
    own = own ? own : ++threads;
    if (lines->thread != own - 1)
        lines_add_number(lines, "thread", own - 1);
    lines->thread = own - 1;
}

void lines_add_event(struct lines *lines, const struct iop_event *event) {
    name_thread(lines);
    size_t routine = number_of(lines, event->routine);
    /* The clock may have been set back. */
    iop_time duration = event->end > event->start ? event->end - event->start : 0;
    char *at = begin_line(lines, IOP_TRACE_OPS[event->op], 0);
    at = iop_trace_put(iop_trace_put(at, routine), event->slot);
    at = iop_trace_put(at, iop_trace_step((uint64_t)lines->time, (uint64_t)event->start));
    at = iop_trace_put(at, (uint64_t)duration);
    lines->time = event->start + duration;
    end_line(lines, put_stretch(lines, at, event->op, event->stretch));
}

void lines_add_piece(struct lines *lines, struct iop_byte_range stretch) {
    char *at = begin_line(lines, IOP_TRACE_PIECE, 0);
    end_line(lines, put_stretch(lines, at, IOP_ACCESS_READ, stretch));
}

void lines_add_lost(struct lines *lines, uint64_t count) {
    end_line(lines, iop_trace_put(begin_line(lines, IOP_TRACE_LOST, 0), count));
}

void lines_add_lost_on(struct lines *lines, uint32_t slot) {
    end_line(lines, iop_trace_put(iop_trace_put(begin_line(lines, IOP_TRACE_LOST, 0), 1), slot));
}
