/* Makes the lines of schemas/records/trace_file.h. */
#ifndef IOP_TOOLS_TRACER_POSIX_LINES_H
#define IOP_TOOLS_TRACER_POSIX_LINES_H

#include "tools/tracer/posix/output.h"
#include "tools/tracer/recorder.h"

enum { MOST_ROUTINES = 256 };

/* Starts out zeroed. Lines wait in `text` until a flush, or until it is full. */
struct lines {
    struct output output;
    iop_time time;
    struct iop_byte_range last; /* `offset` is where it ended */
    uint32_t thread;            /* of the last event */
    size_t routine_count, size;
    const char *routines[MOST_ROUTINES];
    char path[IOP_TRACE_PATH_LIMIT];
    char text[4 * IOP_TRACE_PATH_LIMIT];
};

void lines_begin(struct lines *lines, iop_time start);

/* An empty text is left out. */
void lines_add_text(struct lines *lines, const char *name, const char *text);
void lines_add_number(struct lines *lines, const char *name, uint64_t number);

void lines_add_file(struct lines *lines, uint32_t slot, const char *path, size_t mount_length);
void lines_add_event(struct lines *lines, const struct iop_event *event);
void lines_add_piece(struct lines *lines, struct iop_byte_range stretch);
void lines_add_lost(struct lines *lines, uint64_t count);
void lines_add_lost_on(struct lines *lines, uint32_t slot);
void lines_flush(struct lines *lines);

#endif
