/* A job's start and end, as sacct prints them. */
#ifndef IOP_PRODUCERS_SACCT_TIMES_H
#define IOP_PRODUCERS_SACCT_TIMES_H

#include "runtime/util/error.h"
#include "schemas/input.h"

/* Each text may be NULL. The elapsed time tells which of the two autumn hours a local time means.
 */
int iop_sacct_times(const char *start, const char *end, const char *elapsed, struct iop_job *job,
                    struct iop_error *err);

#endif
