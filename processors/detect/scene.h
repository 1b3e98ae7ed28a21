/* One step of one lane: who did how much, and where. */
#ifndef IOP_PROCESSORS_DETECT_SCENE_H
#define IOP_PROCESSORS_DETECT_SCENE_H

#include "processors/detect/watch.h"

struct iop_rates_at {
    double rate[IOP_MEASURES];
};

/* Set the first five, and leave the rest zero. It can be used for any number of steps. */
struct iop_scene {
    const struct iop_processor_host *host;
    struct iop_known_runs *runs;
    uint64_t warm_after; /* the values that a norm needs */
    iop_time jobs_known_until;
    struct iop_watch *watch;

    struct iop_lookout *lookout;
    iop_time from, to;
    double rate[IOP_MEASURES];
    double heard;                            /* below 0 until it is asked for */
    IOP_VECTOR(struct iop_actor *) actors;   /* those that have an effort of their own */
    IOP_VECTOR(struct iop_rates_at) targets; /* by place; none on the client side */
};

/* Adds up the lookout's efforts in the step, and adds those that are over to their jobs' habits. */
void iop_scene_set(struct iop_scene *scene, struct iop_lookout *lookout, iop_time from,
                   iop_time to);

/* The share of the nodes or targets. */
double iop_scene_heard(struct iop_scene *scene);

/* Whether that is enough to speak of the whole file system. */
bool iop_scene_is_seen(struct iop_scene *scene);

bool iop_scene_hears(const struct iop_scene *scene, const struct iop_name *place);

/* NULL if the run did nothing. */
const struct iop_actor *iop_scene_run(const struct iop_scene *scene, uint32_t slot);

/* Brings a run's habit up to the end of the step. */
void iop_scene_count_habit(const struct iop_scene *scene, struct iop_habit *habit);

/* The actor's own effort with the highest rate. */
const struct iop_effort *iop_scene_busiest(const struct iop_scene *scene, struct iop_actor *actor,
                                           size_t measure);

/* Keeps the busier of the two in *busiest. */
void iop_scene_compare(const struct iop_scene *scene, const struct iop_effort **busiest,
                       const struct iop_effort *other, size_t measure);

static inline const struct iop_name *iop_scene_place(const struct iop_scene *scene,
                                                     uint32_t place) {
    return scene->lookout->presence.roster.names.item[place];
}

void iop_scene_free(struct iop_scene *scene);

/* The job feed that told of the run is away or behind, so its end would not be known yet. */
static inline bool iop_run_may_be_over(const struct iop_scene *scene,
                                       const struct iop_known_run *run) {
    return scene->to > scene->jobs_known_until && run->facts.start <= scene->jobs_known_until &&
           run->facts.end == IOP_NO_TIME;
}

#endif
