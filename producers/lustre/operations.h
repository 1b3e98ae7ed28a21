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

bool iop_lustre_is_time(const struct iop_lustre_line *line);

/* Fails if bytes have no sum. A time without one is left out. */
int iop_lustre_count(const struct iop_lustre_line *line, struct iop_counters *counters,
                     struct iop_error *err);

/* The counters that a role has, as a mask. */
uint64_t iop_lustre_counters_of(enum iop_lustre_role role);

/* Reads "SECONDS[.FRACTION] [secs.usecs]". Gives 0 if it is not that. */
uint64_t iop_lustre_nanoseconds(const char *text);

/* IOP_NO_TIME if it is not the time of day, as in 2.15.0, where it is the uptime. */
iop_time iop_lustre_time(const char *text);

#endif
