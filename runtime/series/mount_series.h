/* Follows the series of a node's mounts. Unlike disks, mounts come and go all day: a new one counts
 * from zero, a further one of the same superblock does not, and one that goes takes its last bytes
 * with it. A source marks the readings of mounts with IOP_AUX_MOUNTED. */
#ifndef IOP_RUNTIME_SERIES_MOUNT_SERIES_H
#define IOP_RUNTIME_SERIES_MOUNT_SERIES_H

#include "runtime/series/node.h"
#include "runtime/series/target_balance.h"

static inline bool iop_is_mount(const struct iop_reading *reading) {
    return iop_counters_has(&reading->counters, IOP_AUX_MOUNTED);
}

/* Several mounts can show the counters of one superblock, and whichever comes first gives the
 * series its names. When another takes its place, the baseline goes over to the new names. */
struct iop_plain_series *iop_mounts_follow(struct iop_series_node *node,
                                           struct iop_plain_series *named,
                                           const struct iop_reading *reading);

/* An automounter can mount a folder, and a job be done with it, between two reads. Returns the
 * last read that lacked the mount, or 0. Without `*is_sure`, that read may just have missed it. */
iop_time iop_mounts_last_absence(const struct iop_series_node *node, iop_time whole_read,
                                 const struct iop_plain_series *series,
                                 const struct iop_reading *reading, bool *is_sure);

/* What a mount does between its last read and its unmounting is lost, while other mounts make that
 * span look observed. That is told for one that was busy; an automounter removes only idle ones. */
void iop_mounts_note_gone(struct iop_deferred_list *list, struct iop_series_node *node,
                          const struct iop_sample *sample);

#endif
