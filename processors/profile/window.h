/* All that is kept for one job on one file system and side. Its size depends on the job's nodes,
 * and not on its length. */
#ifndef IOP_PROCESSORS_PROFILE_WINDOW_H
#define IOP_PROCESSORS_PROFILE_WINDOW_H

#include "processors/profile/rates.h"
#include "processors/profile/targets.h"
#include "processors/profile/traffic.h"

#include <stddef.h>

/* The least and the highest rate among a job's nodes, kept up to date in logarithmic time. It
 * starts out zeroed, with every rate zero. */
struct iop_extremes {
    struct iop_rate_range *tree;
    size_t leaves, nonzero;
};

/* What a node's totals are kept of, beside the counters up to IOP_CLOSES. */
enum { IOP_NODE_META = IOP_CLOSES + 1, IOP_NODE_GETXATTR, IOP_NODE_TIMES, IOP_NODE_TOTALS };

struct iop_window_node {
    iop_pair rate[IOP_TRANSFER_FLOWS / 2];
    struct iop_segment *last;  /* its latest segment, until that has ended */
    iop_time covered;          /* the end of its latest segment */
    uint32_t rates, observers; /* segments in effect */
    uint32_t tracks;
    uint32_t number; /* among the run's nodes, or the file system's targets */
    uint64_t present;
    uint64_t total[IOP_NODE_TOTALS]; /* IOP_NODE_META is without getxattr */
};

struct iop_window_transfer {
    uint64_t bytes_low, bytes_high;
    double small_ops;
    IOP_VECTOR(uint64_t) ops_by_size;
    struct iop_extremes extremes;
};

struct iop_window {
    uint32_t slot, place; /* the second among its sweep's windows */
    struct iop_rate_terms terms;
    uint64_t small;      /* as it was when the job began */
    iop_time start, end; /* the end is IOP_NO_TIME while it runs */
    iop_time clock;      /* all before this is in `rates` */
    bool opened, final, revised;
    bool published;     /* a profile has gone out, so it must be replaced even by an empty one */
    bool lacks_traffic; /* the file system's traffic at its start or its end is not known */
    uint64_t revision;
    iop_time next_report, next_whole;
    struct iop_queue segments; /* by their next breakpoint */

    /* Only those that were heard: one node of a large job may have a thousand file systems. */
    IOP_VECTOR(struct iop_window_node) nodes;
    struct iop_sparse places; /* 1 + a node's index, by its number */
    uint64_t observed_nodes;
    struct iop_rate_sums sums[IOP_FLOWS / 2];
    struct iop_rate_step now; /* what has been in effect since `clock` */
    struct iop_traffic_totals traffic_at_start, traffic;
    struct iop_sum target_seconds; /* the file system's, at `clock` */

    iop_time interval;
    struct iop_rate_history rates;
    double unrated_time; /* node-microseconds of samples that are too long for a rate */

    uint32_t doubts;
    bool has_mean_sizes; /* some requests were taken to have the mean size of their sample */
    bool has_own_samples, has_shares; /* by the job's id; of what a shared node did */
    struct iop_counters totals;
    _Alignas(16) double unrounded[IOP_FLOWS];
    struct iop_window_transfer transfer[IOP_DIRECTIONS];
};

/* What the windows of one file system have in common. */
struct iop_window_context {
    struct iop_segment_pool pool;
    struct iop_targets targets; /* only on the server side */
    iop_time revisable;         /* late samples may yet come from then on */
};

static inline bool iop_window_has_segments(const struct iop_window *window) {
    return iop_queue_first(&window->segments);
}

/* NULL if it has not been heard. */
static inline struct iop_window_node *iop_window_node(const struct iop_window *window,
                                                      uint32_t number) {
    uintptr_t place = (uintptr_t)iop_sparse_get(&window->places, number);
    return place ? &window->nodes.item[place - 1] : NULL;
}

struct iop_window_node *iop_window_add_node(struct iop_window *window, uint32_t number);

void iop_window_set_width(struct iop_window *window, uint64_t width);

/* Queues the breakpoints of a segment, which is the node's latest. */
void iop_window_queue(struct iop_window *window, struct iop_segment *segment);
/* Takes every breakpoint before `time`, and the ends at it. Returns whether that changed the
 * totals of a final window. */
bool iop_window_sweep(struct iop_window *window, struct iop_window_context *context, iop_time time);
/* The rates in effect have held up to `time`. */
void iop_window_advance(struct iop_window *window, const struct iop_window_context *context,
                        iop_time time);

/* Adds the part of a segment that lies before the window's clock. */
void iop_window_add_late(struct iop_window *window, const struct iop_segment *segment,
                         iop_time until);

/* So many more targets turn out to have been observed in past time. */
void iop_window_observe_late(struct iop_window *window, iop_time from, iop_time to, double targets);

/* The job has turned out to end before the window's clock. */
void iop_window_cut(struct iop_window *window);

/* Adds a segment to the totals. */
void iop_window_settle(struct iop_window *window, const struct iop_segment *segment);

/* After a load: makes what is not saved. Returns false if the window makes no sense. */
bool iop_window_resume(struct iop_window *window);
void iop_window_destroy(struct iop_window *window);

#endif
