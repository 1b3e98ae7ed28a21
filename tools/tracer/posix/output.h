/* Writes the trace file. What was added is in the kernel's hands at once, so no end of the process
 * loses it. Nothing here can raise a signal or be a point of cancellation. */
#ifndef IOP_TOOLS_TRACER_POSIX_OUTPUT_H
#define IOP_TOOLS_TRACER_POSIX_OUTPUT_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts out zeroed. */
struct output {
    enum { OUTPUT_UNOPENED, OUTPUT_MAPPED, OUTPUT_WRITTEN, OUTPUT_STOPPED } mode;
    uint64_t size;
    char *window; /* when mapped: the file from `window_start` to `window_end` */
    uint64_t window_start, window_end;
    int fd;              /* when written */
    uint64_t last_start; /* of what was last written */
    char path[PATH_MAX];
};

void output_open(struct output *output, const char *folder, const char *host, unsigned mode,
                 bool may_map);

/* Whole lines. */
void output_add(struct output *output, const char *text, size_t size);

/* Gives back the room that was set aside. More can still be added. */
void output_trim(struct output *output);

#endif
