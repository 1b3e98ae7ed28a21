/* What the profiles of one attribution say that a job did. */
#ifndef IOP_TOOLS_VERIFY_SIGHTING_H
#define IOP_TOOLS_VERIFY_SIGHTING_H

#include "runtime/util/memory.h"
#include "schemas/record.h"

struct iop_sight {
    char *fs;
    struct iop_counters counters;
    bool is_final;
};

/* Set the first two, and leave the rest zero. */
struct iop_sighting {
    const char *attribution, *job;
    IOP_VECTOR(struct iop_sight) sights;
};

/* An output's function, which passes over all but the job's profiles on the client side. */
void iop_sighting_take(void *context, const struct iop_record *record);

/* NULL if the job has no profile there. */
const struct iop_sight *iop_sight_of(const struct iop_sighting *sighting, const char *fs);

void iop_sighting_free(struct iop_sighting *sighting);

#endif
