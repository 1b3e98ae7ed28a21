/* A map is a hash table from byte strings to pointers. It is the general look-up by key, for job
 * ids and whatever else has no interned name. */
#ifndef IOP_RUNTIME_BASE_MAP_H
#define IOP_RUNTIME_BASE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts out zeroed. It copies its keys, and does not own its values, which are never NULL. */
struct iop_map {
    struct iop_map_slot *slot;
    size_t count, capacity;
    bool borrows_keys; /* may be set while it is empty, if the keys outlive their entries */
};

uint64_t iop_hash(const void *bytes, size_t size);

void *iop_map_get(const struct iop_map *map, const void *key, size_t size);
void iop_map_put(struct iop_map *map, const void *key, size_t size, void *value);
void iop_map_remove(struct iop_map *map, const void *key, size_t size);
void iop_map_free(struct iop_map *map);

#endif
