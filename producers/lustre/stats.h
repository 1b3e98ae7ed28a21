/* Parses the stats of a mount or an OST, or the md_stats of an MDT, into one reading. */
#ifndef IOP_PRODUCERS_LUSTRE_STATS_H
#define IOP_PRODUCERS_LUSTRE_STATS_H

#include "producers/lustre/operations.h"

/* Starts out zeroed. */
struct iop_lustre_stats {
    bool is_open, is_damaged, is_timed;
    struct iop_lustre_parameter owner; /* whose role the lines tell if its name did not */
    struct iop_reading reading;
    uint64_t untimed; /* operations whose time was unreadable */
    /* Only of a client: the samples of its lines "write" and "create", and of mapped files. */
    uint64_t writes, creates, mapped;
};

bool iop_lustre_stats_begins(const char *line);

/* With the line for which that holds. */
void iop_lustre_stats_open(struct iop_lustre_stats *self, const struct iop_lustre_parameter *owner,
                           const struct iop_line *line);

int iop_lustre_stats_parse(struct iop_lustre_stats *self, struct iop_line *line,
                           struct iop_error *err);

/* Takes the next lines straight from their source, which may be NULL, while they have the usual
 * form. The host takes the latest line for the place of a record, so none may just have been given.
 */
void iop_lustre_stats_read_on(struct iop_lustre_stats *self, struct iop_lines *source);

/* Returns whether there is a reading, which it then sets. */
bool iop_lustre_stats_close(struct iop_lustre_stats *self, bool is_live,
                            struct iop_reading *reading);

#endif
