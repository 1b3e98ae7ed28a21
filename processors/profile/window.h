/* All that is kept for one job on one file system and side. Its size depends on the job's nodes,
 * and not on its length. */
#ifndef IOP_PROCESSORS_PROFILE_WINDOW_H
#define IOP_PROCESSORS_PROFILE_WINDOW_H

#include "processors/profile/rates.h"

#include <stddef.h>

enum { IOP_PROFILE_STATE_VERSION = 4 };

/* The least and the highest rate among a job's nodes, kept up to date in logarithmic time. It
 * starts out zeroed, with every rate zero. */
struct iop_extremes {
    struct iop_rate_range *tree;
    size_t leaves, nonzero;
};

/* What the whole file system has done so far. A job's run is the difference of two of these. */
enum { IOP_TRAFFIC_BYTES, IOP_TRAFFIC_OPS, IOP_TRAFFIC_OPENS, IOP_TRAFFIC_TARGETS, IOP_TRAFFICS };

struct iop_traffic {
    struct iop_sum sum[IOP_TRAFFICS]; /* TARGETS counts observed target-seconds */
};

struct iop_window_node {
    double rate[IOP_TRANSFER_FLOWS];
    uint32_t rates, observers; /* segments in effect */
    uint32_t tracks;
    uint32_t number;  /* among the run's nodes, or the file system's targets */
    iop_time covered; /* the end of its latest segment */
    uint64_t present;
    uint64_t total[IOP_CLOSES + 1], meta_ops, metadata;
    struct iop_segment *idle; /* its latest segment if that is idle, to be lengthened */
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
    uint64_t queued; /* its segments in the sweep */

    /* Only those that were heard: one node of a large job may have a thousand file systems. */
    IOP_VECTOR(struct iop_window_node) nodes;
    struct iop_sparse places; /* 1 + a node's index, by its number */
    uint64_t observed_nodes;
    struct iop_rate_sum rate[IOP_FLOW_OPENS];
    struct iop_traffic traffic_at_start, traffic;

    iop_time interval;
    struct iop_rate_history rates;
    double unrated_time; /* node-microseconds of samples that are too long for a rate */

    uint32_t doubts;
    bool has_mean_sizes; /* some requests were taken to have the mean size of their sample */
    struct iop_counters totals;
    double unrounded[IOP_FLOWS];
    struct iop_window_transfer transfer[IOP_DIRECTIONS];
};

/* NULL if it has not been heard. */
static inline struct iop_window_node *iop_window_node(const struct iop_window *window,
                                                      uint32_t number) {
    uintptr_t place = (uintptr_t)iop_sparse_get(&window->places, number);
    return place ? &window->nodes.item[place - 1] : NULL;
}

struct iop_window_node *iop_window_add_node(struct iop_window *window, uint32_t number);

void iop_window_set_width(struct iop_window *window, uint64_t width);
void iop_window_note_interval(struct iop_window *window, iop_time interval);

/* The rates in effect have held up to `time`. Late samples may yet come from `revisable` on. */
void iop_window_advance(struct iop_window *window, iop_time time, const struct iop_traffic *traffic,
                        iop_time revisable);

/* Adds the part of a segment that lies before the window's clock. */
void iop_window_add_late(struct iop_window *window, const struct iop_segment *segment,
                         iop_time until);

/* So many more targets turn out to have been observed in past time. */
void iop_window_observe_late(struct iop_window *window, iop_time from, iop_time to, double targets);

/* The job has turned out to end before the window's clock. */
void iop_window_cut(struct iop_window *window);

/* Puts a segment's rates into effect (sign 1), or takes them out again (-1). */
void iop_window_apply(struct iop_window *window, const struct iop_segment *segment, int sign);

/* Adds a segment to the totals. */
void iop_window_settle(struct iop_window *window, const struct iop_segment *segment);

void iop_window_persist(struct iop_window *window, struct iop_state *state);
void iop_window_destroy(struct iop_window *window);

#endif
