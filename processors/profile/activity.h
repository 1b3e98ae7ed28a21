/* Busy and idle time at every threshold at once. A track is one threshold for reads, writes or
 * either, and is one bit of a mask. */
#ifndef IOP_PROCESSORS_PROFILE_ACTIVITY_H
#define IOP_PROCESSORS_PROFILE_ACTIVITY_H

#include "runtime/plugin/contract.h"

/* Whether bursts recur, judged from the times between the starts of the latest ones. */

/* Starts out zeroed. */
struct iop_period {
    IOP_VECTOR(iop_time) starts;
};

enum {
    IOP_EITHER = IOP_DIRECTIONS,
    IOP_WAYS,                      /* read, write, either */
    IOP_LEVEL_CHOSEN = IOP_LEVELS, /* the configured threshold, after the fixed ones */
    IOP_TRACKS = (IOP_LEVELS + 1) * IOP_WAYS,
};

#define IOP_TRACK(level, way) ((size_t)(level) * IOP_WAYS + (way))

struct iop_bursts {
    double bytes, bytes_max, bytes_now;
    struct iop_period period;
};

/* Starts out zeroed. */
struct iop_tracks {
    uint32_t active[IOP_TRACKS]; /* nodes, at present */
    uint32_t any_active;         /* the tracks where that is above zero */
    uint32_t was_busy;
    iop_time elapsed;
    iop_time busy[IOP_TRACKS];
    double node_time[IOP_TRACKS]; /* active nodes times microseconds, while busy */
    uint32_t busy_runs[IOP_TRACKS], idle_runs[IOP_TRACKS];
    struct iop_bursts bursts[IOP_WAYS];
};

/* The tracks on which these rates of bytes and ops count as active, with each threshold divided
 * by `spread`. */
uint32_t iop_tracks_above(const double *rate, double threshold, double spread);

/* One node's mask changes. */
void iop_tracks_change(struct iop_tracks *tracks, uint32_t before, uint32_t after);

/* Time passes, with the job busy on the tracks in `busy`, so many nodes active on each, and these
 * summed rates. */
void iop_tracks_advance(struct iop_tracks *tracks, uint32_t busy, const uint32_t *active,
                        iop_time duration, const double *rate);

void iop_tracks_report(const struct iop_tracks *tracks, size_t way, uint64_t nodes,
                       iop_time interval, bool has_ops, struct iop_pattern *pattern);

struct iop_tracks iop_tracks_copy(const struct iop_tracks *tracks);
void iop_tracks_persist(struct iop_tracks *tracks, struct iop_state *state);
void iop_tracks_free(struct iop_tracks *tracks);

#endif
