/* Tells the two meanings of a local time in the hour that repeats in autumn by its place in a file.
 * A log that is in order steps back once in that hour: the times above the step are of the first
 * pass, and the others of the second. A file may be in order as a whole or series by series, and
 * oldest or newest first. Anything else settles nothing. */
#ifndef IOP_RUNTIME_PARSING_REPEATED_HOUR_H
#define IOP_RUNTIME_PARSING_REPEATED_HOUR_H

#include "runtime/base/calendar.h"
#include "runtime/base/map.h"
#include "runtime/base/memory.h"
#include "schemas/formats/buffer.h"

/* Starts out zeroed. */
struct iop_repeated_hour {
    IOP_VECTOR(struct iop_time_order *) orders;
    struct iop_map by_series;
    struct iop_time_order *latest_of_file, *latest_of_series;
    struct iop_buffer key; /* the latest, kept for its memory */
};

/* A time, ambiguous or not, and where it stands. */
struct iop_placed_time {
    struct iop_moment moment;
    uint64_t position;  /* rises through the file */
    unsigned column;    /* times of different columns are not compared */
    const char *series; /* has no time twice; NULL if there are no series */
};

/* Give it the file's times in their order, from the first ambiguous one on or from earlier. */
void iop_repeated_hour_note(struct iop_repeated_hour *hour, const struct iop_placed_time *time);

/* Once all are noted: the meaning of one of them, or IOP_NO_TIME. */
iop_time iop_repeated_hour_settle(const struct iop_repeated_hour *hour,
                                  const struct iop_placed_time *time);

void iop_repeated_hour_free(struct iop_repeated_hour *hour);

#endif
