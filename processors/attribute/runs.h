/* The runs that `attribute` knows, and which of them hold each node at what time. A node's holds
 * are kept in order of their ends, so that a sample finds its jobs among the last few. */
#ifndef IOP_PROCESSORS_ATTRIBUTE_RUNS_H
#define IOP_PROCESSORS_ATTRIBUTE_RUNS_H

#include "runtime/base/heap.h"
#include "runtime/base/map.h"
#include "runtime/hpc/hostlist.h"
#include "runtime/plugin/contract.h"

/* From when a feed first saw a run suspended, until it saw it run again or IOP_FOREVER. */
struct iop_pause {
    iop_time from, to;
};

struct iop_run {
    struct iop_run_row row;    /* what other processors see */
    bool scheduled;            /* told of as a whole, rather than node by node */
    bool presumed;             /* its end is a guess, which the true one replaces */
    bool crashed;              /* one of its nodes rebooted before its epilog */
    bool announced, concluded; /* its start, and its end, have gone out as results */
    /* As the scheduler has them, or IOP_NO_TIME. Its end comes before the nodes' epilogs. */
    iop_time told_start, told_end;
    iop_time clock_error;  /* by which `told_start` has been moved back */
    iop_time last;         /* the end of its latest sample, or its latest node's epilog */
    uint64_t open_holds;   /* nodes that have had their prolog but not their epilog */
    uint64_t closed_holds; /* nodes that have had their epilog */
    uint64_t samples, revision;
    IOP_VECTOR(struct iop_pause) pauses; /* in order of time */
    iop_time due;                        /* its key in the deadline queue */
    struct iop_run *same_id;             /* ids come back after a requeue */
};

struct iop_hold {
    struct iop_run *run;
    uint32_t node;     /* index into the run's nodes */
    bool passive;      /* only a job id in a sample puts the run here, so it claims nothing else */
    iop_time from, to; /* the node's own prolog and epilog, else 0 and IOP_FOREVER */
    iop_time after;    /* stands in for `from`: when the node's previous job had left */
    iop_time rebooted; /* when its node did, if no hook would tell of the run's end there; or 0 */
    iop_time until;    /* the earlier of `to` and the run's end; without hooks, its told end */
};

/* Sorted by `until`, so that a sample need only look at the last few. */
struct iop_holds {
    struct iop_hold *item;
    size_t count, capacity;
    /* What the last sample found, which is not saved: from when to when one run has the node to
     * itself, or none has it. */
    iop_time steady_from, steady_until;
    struct iop_run *sole;
    uint32_t sole_slot, sole_node;
};

/* Starts out zeroed. */
struct iop_runs {
    struct iop_run_table by_slot;
    IOP_VECTOR(uint32_t) free_slots;
    IOP_VECTOR(struct iop_holds) by_node;
    struct iop_map by_id;
    struct iop_heap deadlines;
};

/* NULL if the slot is free. */
static inline struct iop_run *iop_runs_at(const struct iop_runs *runs, size_t slot) {
    return (struct iop_run *)runs->by_slot.item[slot];
}

static inline iop_time iop_run_end(const struct iop_run *run) {
    return run->row.facts.end == IOP_NO_TIME ? IOP_FOREVER : run->row.facts.end;
}

static inline iop_time iop_run_told_end(const struct iop_run *run) {
    return run->told_end == IOP_NO_TIME ? iop_run_end(run) : run->told_end;
}

static inline bool iop_run_is_hooked(const struct iop_run *run) {
    return run->open_holds + run->closed_holds > 0;
}

static inline iop_time iop_hold_begin(const struct iop_hold *hold) {
    return IOP_MAX(hold->from ? hold->from : hold->after, hold->run->row.facts.start);
}

static inline bool iop_hold_is_hooked(const struct iop_hold *hold) {
    return hold->from != 0 || hold->to != IOP_FOREVER;
}

/* It has had its prolog but not its epilog. */
static inline bool iop_hold_is_open(const struct iop_hold *hold) {
    return hold->from != 0 && hold->to == IOP_FOREVER;
}

/* The caller may change them, so what the last sample found no longer counts. */
static inline struct iop_holds *iop_holds_on(struct iop_runs *runs, const struct iop_name *node) {
    struct iop_holds *holds = &IOP_AT(runs->by_node, node->id);
    holds->steady_until = 0;
    return holds;
}

/* The first of the run's pauses that ends after `time`, or NULL. */
const struct iop_pause *iop_run_pause_after(const struct iop_run *run, iop_time time);

/* Takes what a job feed saw of a running job. */
void iop_run_note_state(struct iop_run *run, const struct iop_job *job);

/* By short names. NULL if the run has no such node. */
const struct iop_name *iop_run_node_named(const struct iop_run *run, const char *host);

static inline bool iop_run_has_host(const struct iop_run *run, const char *host) {
    return iop_run_node_named(run, host);
}

struct iop_run *iop_runs_add(struct iop_runs *runs, const char *id, iop_time start);
void iop_runs_remove(struct iop_runs *runs, struct iop_run *run);

/* The first of a chain, or NULL. */
struct iop_run *iop_runs_with_id(const struct iop_runs *runs, const char *id);

/* A hold is valid until the next change to the holds of its node. */
struct iop_hold *iop_runs_find_hold(struct iop_runs *runs, const struct iop_run *run,
                                    const struct iop_name *node);

/* Finds the hold, or adds a passive one. */
struct iop_hold *iop_runs_hold(struct iop_runs *runs, struct iop_run *run,
                               const struct iop_name *node);

/* The node's prolog and its epilog. Only the first of each counts. */
void iop_runs_open_hold(struct iop_runs *runs, struct iop_hold *hold, iop_time time);
void iop_runs_close_hold(struct iop_runs *runs, struct iop_hold *hold, iop_time time);

void iop_runs_set_end(struct iop_runs *runs, struct iop_run *run, iop_time end);
void iop_runs_set_told_end(struct iop_runs *runs, struct iop_run *run, iop_time end);

void iop_runs_persist(struct iop_runs *runs, struct iop_state *state);
void iop_runs_free(struct iop_runs *runs);

#endif
