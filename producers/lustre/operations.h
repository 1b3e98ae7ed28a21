/* Maps the names of Lustre's counters, which stats and job_stats have in common, to iopulse's. */
#ifndef IOP_PRODUCERS_LUSTRE_OPERATIONS_H
#define IOP_PRODUCERS_LUSTRE_OPERATIONS_H

#include "producers/lustre/parameter.h"

#include <string.h>

/* One line. */
struct iop_lustre_line {
    enum iop_counter counter; /* the bytes, for reads and writes */
    const char *unit;         /* need not end after the word */
    uint64_t samples;
    uint64_t sum; /* or IOP_NO_COUNT */
};

/* What follows the word that begins the text, or NULL. For such short words, a call of strncmp
 * costs more than the comparing. */
static inline const char *iop_lustre_past(const char *text, const char *word) {
    size_t length = strlen(word);
#pragma GCC unroll 16
    for (size_t i = 0; i < length; i++)
        if (text[i] != word[i])
            return NULL;
    return text + length;
}

/* IOP_COUNTER_COUNT for a name that is not counted, often because it repeats another. */
enum iop_counter iop_lustre_counter_named(const char *name, size_t length,
                                          enum iop_lustre_role role);

static inline bool iop_lustre_is_time(const struct iop_lustre_line *line) {
    return iop_lustre_past(line->unit, "usec");
}

/* Fails, and changes nothing, if bytes have no sum. A time without one is left out. "read" was
 * bytes in 2.5, and is time since 2.14, so only the unit tells. */
static inline int iop_lustre_count(const struct iop_lustre_line *line,
                                   struct iop_counters *counters, struct iop_error *err) {
    bool is_timed = iop_lustre_is_time(line) && line->sum != IOP_NO_COUNT;
    if (line->counter > IOP_WRITE_BYTES) {
        iop_counters_raise(counters, line->counter, line->samples);
        if (is_timed)
            iop_counters_spend(counters, line->counter, line->sum);
    } else if (is_timed) {
        iop_counters_set(counters, IOP_READ_TIME + line->counter, line->sum);
    } else if (iop_lustre_past(line->unit, "bytes")) {
        if (line->sum == IOP_NO_COUNT)
            return iop_fail(err, "the sum of bytes is missing, or is not a count");
        iop_counters_set(counters, line->counter, line->sum);
        iop_counters_set(counters, IOP_READ_OPS + line->counter, line->samples);
    }
    return 0;
}

/* The counters that a role has, as a mask. */
uint64_t iop_lustre_counters_of(enum iop_lustre_role role);

/* In nanoseconds, or 0 if either part is too large. */
static inline uint64_t iop_lustre_join_time(uint64_t seconds, uint64_t nanoseconds) {
    bool is_time = seconds < IOP_TIME_LIMIT / IOP_SECOND && nanoseconds < 1000000000;
    return is_time ? seconds * 1000000000 + nanoseconds : 0;
}

/* Reads "SECONDS[.FRACTION] [secs.usecs]". Gives 0 if it is not that. */
uint64_t iop_lustre_nanoseconds(const char *text);

/* IOP_NO_TIME if it is not the time of day, as in 2.15.0, where it is the uptime. */
iop_time iop_lustre_time(const char *text);

#endif
