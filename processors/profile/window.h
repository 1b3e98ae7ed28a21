/* All that is kept for one job on one file system and side. Its size depends on the job's nodes,
 * and not on its length. */
#ifndef IOP_PROCESSORS_PROFILE_WINDOW_H
#define IOP_PROCESSORS_PROFILE_WINDOW_H

#include "processors/profile/activity.h"
#include "processors/profile/extremes.h"
#include "processors/profile/timeline.h"

/* What the whole file system has done so far. A job's run is the difference of two of these. */
enum { IOP_TRAFFIC_BYTES, IOP_TRAFFIC_OPS, IOP_TRAFFIC_OPENS, IOP_TRAFFIC_TARGETS, IOP_TRAFFICS };

struct iop_traffic {
    struct iop_sum sum[IOP_TRAFFICS]; /* TARGETS counts observed target-seconds */
};

struct iop_window_node {
    double rate[IOP_TRANSFER_FLOWS];
    uint32_t rates, observers; /* segments in effect */
    uint32_t tracks;
    uint64_t present;
    uint64_t total[IOP_CLOSES + 1], meta_ops;
    struct iop_segment *idle; /* its latest segment if that is idle, to be lengthened */
};

struct iop_window_transfer {
    uint64_t bytes_low, bytes_high;
    double small_ops;
    IOP_VECTOR(uint64_t) ops_by_size;
    struct iop_extremes extremes;
};

struct iop_window {
    uint32_t slot;
    bool is_server;
    bool has_timeline;
    uint64_t threshold, small; /* as they were when the job began */
    iop_time start, end;       /* the end is IOP_NO_TIME while it runs */
    iop_time clock;            /* all before this is integrated */
    bool opened, final, revised;
    uint64_t revision;
    iop_time next_report;
    uint64_t queued; /* its segments in the sweep */

    uint64_t width; /* the number of nodes, or of data targets */
    IOP_VECTOR(struct iop_window_node) nodes;
    uint64_t observed_nodes;
    struct iop_rate_sum rate[IOP_FLOW_OPENS];
    struct iop_traffic traffic_at_start, traffic;

    iop_time interval;
    double observed_time, peak[IOP_TRANSFER_FLOWS];
    double unrated_time; /* like `observed_time`, of samples that are too long for a rate */
    struct iop_tracks tracks;
    struct iop_bins bins;

    uint32_t doubts;
    struct iop_counters totals;
    double unrounded[IOP_FLOWS];
    struct iop_window_transfer transfer[IOP_DIRECTIONS];
};

void iop_window_set_width(struct iop_window *window, uint64_t width);
void iop_window_note_interval(struct iop_window *window, iop_time interval);

/* Integrates the rates in effect up to `time`. */
void iop_window_advance(struct iop_window *window, iop_time time,
                        const struct iop_traffic *traffic);

/* Puts a segment's rates into effect (sign 1), or takes them out again (-1). */
void iop_window_apply(struct iop_window *window, const struct iop_segment *segment, int sign);

/* Adds a segment to the totals. */
void iop_window_settle(struct iop_window *window, const struct iop_segment *segment);

void iop_window_persist(struct iop_window *window, struct iop_state *state);
void iop_window_destroy(struct iop_window *window);

#endif
