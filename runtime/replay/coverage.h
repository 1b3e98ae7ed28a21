/* Records what a replay's input covers: which nodes, on which file systems, from when to when. A
 * database keeps this for each replay, to tell whether a later one repeats it, follows it or
 * collides with it. Nodes have the names that the files give them, so that a replay with corrected
 * [nodes] settings is still known as one of the same nodes. */
#ifndef IOP_RUNTIME_REPLAY_COVERAGE_H
#define IOP_RUNTIME_REPLAY_COVERAGE_H

#include "runtime/base/map.h"
#include "runtime/base/memory.h"
#include "runtime/input/reading_sort.h"
#include "runtime/plugin/state.h"

/* A set of texts, which it owns. Starts out zeroed. */
struct iop_text_set {
    char **item;
    size_t count, capacity;
    struct iop_map index;
};

void iop_text_set_add(struct iop_text_set *set, const char *text);
bool iop_text_set_has(const struct iop_text_set *set, const char *text);

/* The first text of `set` that `other` has, or that it lacks; NULL if there is none. */
const char *iop_text_set_shared(const struct iop_text_set *set, const struct iop_text_set *other);
const char *iop_text_set_lacking(const struct iop_text_set *set, const struct iop_text_set *other);

void iop_text_set_persist(struct iop_text_set *set, struct iop_state *state);
void iop_text_set_free(struct iop_text_set *set);

struct iop_time_span {
    iop_time first, last;
};

/* When one series has readings. They are in order, and gaps of up to two hours are bridged. */
struct iop_time_spans {
    struct iop_time_span *item;
    size_t count, capacity;
};

/* Starts out zeroed. */
struct iop_replay_coverage {
    bool is_traced; /* it has only traces, and so is of jobs and not of nodes */
    bool has_job_table;
    bool has_io;    /* known only after a pass */
    uint64_t count; /* of readings and samples */
    iop_time first, last;
    struct iop_text_set fs_sides;              /* such as "work (client)" */
    struct iop_text_set series;                /* such as "n1 on work (client)" */
    IOP_VECTOR(struct iop_covered_node) seen;  /* their spans by the ids of the nodes' names */
    IOP_VECTOR(struct iop_time_spans *) spans; /* in the order of `series`; none for traces */
    struct iop_error first_place;              /* the file and line of `first` */
};

void iop_coverage_add(struct iop_replay_coverage *coverage, const char *node, const char *fs,
                      const char *side);
void iop_coverage_extend(struct iop_replay_coverage *coverage, iop_time first, iop_time last);
void iop_coverage_note(struct iop_replay_coverage *coverage, const struct iop_found *found,
                       iop_time max_gap);

/* Whether `coverage` has readings of each series of `part` for all the time that `part` has. */
bool iop_coverage_includes(const struct iop_replay_coverage *coverage,
                           const struct iop_replay_coverage *part);

/* Whether the series with this index has a reading between two times. */
bool iop_coverage_has_between(const struct iop_replay_coverage *coverage, size_t series,
                              iop_time first, iop_time last);

void iop_coverage_persist(struct iop_replay_coverage *coverage, struct iop_state *state);

/* Leaves it zeroed. */
void iop_coverage_free(struct iop_replay_coverage *coverage);

#endif
