/* A sweep's queue. A key holds a time and, below it, the kind of event. */
#ifndef IOP_PROCESSORS_PROFILE_EVENTS_H
#define IOP_PROCESSORS_PROFILE_EVENTS_H

#include "processors/profile/segment.h"
#include "runtime/util/heap.h"

/* In the order in which they take place at one instant. */
enum iop_event {
    IOP_SEGMENT_ENDS,
    IOP_WINDOW_CLOSES, /* the entry has its slot */
    IOP_WINDOW_OPENS,  /* the entry has its slot */
    IOP_TRAFFIC_BEGINS,
    IOP_SEGMENT_BEGINS,
    IOP_EVENT_KINDS,
};

enum { IOP_EVENT_BITS = 3 };

static inline int64_t iop_event_key(iop_time time, enum iop_event event) {
    return time << IOP_EVENT_BITS | event;
}

static inline enum iop_event iop_event_kind(int64_t key) {
    return (enum iop_event)(key & ((1 << IOP_EVENT_BITS) - 1));
}

static inline iop_time iop_event_time(int64_t key) {
    return key >> IOP_EVENT_BITS;
}

static inline bool iop_event_has_segment(int64_t key) {
    return iop_event_kind(key) != IOP_WINDOW_CLOSES && iop_event_kind(key) != IOP_WINDOW_OPENS;
}

/* Agents read at the same instants, so segments that come in a row with one key share an entry, as
 * a chain. The heap then stays small, however many the nodes. Starts out zeroed. */
struct iop_events {
    struct iop_heap heap;
    struct iop_chain_end {
        int64_t key;
        struct iop_segment *segment; /* NULL if there is no chain to lengthen */
    } latest[IOP_EVENT_KINDS];
    bool is_first_taken; /* its place in the heap goes to the next new entry, which saves a step */
};

static inline void iop_events_add(struct iop_events *events, struct iop_segment *segment,
                                  iop_time time, enum iop_event event) {
    int64_t key = iop_event_key(time, event);
    struct iop_chain_end *latest = &events->latest[event];
    segment->next = NULL;
    if (latest->segment && latest->key == key) {
        latest->segment->next = segment;
    } else if (events->is_first_taken) {
        events->is_first_taken = false;
        events->heap.item[0].pointer = segment;
        iop_heap_postpone(&events->heap, key);
    } else {
        iop_heap_push(&events->heap, (struct iop_heap_entry){ key, .pointer = segment });
    }
    *latest = (struct iop_chain_end){ key, segment };
}

/* The chain of the first entry. Its segments may be added again, for later, until it is dropped. */
static inline struct iop_segment *iop_events_take_chain(struct iop_events *events) {
    struct iop_heap_entry first = events->heap.item[0];
    struct iop_chain_end *latest = &events->latest[iop_event_kind(first.key)];
    if (latest->key == first.key)
        latest->segment = NULL;
    events->is_first_taken = true;
    return first.pointer;
}

static inline void iop_events_drop_chain(struct iop_events *events) {
    if (events->is_first_taken)
        iop_heap_pop(&events->heap);
    events->is_first_taken = false;
}

/* NULL for a window's event. */
static inline struct iop_segment *iop_event_chain(const struct iop_heap_entry *entry) {
    return iop_event_has_segment(entry->key) ? entry->pointer : NULL;
}

#endif
