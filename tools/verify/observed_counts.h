/* This collects what the profiles under one attribution say that the job did, on each file
 * system. */
#ifndef IOP_TOOLS_VERIFY_OBSERVED_COUNTS_H
#define IOP_TOOLS_VERIFY_OBSERVED_COUNTS_H

#include "runtime/base/memory.h"
#include "schemas/records/record.h"

struct iop_observed {
    char *fs;
    struct iop_counters counters;
    bool is_final;
};

/* Set the first two, and leave the rest zero. */
struct iop_observed_counts {
    const char *attribution, *job;
    IOP_VECTOR(struct iop_observed) file_systems;
};

/* An output's function, which passes over all but the job's profiles on the client side. */
void iop_observed_counts_take(void *context, const struct iop_record *record);

/* NULL if the job has no profile there. */
const struct iop_observed *iop_observed_of(const struct iop_observed_counts *counts,
                                           const char *fs);

void iop_observed_counts_free(struct iop_observed_counts *counts);

#endif
