/* Auxiliary counters are what a reading can tell beside its counters, so that its samples come out
 * right. These values travel and are saved with the counters, under numbers that no counter has:
 * those of the times of counters that are no operations. No sample carries them. */
#ifndef IOP_RUNTIME_SERIES_AUXILIARY_COUNTERS_H
#define IOP_RUNTIME_SERIES_AUXILIARY_COUNTERS_H

#include "schemas/records/input.h"

enum {
    /* Rises with I/O whose bytes the source does not count, which makes a sample a lower bound. */
    IOP_AUX_UNSIZED = IOP_TIME_OF(IOP_READ_BYTES),
    /* The bytes that the counted requests carried, if the byte counters are of another layer. */
    IOP_AUX_REQUESTED_READ = IOP_TIME_OF(IOP_WRITE_BYTES),
    IOP_AUX_REQUESTED_WRITE = IOP_TIME_OF(IOP_READ_OPS),
    /* Only in a saved text that looks whole if it is cut at a line's end: the mask of the counters
     * that such a cut can take to zero, but to no other lower value. */
    IOP_AUX_UNCUT = IOP_TIME_OF(IOP_WRITE_OPS),
    /* Only of a mount: a hash of what it mounts, which stays if its name or its part changes. */
    IOP_AUX_MOUNTED = IOP_TIME_OF(IOP_READ_TIME),
    /* The mask of the counters whose meaning depends on a setting or on the release. A saved
     * baseline with another mask is of no use for them. */
    IOP_AUX_MEANING = IOP_TIME_OF(IOP_WRITE_TIME),
    /* Only of an entry: when it last changed, in seconds on the source's own clock. */
    IOP_AUX_CHANGED = IOP_TIME_OF(IOP_META_TIME),
};

/* Those that are subtracted like counters, and all. */
#define IOP_AUX_COUNTS \
    (IOP_BIT(IOP_AUX_UNSIZED) | IOP_BIT(IOP_AUX_REQUESTED_READ) | IOP_BIT(IOP_AUX_REQUESTED_WRITE))
#define IOP_AUXILIARY                                                     \
    (IOP_AUX_COUNTS | IOP_BIT(IOP_AUX_UNCUT) | IOP_BIT(IOP_AUX_MOUNTED) | \
     IOP_BIT(IOP_AUX_MEANING) | IOP_BIT(IOP_AUX_CHANGED))

_Static_assert(!(IOP_AUXILIARY & IOP_ALL_COUNTERS), "an auxiliary value has a counter's number");

#define IOP_BYTE_COUNTERS (IOP_BIT(IOP_READ_BYTES) | IOP_BIT(IOP_WRITE_BYTES))

/* Draws the conclusions from the increases of the auxiliary values, and removes them. */
void iop_auxiliary_apply(struct iop_sample *sample);

#endif
