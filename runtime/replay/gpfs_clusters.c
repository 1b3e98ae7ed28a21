#include "runtime/replay/gpfs_clusters.h"

static void widen(struct iop_gpfs_span *span, iop_time from, iop_time to) {
    span->first = span->last ? IOP_MIN(span->first, from) : from;
    span->last = IOP_MAX(span->last, to);
}

static bool overlaps(struct iop_gpfs_span a, struct iop_gpfs_span b) {
    return a.first < b.last && b.first < a.last;
}

const struct iop_name *iop_gpfs_take_any(struct iop_gpfs *gpfs, struct iop_names *names,
                                         const struct iop_name *node_name,
                                         const struct iop_reading *reading) {
    struct iop_gpfs_owner *owner = &IOP_AT(gpfs->owners, reading->fs->id);
    struct iop_gpfs_node *node = &IOP_AT(gpfs->nodes, node_name->id);
    node->name = node_name;
    widen(&node->parts, reading->time, reading->time);
    owner->fs = reading->fs;
    owner->cluster = owner->cluster ? owner->cluster : reading->cluster;
    if (owner->cluster != reading->cluster && !owner->has_several)
        owner->has_several = gpfs->needs_another_pass = true;
    bool is_plain =
        !owner->has_several || (owner->keeps_name && owner->cluster == reading->cluster);
    return is_plain ? reading->fs : iop_fs_of_cluster(names, reading->fs, reading->cluster);
}

bool iop_gpfs_sum_has_parts(struct iop_gpfs *gpfs, const struct iop_sample *sample) {
    struct iop_gpfs_node *node = &IOP_AT(gpfs->nodes, sample->node->id);
    if (overlaps(node->parts, (struct iop_gpfs_span){ sample->t0, sample->t1 }))
        return true;
    widen(&node->sums, sample->t0, sample->t1);
    return false;
}

/* After one whole pass all is known, so the second always stands. */
bool iop_gpfs_end_pass(struct iop_gpfs *gpfs) {
    IOP_EACH (node, gpfs->nodes)
        gpfs->needs_another_pass |= overlaps(node->parts, node->sums);
    bool stands = !gpfs->needs_another_pass || gpfs->knows_all;
    gpfs->knows_all = true;
    return stands;
}

static void persist_owner(struct iop_gpfs_owner *owner, struct iop_state *state) {
    iop_state_name(state, &owner->fs);
    iop_state_name(state, &owner->cluster);
    iop_state_bool(state, &owner->has_several);
    iop_state_bool(state, &owner->keeps_name);
}

static void persist_node(struct iop_gpfs_node *node, struct iop_state *state) {
    iop_state_name(state, &node->name);
    iop_state_i64(state, &node->parts.first);
    iop_state_i64(state, &node->parts.last);
}

static void load(struct iop_gpfs *gpfs, struct iop_state *state) {
    for (struct iop_gpfs_owner owner = { 0 }; iop_state_has(state, false);) {
        persist_owner(&owner, state);
        owner.keeps_name |= !owner.has_several;
        if (iop_state_require(state, owner.fs && owner.cluster))
            IOP_AT(gpfs->owners, owner.fs->id) = owner;
    }
    for (struct iop_gpfs_node node = { 0 }; iop_state_has(state, false);) {
        persist_node(&node, state);
        if (iop_state_require(state, node.name != NULL))
            IOP_AT(gpfs->nodes, node.name->id) = node;
    }
}

void iop_gpfs_persist(struct iop_gpfs *gpfs, struct iop_state *state) {
    if (state->loading) {
        load(gpfs, state);
        return;
    }
    IOP_EACH (owner, gpfs->owners)
        if (owner->fs && iop_state_has(state, true))
            persist_owner(owner, state);
    iop_state_has(state, false);
    IOP_EACH (node, gpfs->nodes)
        if (node->name && iop_state_has(state, true))
            persist_node(node, state);
    iop_state_has(state, false);
}

void iop_gpfs_free(struct iop_gpfs *gpfs) {
    free(gpfs->owners.item);
    free(gpfs->nodes.item);
}
