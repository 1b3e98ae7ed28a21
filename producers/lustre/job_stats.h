/* Parses a target's job_stats, which has an entry for each job id. The file can be very long, so
 * each entry is given as soon as the next one begins. After an entry's first member, the lines that
 * have the usual form are taken straight from the text ahead. Any other is left to the general
 * parser, which alone reports faults. */
#ifndef IOP_PRODUCERS_LUSTRE_JOB_STATS_H
#define IOP_PRODUCERS_LUSTRE_JOB_STATS_H

#include "producers/lustre/operations.h"
#include "producers/lustre/zero_lines.h"

/* Starts out zeroed. */
struct iop_job_stats {
    bool is_open, has_text, has_entry, has_time;
    bool is_damaged; /* an entry may be missing */
    struct iop_reading entry;
    uint64_t untimed;           /* operations of the entry whose time was unreadable */
    size_t lines, lines_before; /* of counters, in this entry and in the one before */
    struct iop_zero_lines zero_lines;
    char id[IOP_JOB_ID_LIMIT + 1];
};

/* Whether the line is the file's first, or an entry's. */
bool iop_job_stats_begins(const char *line);

int iop_job_stats_parse(struct iop_job_stats *self, const struct iop_lustre_parameter *target,
                        const struct iop_output *out, const struct iop_line *line,
                        struct iop_error *err);

/* Gives the last entry and ends the listing, if one is open. */
void iop_job_stats_close(struct iop_job_stats *self, const struct iop_lustre_parameter *target,
                         const struct iop_output *out, bool is_cut);

void iop_job_stats_free(struct iop_job_stats *self);

#endif
