/* An archive has no reporters and no arrivals, so silence is read from the gaps in its samples. */
#ifndef IOP_PROCESSORS_HEALTH_ARCHIVE_GAPS_H
#define IOP_PROCESSORS_HEALTH_ARCHIVE_GAPS_H

#include "processors/health/reporter_status.h"

/* A time is judged only once the archive has gone on for this long, which tells a node that stops
 * from files that end one after another. */
#define IOP_HINDSIGHT IOP_HOUR

void iop_gaps_note(struct iop_statuses *statuses, const struct iop_sample *sample);

/* Sets how long each status has been unheard at the end of `step`. `is_edge` says that the archive
 * ends within the hindsight. */
void iop_gaps_step(struct iop_statuses *statuses, struct iop_gap step, bool is_edge);

#endif
