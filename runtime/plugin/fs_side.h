/* A file system is measured from a side, such as that of its clients or of its servers, and the
 * sides are never added up. So processors keep their state in a table whose key is both. */
#ifndef IOP_RUNTIME_PLUGIN_FS_SIDE_H
#define IOP_RUNTIME_PLUGIN_FS_SIDE_H

#include "runtime/plugin/state.h"

/* The first member of the struct that a processor keeps in the table. */
struct iop_fs_side {
    const struct iop_name *fs;
    enum iop_side side;
};

/* Starts out zeroed. The items are in the order of their names, with clients first. */
struct iop_fs_sides {
    void **item;
    size_t count, capacity;
    IOP_VECTOR(void *) by_name;
};

/* NULL if there is none. */
static inline void *iop_fs_sides_find(const struct iop_fs_sides *fs_sides,
                                      const struct iop_name *fs, enum iop_side side) {
    size_t index = 2 * (size_t)fs->id + side;
    return index < fs_sides->by_name.count ? fs_sides->by_name.item[index] : NULL;
}

void *iop_fs_sides_add(struct iop_fs_sides *fs_sides, const struct iop_name *fs, enum iop_side side,
                       size_t size) __attribute__((returns_nonnull));

/* Finds the item, or adds a zeroed one of `size` bytes. */
static inline void *iop_fs_sides_get(struct iop_fs_sides *fs_sides, const struct iop_name *fs,
                                     enum iop_side side, size_t size) {
    void *fs_side = iop_fs_sides_find(fs_sides, fs, side);
    return fs_side ? fs_side : iop_fs_sides_add(fs_sides, fs, side, size);
}

/* Frees it, after `release` unless that is NULL. */
void iop_fs_sides_remove(struct iop_fs_sides *fs_sides, void *fs_side,
                         void (*release)(void *fs_side));

void iop_fs_sides_persist(struct iop_fs_sides *fs_sides, struct iop_state *state, size_t size,
                          void (*persist)(void *fs_side, struct iop_state *state));
void iop_fs_sides_free(struct iop_fs_sides *fs_sides, void (*release)(void *fs_side));

#endif
