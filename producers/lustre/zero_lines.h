/* Most lines of an entry of job_stats are of operations that the job never did. They are the same
 * in all entries, so they are parsed only once, and after that are known by their text. */
#ifndef IOP_PRODUCERS_LUSTRE_ZERO_LINES_H
#define IOP_PRODUCERS_LUSTRE_ZERO_LINES_H

#include "runtime/system/line_reader.h"

/* A line that adds nothing to any counter. */
struct iop_zero_line {
    size_t start, length; /* in the text, with the line's end; 0 long if none is known */
    uint64_t counters;    /* those that it shows to be there */
    /* The same for it and the known lines that follow it without a gap. */
    size_t run_lines, run_length;
    uint64_t run_counters;
};

/* Starts out zeroed. */
struct iop_zero_lines {
    IOP_VECTOR(struct iop_zero_line) at; /* by their place among an entry's counters */
    struct iop_buffer text;
};

void iop_zero_lines_keep(struct iop_zero_lines *self, size_t place, const struct iop_line *line,
                         uint64_t counters);

/* Forgets those from this place on. */
void iop_zero_lines_cut(struct iop_zero_lines *self, size_t place);

/* Moves past the lines that are the known ones from this place on. Returns how many they are, and
 * adds their counters to the mask. */
size_t iop_zero_lines_pass(const struct iop_zero_lines *self, size_t place,
                           struct iop_lines_ahead *ahead, uint64_t *counters);

void iop_zero_lines_free(struct iop_zero_lines *self);

#endif
