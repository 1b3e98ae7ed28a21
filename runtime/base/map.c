#include "runtime/base/map.h"

#include "runtime/base/memory.h"

struct iop_map_slot {
    uint64_t hash;
    void *key, *value;
    size_t size;
};

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

uint64_t iop_hash(const void *bytes, size_t size) {
    const unsigned char *at = bytes;
    uint64_t hash = size, word = 0;
    for (; size >= 8; at += 8, size -= 8) {
        memcpy(&word, at, 8);
        hash = mix(hash, word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | *at++;
    return mix(mix(hash, word), 0);
}

/* The slot that has the key, or the empty one where it belongs. */
static struct iop_map_slot *find(const struct iop_map *map, const void *key, size_t size,
                                 uint64_t hash) {
    for (size_t i = hash;; i++) {
        struct iop_map_slot *slot = &map->slot[i & (map->capacity - 1)];
        if (!slot->key ||
            (slot->hash == hash && slot->size == size && memcmp(slot->key, key, size) == 0))
            return slot;
    }
}

static void grow(struct iop_map *map) {
    struct iop_map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : 8;
    map->slot = iop_alloc(map->capacity * sizeof *map->slot);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slot[i].key)
            *find(map, old.slot[i].key, old.slot[i].size, old.slot[i].hash) = old.slot[i];
    free(old.slot);
}

void *iop_map_get(const struct iop_map *map, const void *key, size_t size) {
    return map->count ? find(map, key, size, iop_hash(key, size))->value : NULL;
}

void iop_map_put(struct iop_map *map, const void *key, size_t size, void *value) {
    if (2 * map->count >= map->capacity)
        grow(map);
    uint64_t hash = iop_hash(key, size);
    struct iop_map_slot *slot = find(map, key, size, hash);
    if (!slot->key) {
        void *kept = map->borrows_keys ? (void *)key : memcpy(iop_alloc(size), key, size);
        *slot = (struct iop_map_slot){ hash, kept, NULL, size };
        map->count++;
    }
    slot->value = value;
}

void iop_map_remove(struct iop_map *map, const void *key, size_t size) {
    struct iop_map_slot *hole = map->count ? find(map, key, size, iop_hash(key, size)) : NULL;
    if (!hole || !hole->key)
        return;
    if (!map->borrows_keys)
        free(hole->key);
    *hole = (struct iop_map_slot){ 0 };
    map->count--;
    /* The entries after it may have been placed past the hole, so place them again. */
    size_t mask = map->capacity - 1;
    for (size_t i = (size_t)(hole - map->slot) + 1; map->slot[i & mask].key; i++) {
        struct iop_map_slot moved = map->slot[i & mask];
        map->slot[i & mask] = (struct iop_map_slot){ 0 };
        *find(map, moved.key, moved.size, moved.hash) = moved;
    }
}

void iop_map_free(struct iop_map *map) {
    for (size_t i = 0; i < map->capacity && !map->borrows_keys; i++)
        free(map->slot[i].key);
    free(map->slot);
    *map = (struct iop_map){ 0 };
}
