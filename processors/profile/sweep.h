/* The windows of one file system, and the time up to which they have taken their samples. Each
 * window has its own queue of breakpoints. A sweep takes one window after the other up to the same
 * time, so that its loop works on one job's memory at once. Between two breakpoints all rates are
 * constant, so they are integrated exactly, at a cost that follows the samples and not the time. */
#ifndef IOP_PROCESSORS_PROFILE_SWEEP_H
#define IOP_PROCESSORS_PROFILE_SWEEP_H

#include "processors/profile/finished.h"
#include "processors/profile/late.h"
#include "runtime/plugin/fs_side.h"
#include "schemas/records/input.h"

/* Starts out zeroed. */
struct iop_sweep {
    struct iop_fs_side key;
    struct iop_window_context context;
    IOP_VECTOR(struct iop_window *) windows;
    struct iop_sparse window_by_slot;
    struct iop_finished_windows finished; /* which are in neither of those */
    bool has_every_run;                   /* rather than only those that have had a sample here */
    bool is_forgotten; /* its file system has gone, and it waits only for its jobs to end */
    /* While a job feed is behind, a copy goes ahead with the provisional samples. */
    struct iop_sweep *draft;
    struct iop_late_traffic late;
    IOP_VECTOR(uint32_t) closed; /* slots whose final profile is due, or due again */
    iop_time swept;              /* all breakpoints before this are taken */
    iop_time latest;             /* the end of the latest sample */
    iop_time last_mark;          /* of the periodic reports */
    iop_time next_result;        /* no final profile falls due before this */
    struct iop_traffic traffic;
};

/* Adds a zeroed one, or unpacks a finished one. */
struct iop_window *iop_sweep_add_window(struct iop_sweep *sweep, uint32_t slot);

/* NULL if there is none. A finished one is unpacked. */
static inline struct iop_window *iop_sweep_window(struct iop_sweep *sweep, uint32_t slot) {
    struct iop_window *window = iop_sparse_get(&sweep->window_by_slot, slot);
    return window || !iop_finished_at(&sweep->finished, slot) ? window
                                                              : iop_sweep_add_window(sweep, slot);
}

/* Packs a window that is final and waits for nothing, which destroys it. Others stay as they are.
 */
void iop_sweep_pack(struct iop_sweep *sweep, struct iop_window *window);

/* The same for all, once the steps that need no longer wait are integrated. */
void iop_sweep_pack_all(struct iop_sweep *sweep);

void iop_sweep_remove_window(struct iop_sweep *sweep, struct iop_window *window);

/* Sets or changes the times of a window that is in `windows`. */
void iop_sweep_schedule(struct iop_sweep *sweep, struct iop_window *window, iop_time start,
                        iop_time end);

/* A share without a window counts only in the traffic. */
void iop_sweep_add(struct iop_sweep *sweep, const struct iop_attribution *attribution);

/* Takes every breakpoint before `time`, and the ends at it. This looks at every window, so it is
 * not for every small step of a watermark. */
void iop_sweep_to(struct iop_sweep *sweep, const struct iop_run_table *runs, iop_time time);

/* Gives the windows the traffic that has come late, if it is time for that or `now` is set. */
void iop_sweep_apply_late(struct iop_sweep *sweep, iop_time time, bool now);

/* A time before which no window is open, from `swept` on; 0 if one is open now. */
iop_time iop_sweep_first_busy(const struct iop_sweep *sweep);

/* Brings an open window up to a time that has been swept. */
void iop_sweep_catch_up(struct iop_sweep *sweep, struct iop_window *window, iop_time time);

/* Puts what is still queued for a window into its totals, for its last profile. */
void iop_sweep_detach(struct iop_sweep *sweep, struct iop_window *window);

void iop_sweep_drop_draft(struct iop_sweep *sweep);
void iop_sweep_free(void *fs_side);

#endif
