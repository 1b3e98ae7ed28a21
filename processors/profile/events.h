/* The entries of a sweep's queue. A key holds a time and, below it, the kind of event. */
#ifndef IOP_PROCESSORS_PROFILE_EVENTS_H
#define IOP_PROCESSORS_PROFILE_EVENTS_H

#include "runtime/util/heap.h"
#include "schemas/input.h"

/* In the order in which they take place at one instant. */
enum iop_event {
    IOP_SEGMENT_ENDS,
    IOP_WINDOW_CLOSES, /* the entry has its slot */
    IOP_WINDOW_OPENS,  /* the entry has its slot */
    IOP_TRAFFIC_BEGINS,
    IOP_SEGMENT_BEGINS,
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

#endif
