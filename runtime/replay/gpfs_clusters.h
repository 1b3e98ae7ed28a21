/* Two things about mmpmon's readings show only across all files of a replay. Two clusters may each
 * have a file system of one name, and those must not be added up. And a node's sum of all its file
 * systems must not count beside the parts. Either may show after results have gone out, and the
 * pass must then be made again. */
#ifndef IOP_RUNTIME_REPLAY_GPFS_CLUSTERS_H
#define IOP_RUNTIME_REPLAY_GPFS_CLUSTERS_H

#include "runtime/base/memory.h"
#include "runtime/base/names.h"
#include "runtime/plugin/state.h"

/* Starts out zeroed, and lasts through all passes. */
struct iop_gpfs {
    IOP_VECTOR(struct iop_gpfs_owner) owners; /* by the id of the file system's name */
    IOP_VECTOR(struct iop_gpfs_node) nodes;   /* by the id of the node's name */
    bool needs_another_pass, knows_all;
};

/* For each reading that has a cluster. Returns its file system's name, as NAME@CLUSTER if two
 * clusters have that. */
const struct iop_name *iop_gpfs_take(struct iop_gpfs *gpfs, struct iop_names *names,
                                     const struct iop_reading *reading);

/* Whether the sample is a sum whose parts are known too. */
bool iop_gpfs_is_repeat(struct iop_gpfs *gpfs, const struct iop_sample *sample);

/* After a whole pass: returns whether what it gave stands. */
bool iop_gpfs_end_pass(struct iop_gpfs *gpfs);

/* For the replay of the following hours. A file system keeps the name that it was stored under. */
void iop_gpfs_persist(struct iop_gpfs *gpfs, struct iop_state *state);

void iop_gpfs_free(struct iop_gpfs *gpfs);

#endif
