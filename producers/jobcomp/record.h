/* One record of jobcomp/filetxt. Nothing in it is quoted, and users choose its name and folder, so
 * fields are known by their neighbours. */
#ifndef IOP_PRODUCERS_JOBCOMP_RECORD_H
#define IOP_PRODUCERS_JOBCOMP_RECORD_H

#include "runtime/base/calendar.h"
#include "runtime/parsing/slurm_job.h"
#include "runtime/plugin/contract.h"

/* Where the first record in the text begins, or NULL. */
char *iop_jobcomp_find(const char *text);

/* Whether a line ends as records have since they got fields after WorkDir. */
bool iop_jobcomp_ends(const char *line);

/* When the job in the text ended. Returns false if it has no such time. */
bool iop_jobcomp_end_time(const char *text, struct iop_moment *end);

/* Takes a record apart, in place. The id is set even on failure, which may be IOP_UNCLEAR.
 * `known_end` is what its end time means, or IOP_NO_TIME. */
int iop_jobcomp_read(char *record, iop_time known_end, struct iop_logged_job *logged,
                     struct iop_error *err);

#endif
