/* A heap gives its items back with the least key first. It is in line, because every sample passes
 * through several. Each entry has four children, which halves the steps that must wait for each
 * other. */
#ifndef IOP_RUNTIME_BASE_HEAP_H
#define IOP_RUNTIME_BASE_HEAP_H

#include "runtime/base/memory.h"

#include <stdint.h>

struct iop_heap_entry {
    int64_t key;
    union {
        void *pointer;
        uint64_t index;
    };
};

/* Starts out zeroed. item[0] is the least entry. Free `item` when done. */
struct iop_heap {
    struct iop_heap_entry *item;
    size_t count, capacity;
};

/* The least key, or INT64_MAX. */
static inline int64_t iop_heap_least(const struct iop_heap *heap) {
    return heap->count ? heap->item[0].key : INT64_MAX;
}

static inline void iop_heap_push(struct iop_heap *heap, struct iop_heap_entry entry) {
    size_t at = heap->count;
    if (at < heap->capacity)
        heap->count++;
    else
        IOP_EXTEND(*heap, at + 1);
    for (; at > 0 && entry.key < heap->item[(at - 1) / 4].key; at = (at - 1) / 4)
        heap->item[at] = heap->item[(at - 1) / 4];
    heap->item[at] = entry;
}

static inline size_t iop_heap_least_child(const struct iop_heap *heap, size_t first) {
    const struct iop_heap_entry *item = heap->item;
    size_t least = first;
    if (first + 4 > heap->count) {
        for (size_t i = first + 1; i < heap->count; i++)
            least = item[i].key < item[least].key ? i : least;
        return least;
    }
    /* By arithmetic, since no branch here could be predicted. */
    size_t left = first + (item[first + 1].key < item[first].key);
    size_t right = first + 2 + (item[first + 3].key < item[first + 2].key);
    return left + (right - left) * (item[right].key < item[left].key);
}

/* Gives the least entry a new key. */
static inline void iop_heap_postpone(struct iop_heap *heap, int64_t key) {
    struct iop_heap_entry *item = heap->item, entry = item[0];
    size_t at = 0;
    for (size_t child = 1; child < heap->count; at = child, child = 4 * child + 1) {
        child = iop_heap_least_child(heap, child);
        if (key <= item[child].key)
            break;
        item[at] = item[child];
    }
    entry.key = key;
    item[at] = entry;
}

static inline struct iop_heap_entry iop_heap_pop(struct iop_heap *heap) {
    struct iop_heap_entry least = heap->item[0];
    heap->item[0] = heap->item[--heap->count];
    iop_heap_postpone(heap, heap->item[0].key);
    return least;
}

#endif
