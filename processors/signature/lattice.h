/* The one pattern that like patterns make when they lie at regular distances. */
#ifndef IOP_PROCESSORS_SIGNATURE_LATTICE_H
#define IOP_PROCESSORS_SIGNATURE_LATTICE_H

#include "processors/signature/trace.h"

/* The members are in order of `low`, and `sum` has their sums. If they make one pattern, gives
 * that to `sum`, in order of offset, and returns true. */
bool iop_lattice_of(const struct iop_local *members, size_t count, struct iop_piece *sum);

#endif
