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

/* How many nodes are active on each track. One more makes a round number for vector instructions.
 */
struct iop_active_nodes {
    _Alignas(16) int32_t on[IOP_TRACKS + 1];
    uint32_t any; /* the tracks where that is above zero */
};

/* Starts out zeroed. */
struct iop_tracks {
    _Alignas(16) double node_time[IOP_TRACKS + 1]; /* active nodes times microseconds, while busy */
    uint32_t was_busy;
    iop_time elapsed;
    struct iop_bursts bursts[IOP_WAYS];
    /* The rest changes only when a track turns busy or idle. */
    iop_time counted; /* the part of `elapsed` that is in `busy` */
    iop_time busy[IOP_TRACKS];
    uint32_t busy_runs[IOP_TRACKS], idle_runs[IOP_TRACKS];
};

/* The tracks on which these rates count as active, with each threshold divided by `spread`. */
static inline uint32_t iop_tracks_above(iop_pair bytes, iop_pair ops, double threshold,
                                        double spread) {
    const iop_pair_mask way = { 1 << IOP_READ | 1 << IOP_EITHER, 1 << IOP_WRITE | 1 << IOP_EITHER };
    iop_pair_mask tracks = ((bytes > 0) & way << IOP_TRACK(IOP_LEVEL_ZERO, 0)) |
                           ((bytes > 0x1p17 / spread) & way << IOP_TRACK(IOP_LEVEL_128KIB, 0)) |
                           ((bytes > 0x1p20 / spread) & way << IOP_TRACK(IOP_LEVEL_1MIB, 0)) |
                           ((ops > 0) & way << IOP_TRACK(IOP_LEVEL_ANY_OP, 0)) |
                           ((bytes > threshold / spread) & way << IOP_TRACK(IOP_LEVEL_CHOSEN, 0));
    return (uint32_t)(tracks[IOP_READ] | tracks[IOP_WRITE]);
}

/* One node's mask changes. */
void iop_active_nodes_change(struct iop_active_nodes *active, uint32_t before, uint32_t after);

/* Time passes with so many nodes active, and these summed rates. The job is busy on the tracks in
 * `busy`. */
void iop_tracks_advance(struct iop_tracks *tracks, uint32_t busy,
                        const struct iop_active_nodes *active, iop_time duration,
                        const double *rate);

void iop_tracks_report(const struct iop_tracks *tracks, size_t way, uint64_t nodes,
                       iop_time interval, bool has_ops, struct iop_pattern *pattern);

struct iop_tracks iop_tracks_copy(const struct iop_tracks *tracks);
/* With the nodes that are active at present. */
void iop_tracks_persist(struct iop_tracks *tracks, struct iop_active_nodes *active,
                        struct iop_state *state);
void iop_tracks_free(struct iop_tracks *tracks);

#endif
