/* What takes place in a sweep. A key holds a time and, below it, the kind of event. */
#ifndef IOP_PROCESSORS_PROFILE_EVENTS_H
#define IOP_PROCESSORS_PROFILE_EVENTS_H

#include "schemas/records/input.h"

/* In the order in which they take place at one instant. */
enum iop_sweep_event {
    IOP_SEGMENT_ENDS,
    IOP_WINDOW_CLOSES,
    IOP_WINDOW_OPENS,
    IOP_TRAFFIC_BEGINS,
    IOP_SEGMENT_BEGINS,
};

enum { IOP_EVENT_BITS = 3 };

static inline int64_t iop_event_key(iop_time time, enum iop_sweep_event event) {
    return time << IOP_EVENT_BITS | event;
}

static inline enum iop_sweep_event iop_event_kind(int64_t key) {
    return (enum iop_sweep_event)(key & ((1 << IOP_EVENT_BITS) - 1));
}

static inline iop_time iop_event_time(int64_t key) {
    return key >> IOP_EVENT_BITS;
}

#endif
