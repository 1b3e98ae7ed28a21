/* Two things about mmpmon's readings show only across all files of a replay. Two clusters may each
 * have a file system of one name, and those must not be added up. And a node's sum of all its file
 * systems must not count beside the parts. Either may show after results have gone out, and the
 * pass must then be made again. */
#ifndef IOP_RUNTIME_REPLAY_GPFS_CLUSTERS_H
#define IOP_RUNTIME_REPLAY_GPFS_CLUSTERS_H

#include "runtime/base/memory.h"
#include "runtime/base/names.h"
#include "runtime/plugin/state.h"

struct iop_gpfs_owner {
    const struct iop_name *fs, *cluster; /* the first that was seen to have it */
    bool has_several;
    bool keeps_name; /* an earlier replay has stored that cluster's under the plain name */
};

/* Both are 0 while it is empty. */
struct iop_gpfs_span {
    iop_time first, last;
};

struct iop_gpfs_node {
    const struct iop_name *name;
    struct iop_gpfs_span parts; /* of its readings of single file systems */
    struct iop_gpfs_span sums;  /* of those samples of the sum that this pass has given */
};

/* Starts out zeroed, and lasts through all passes. */
struct iop_gpfs {
    IOP_VECTOR(struct iop_gpfs_owner) owners; /* by the id of the file system's name */
    IOP_VECTOR(struct iop_gpfs_node) nodes;   /* by the id of the node's name */
    bool needs_another_pass, knows_all;
};

/* The general cases of the two functions below. */
const struct iop_name *iop_gpfs_take_any(struct iop_gpfs *gpfs, struct iop_names *names,
                                         const struct iop_name *node_name,
                                         const struct iop_reading *reading);
bool iop_gpfs_sum_has_parts(struct iop_gpfs *gpfs, const struct iop_sample *sample);

/* For each reading that has a cluster, with the final name of its node. Returns its file system's
 * name, as NAME@CLUSTER if two clusters have that. */
static inline const struct iop_name *iop_gpfs_take(struct iop_gpfs *gpfs, struct iop_names *names,
                                                   const struct iop_name *node,
                                                   const struct iop_reading *reading) {
    if (reading->fs->id < gpfs->owners.count && node->id < gpfs->nodes.count) {
        const struct iop_gpfs_owner *owner = &gpfs->owners.item[reading->fs->id];
        struct iop_gpfs_span *parts = &gpfs->nodes.item[node->id].parts;
        if (owner->cluster == reading->cluster && !owner->has_several && parts->last &&
            reading->time >= parts->last) {
            parts->last = reading->time;
            return reading->fs;
        }
    }
    return iop_gpfs_take_any(gpfs, names, node, reading);
}

/* Whether the sample is a sum whose parts are known too. */
static inline bool iop_gpfs_is_repeat(struct iop_gpfs *gpfs, const struct iop_sample *sample) {
    return sample->fs->length == strlen(IOP_ALL_GPFS) &&
           memcmp(sample->fs->text, IOP_ALL_GPFS, strlen(IOP_ALL_GPFS)) == 0 &&
           iop_gpfs_sum_has_parts(gpfs, sample);
}

/* After a whole pass: returns whether what it gave stands. */
bool iop_gpfs_end_pass(struct iop_gpfs *gpfs);

/* For the replay of the following hours. A file system keeps the name that it was stored under. */
void iop_gpfs_persist(struct iop_gpfs *gpfs, struct iop_state *state);

void iop_gpfs_free(struct iop_gpfs *gpfs);

#endif
