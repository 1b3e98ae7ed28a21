/* How long one run's calls on one file system took. An alert fires minutes after its trouble began,
 * so recent calls wait in bins until it is known whether they fell into an incident. Then they are
 * added either to the sums of that incident, or to what is usual for the run. */
#ifndef IOP_PROCESSORS_INCIDENTS_CALL_HISTORY_H
#define IOP_PROCESSORS_INCIDENTS_CALL_HISTORY_H

#include "runtime/plugin/contract.h"

/* Calls are compared only with others of their class: one operation, or the reads or writes of
 * about one size. An operation's class is the number of its counter. */
enum {
    IOP_OBSERVED_CLASS = 0, /* no calls: its time is that for which the run's nodes were heard */
    IOP_SIZE_CLASSES = 16,
    IOP_FIRST_TRANSFER_CLASS = 32,
    IOP_CALL_CLASSES = IOP_FIRST_TRANSFER_CLASS + IOP_DIRECTIONS * IOP_SIZE_CLASSES,
};

struct iop_calls {
    double count, bytes, microseconds;
};

/* The mean and the spread of the time for a unit of work. */
struct iop_usual_time {
    double weight, sum, squares;
    double bins, calls;
};

struct iop_class_sums {
    struct iop_usual_time usual;
    /* During the incident. */
    struct iop_calls calls;
    double bins;
    double shared_microseconds; /* that are a share of a node's, and may be a neighbour's */
};

struct iop_call_bin {
    iop_time end;
    uint32_t class;
    bool is_shared;
    struct iop_calls calls;
};

struct iop_call_side {
    IOP_VECTOR(struct iop_call_bin) bins; /* in order of time */
    uint64_t classes;                     /* the bits of those that have sums */
    IOP_VECTOR(struct iop_class_sums) sums;
};

struct iop_node_calls {
    double work, microseconds;
};

/* All calls of each node, by its place in the run. */
struct iop_node_period {
    iop_time end;
    IOP_VECTOR(struct iop_node_calls) nodes;
};

struct iop_call_history {
    uint32_t slot;
    bool is_delayed;                 /* by the incident that was last worked out */
    struct iop_run_facts *forgotten; /* a copy, once the run has left the table */
    struct iop_call_side side[2];
    IOP_VECTOR(struct iop_node_period) periods; /* in order of time; none for a run of one node */
    struct iop_node_period during;
};

/* What is usual for all runs on one side of a file system. */
struct iop_call_norm {
    struct iop_usual_time usual[IOP_CALL_CLASSES];
};

/* Says which bins are an incident's, by their ends. */
struct iop_incident_bins {
    iop_time calm_after; /* earlier ones may be of another incident */
    iop_time first, last;
    iop_time length;  /* of a bin */
    bool is_earliest; /* the stored sums are this incident's */
};

enum { IOP_BINS_PER_PERIOD = 5 };

/* In tiny requests. */
double iop_work_of(const struct iop_calls *calls);

void iop_call_history_add(struct iop_call_history *history,
                          const struct iop_attribution *attribution, const struct iop_share *share,
                          iop_time bin_length, bool has_many_nodes);

/* Moves the bins that end by `until` into the sums, and teaches the calm ones to `norms`. */
void iop_call_history_settle(struct iop_call_history *history, iop_time until,
                             const struct iop_incident_bins *incident,
                             struct iop_call_norm norms[2]);

/* Adds the calm bins that still wait to `norms`. */
void iop_call_history_teach(const struct iop_call_history *history,
                            const struct iop_incident_bins *incident,
                            struct iop_call_norm norms[2]);

/* Sets `sums` as if all bins up to the incident's end were settled. Returns the classes that it has
 * set. */
uint64_t iop_call_history_sums(const struct iop_call_history *history, enum iop_side side,
                               const struct iop_incident_bins *incident,
                               struct iop_class_sums sums[IOP_CALL_CLASSES]);

/* The same for its nodes. The caller frees their items. */
struct iop_node_period iop_call_history_nodes(const struct iop_call_history *history,
                                              const struct iop_incident_bins *incident);

/* Clears the sums of the earliest incident, which is over. */
void iop_call_history_end_incident(struct iop_call_history *history);

/* Whether no further calls can come, and all are in its sums. */
bool iop_call_history_is_complete(const struct iop_call_history *history);

/* Whether no calls wait in its bins, and none are in the sums of an incident. */
bool iop_call_history_is_empty(const struct iop_call_history *history);

void iop_call_history_persist(struct iop_call_history *history, struct iop_state *state);
void iop_call_history_destroy(struct iop_call_history *history);

/* Lets all that it has learned weigh so much less. */
void iop_call_norm_fade(struct iop_call_norm *norm, double factor);
void iop_call_norm_persist(struct iop_call_norm *norm, struct iop_state *state);

#endif
