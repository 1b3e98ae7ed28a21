/* One file system's breakpoints, taken in order of time as the watermark passes them. */
#ifndef IOP_PROCESSORS_PROFILE_SWEEP_H
#define IOP_PROCESSORS_PROFILE_SWEEP_H

#include "processors/profile/events.h"
#include "processors/profile/window.h"
#include "runtime/plugin/lane.h"

struct iop_target {
    uint32_t observers;
    bool counted; /* among the data targets that have reported */
};

/* Starts out zeroed. */
struct iop_sweep {
    struct iop_lane key;
    struct iop_queue segments; /* by their next event */
    struct iop_heap borders;   /* the events of windows, with their slots */
    struct iop_segment_pool pool;
    IOP_VECTOR(struct iop_window *) windows; /* by slot */
    IOP_VECTOR(uint32_t) closed;             /* slots whose final profile is due, or due again */
    iop_time swept;                          /* nothing before this can be changed */
    iop_time latest;                         /* the end of the latest sample */
    iop_time last_mark;                      /* of the periodic reports */

    iop_time clock; /* of `traffic` */
    struct iop_traffic traffic;
    struct iop_rate_sum traffic_rate[IOP_TRAFFICS];

    /* Only on the server side. */
    IOP_VECTOR(struct iop_target) targets;
    struct iop_roster roster;
    uint64_t data_targets;
    iop_time interval;
};

/* Sets or changes the times of a window that is in `windows`. */
void iop_sweep_schedule(struct iop_sweep *sweep, struct iop_window *window, iop_time start,
                        iop_time end);

/* The windows of the shares must be there. */
void iop_sweep_add(struct iop_sweep *sweep, const struct iop_attribution *attribution);

/* Takes every breakpoint before `time`, and the ends at it. */
void iop_sweep_to(struct iop_sweep *sweep, iop_time time);

/* A time before which no window is open, from `swept` on; 0 if one is open now. */
iop_time iop_sweep_first_busy(const struct iop_sweep *sweep);

/* Brings an open window up to a time that has been swept. */
void iop_sweep_catch_up(struct iop_sweep *sweep, struct iop_window *window, iop_time time);

/* Puts what is still queued for a window into its totals, so that it can be destroyed. */
void iop_sweep_detach(struct iop_sweep *sweep, struct iop_window *window);

void iop_sweep_persist(void *lane, struct iop_state *state);
void iop_sweep_free(void *lane);

#endif
