/* Finds the jobs whose load rose with the trouble of a file system or a target. Being the busiest
 * there is no proof: on a slow target, the busiest job is usually the one that suffers most. */
#ifndef IOP_PROCESSORS_DETECT_CONTRIBUTORS_H
#define IOP_PROCESSORS_DETECT_CONTRIBUTORS_H

#include "processors/detect/overload.h"

/* Adds the step to each source's recent load. */
void iop_remember_loads(const struct iop_detect_step *step, bool ends_value);

/* Sets the alert's contributors and candidates, and returns a sentence about them.
 * `place` is a target or IOP_EVERYWHERE. Latecomers are those whose load rose only after the
 * trouble had begun. Without them, nobody is named unless the rest is over the limit. */
char *iop_name_contributors(struct iop_evaluation *it, struct iop_worst load, int64_t place,
                            bool with_latecomers);

#endif
