/* Reports input that was skipped. The first few cases are logged and the rest counted, so that a
 * damaged file cannot flood the terminal. Input that must not be skipped is refused, which ends the
 * reading. */
#ifndef IOP_RUNTIME_INPUT_SKIPPED_LINES_H
#define IOP_RUNTIME_INPUT_SKIPPED_LINES_H

#include "runtime/base/error.h"

#include <stddef.h>
#include <stdint.h>

enum { IOP_SKIPPED_LINES_TOLD = 5 };

/* Starts out zeroed. When input is read a second time, set `count` back: nothing is told twice. */
struct iop_skipped_lines {
    uint64_t count;
    size_t told;
    struct iop_error first[IOP_SKIPPED_LINES_TOLD];
    struct iop_error refusal; /* the first, with its place */
};

/* A `line` of 0 means the whole file. */
void iop_skip_line(struct iop_skipped_lines *skipped, const char *file, uint64_t line,
                   const char *cause);

/* For input that nothing may be made of. */
void iop_refuse_input(struct iop_skipped_lines *skipped, const char *file, uint64_t line,
                      const char *cause);

/* Fails if any input was refused. */
int iop_skipped_lines_check(const struct iop_skipped_lines *skipped, struct iop_error *err);

/* Tells the count, if there is more to it than was told. */
void iop_skipped_lines_finish(const struct iop_skipped_lines *skipped);

#endif
