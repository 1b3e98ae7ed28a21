/* The efforts in effect on one lane, by whose they are. A sample usually outlasts many steps, so an
 * actor's sums are kept until one of its efforts begins or ends. */
#ifndef IOP_PROCESSORS_DETECT_ACTORS_H
#define IOP_PROCESSORS_DETECT_ACTORS_H

#include "processors/detect/effort.h"
#include "runtime/util/map.h"

struct iop_actor {
    enum iop_actor_kind kind;
    uint32_t number; /* a run's slot, or a place */
    const char *id;  /* that the scheduler does not know */
    IOP_VECTOR(struct iop_effort *) efforts;
    iop_time steady_until; /* a step that ends by then has the same sums as the last one */

    double whole[IOP_MEASURES]; /* with the parts of its samples that are not its own */
    double rate[IOP_MEASURES];
    const struct iop_effort *first; /* that is its own; NULL if none is, and for a user */
    const struct iop_effort *busiest[IOP_MEASURE_SMALL + 1]; /* by measure, once it was asked for */
    const char *user;
    uint64_t user_hash;               /* 0 until it was asked for */
    double uncounted[IOP_DIRECTIONS]; /* the bytes of its efforts that its habit lacks */
    size_t members;                   /* of a user */
};

/* Starts out zeroed. */
struct iop_actors {
    IOP_VECTOR(struct iop_actor *) all; /* in the order in which they came */
    struct iop_sparse by_slot, by_place;
    struct iop_map by_id;
    struct iop_actor *nobody;
};

#define IOP_EACH_EFFORT(effort, actors)     \
    IOP_EACH (effort##_actor, (actors).all) \
        IOP_EACH (effort, (*effort##_actor)->efforts)

/* Takes the effort over. */
void iop_actors_add(struct iop_actors *actors, struct iop_effort *effort);

/* Frees one that has no efforts left. The caller takes it out of `all`. */
void iop_actors_dismiss(struct iop_actors *actors, struct iop_actor *actor);

/* NULL if the run has no effort in effect. */
static inline struct iop_actor *iop_actors_run(const struct iop_actors *actors, uint32_t slot) {
    return iop_sparse_get(&actors->by_slot, slot);
}

void iop_actors_free(struct iop_actors *actors);

#endif
