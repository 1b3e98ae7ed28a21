/* Decides how a replay stands to those that a database holds already.
 *
 * The database must end up with what one replay of all the files would give. So a new replay
 * supersedes each earlier one whose nodes and hours it covers, and goes on from the state of the
 * one before it. It leaves alone those of other file systems, and those that lie more than a month
 * away. Anything else is refused, with what to do about it. */
#ifndef IOP_RUNTIME_REPLAY_SUPERSEDE_H
#define IOP_RUNTIME_REPLAY_SUPERSEDE_H

#include "runtime/replay/coverage.h"

struct iop_stored_replay {
    char *stream, *follows; /* the latter is the stream that it went on from, or NULL */
    struct iop_replay_coverage coverage;
    /* These two include the replays that it went on from. */
    struct iop_text_set fs_sides;
    iop_time began;
    iop_time cut;      /* its state has seen no reading after this */
    iop_time complete; /* the jobs that ended before this were settled when the state was saved */
    iop_time earliest; /* of its rows' times, or IOP_NO_TIME if that is not known */
    bool has_state;
    /* It was stored by version 1 or through Kafka, and its coverage is what its rows show. A later
     * one of these may have displaced its totals and left only profiles. */
    bool is_unrecorded, lacks_totals;
    bool is_superseded;
};

/* Starts out zeroed. */
struct iop_stored_replays {
    struct iop_stored_replay *item;
    size_t count, capacity;
};

/* The user's answers to a refusal. */
struct iop_supersede_choice {
    bool replace; /* supersede what is only partly covered, too */
    bool afresh;  /* do not go on from an earlier replay */
};

/* Marks those that are superseded, and sets *base to the one to go on from, or NULL. */
int iop_supersede_decide(struct iop_stored_replays *stored,
                         const struct iop_replay_coverage *coverage,
                         struct iop_supersede_choice choice, const struct iop_stored_replay **base,
                         struct iop_error *err);

/* Puts around the cause in *err that `base` cannot be gone on from, and what to do. Gives -1. */
int iop_supersede_refuse(const struct iop_stored_replays *stored,
                         const struct iop_stored_replay *base, struct iop_error *err);

/* NULL if there is none. `stream` may be NULL. */
struct iop_stored_replay *iop_stored_replay_named(const struct iop_stored_replays *stored,
                                                  const char *stream);

/* All that is not a column of its own. */
void iop_stored_replay_persist(struct iop_stored_replay *replay, struct iop_state *state);

/* Leaves it empty. */
void iop_stored_replays_free(struct iop_stored_replays *stored);

#endif
