/* This priority queue is for items that mostly come in order. Those that do are linked into a run,
 * and a heap merges the runs. So an item usually costs a constant time, and at worst what it would
 * in a heap. */
#ifndef IOP_RUNTIME_BASE_QUEUE_H
#define IOP_RUNTIME_BASE_QUEUE_H

#include "runtime/base/heap.h"

/* The first member of an item. */
struct iop_link {
    struct iop_link *next;
    int64_t next_key; /* here, so that the next item need not be loaded to find its turn */
};

enum { IOP_QUEUE_DOORS = 4 };

/* Starts out zeroed. */
struct iop_queue {
    struct iop_heap runs; /* the first item of each */
    struct iop_run_end {
        struct iop_link *item; /* NULL if there is no run to lengthen */
        int64_t key;
    } latest[IOP_QUEUE_DOORS];
};

/* The least key, or INT64_MAX. */
static inline int64_t iop_queue_least(const struct iop_queue *queue) {
    return iop_heap_least(&queue->runs);
}

/* Sequences that are each in order, but not with each other, should use a door each. */
static inline void iop_queue_add(struct iop_queue *queue, size_t door, struct iop_link *item,
                                 int64_t key) {
    struct iop_run_end *latest = &queue->latest[door];
    item->next = NULL;
    if (latest->item && latest->key <= key)
        *latest->item = (struct iop_link){ item, key };
    else
        iop_heap_push(&queue->runs, (struct iop_heap_entry){ key, .pointer = item });
    *latest = (struct iop_run_end){ item, key };
}

/* The least item, or NULL. */
static inline void *iop_queue_first(const struct iop_queue *queue) {
    return queue->runs.count ? queue->runs.item[0].pointer : NULL;
}

/* Takes the least item out, and starts to load `size` bytes of the next but one. */
static inline void *iop_queue_take(struct iop_queue *queue, size_t size) {
    struct iop_link *item = queue->runs.item[0].pointer;
    if (item->next) {
        queue->runs.item[0].pointer = item->next;
        iop_heap_postpone(&queue->runs, item->next_key);
    } else {
        iop_heap_pop(&queue->runs);
        for (size_t door = 0; door < IOP_QUEUE_DOORS; door++)
            if (queue->latest[door].item == item)
                queue->latest[door].item = NULL;
    }
    const struct iop_link *first = iop_queue_first(queue);
    if (first && first->next)
        iop_prefetch(first->next, size);
    return item;
}

/* Runs the statement for each item, in no order. It may free the item. */
#define IOP_EACH_QUEUED(item, queue)                                             \
    IOP_EACH (item##_run, (queue).runs)                                          \
        for (struct iop_link *item##_next = item##_run->pointer, *(item) = NULL; \
             ((item) = item##_next) && (item##_next = (item)->next, true);)

#endif
