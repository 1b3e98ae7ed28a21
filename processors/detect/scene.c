#include "processors/detect/scene.h"

static const double enough_heard = 0.8;

static double part_of_step(const struct iop_scene *scene, iop_time begin, iop_time end) {
    iop_time inside = IOP_MIN(end, scene->to) - IOP_MAX(begin, scene->from),
             step = scene->to - scene->from;
    return inside == step ? 1 : (double)IOP_MAX(inside, 0) / (double)step;
}

static void add_rates(double *restrict sum, const double *restrict rate, double part) {
    for (size_t i = 0; i < IOP_MEASURES; i++)
        sum[i] += rate[i] * part;
}

static void admit_efforts(const struct iop_scene *scene) {
    struct iop_lookout *lookout = scene->lookout;
    while (iop_queue_least(&lookout->waiting) < scene->to) {
        struct iop_effort *effort = iop_queue_take(&lookout->waiting, sizeof *effort);
        effort->own_begin = IOP_MAX(effort->own_begin, scene->from);
        iop_actors_add(&lookout->actors, effort);
    }
}

/* The slot may have gone to another run since the sample came. */
static bool is_of_run(const struct iop_effort *effort, const struct iop_known_run *run) {
    return run->facts.start < effort->own_end && effort->own_begin < effort->own_end;
}

static void drop_past_efforts(const struct iop_scene *scene, struct iop_actor *actor,
                              const struct iop_known_run *run) {
    struct iop_habit *habit = run ? iop_habit_at(scene->lookout, actor->number) : NULL;
    enum { AHEAD = 4 };
    size_t kept = 0;
    if (habit)
        habit->steady_until = 0;
    IOP_EACH (effort, actor->efforts) {
        if (actor->efforts.item + actor->efforts.count - effort > AHEAD)
            iop_prefetch(effort[AHEAD], sizeof **effort);
        if ((*effort)->end > scene->from) {
            actor->efforts.item[kept++] = *effort;
            continue;
        }
        if (habit && is_of_run(*effort, run))
            iop_habit_add(habit, *effort, scene->lookout->side, IOP_FOREVER);
        iop_effort_retire(*effort, &scene->lookout->spare);
    }
    actor->efforts.count = kept;
}

/* Something begins or ends at `time`, which makes the step that it lies in unlike the others. */
static iop_time steady_until(const struct iop_scene *scene, iop_time so_far, iop_time time) {
    return time > scene->from && time < so_far ? time : so_far;
}

static void add_effort(const struct iop_scene *scene, struct iop_actor *actor,
                       struct iop_effort *effort, bool may_be_own) {
    iop_time until = steady_until(scene, IOP_MIN(actor->steady_until, effort->end), effort->begin);
    actor->steady_until =
        steady_until(scene, steady_until(scene, until, effort->own_begin), effort->own_end);
    add_rates(actor->whole, effort->rate, part_of_step(scene, effort->begin, effort->end));
    effort->own_part = part_of_step(scene, effort->own_begin, effort->own_end);
    effort->is_own = may_be_own && effort->own_part > 0;
    if (!effort->is_own)
        return;
    add_rates(actor->rate, effort->rate, effort->own_part);
    actor->first = actor->first ? actor->first : effort;
}

static void add_efforts_of_run(const struct iop_scene *scene, struct iop_actor *actor,
                               const struct iop_known_run *run) {
    bool is_running = !iop_run_has_ended(run, scene->to);
    iop_time grain = 0;
    actor->steady_until = steady_until(scene, IOP_FOREVER, run->facts.end);
    IOP_EACH (item, actor->efforts) {
        struct iop_effort *effort = *item;
        add_effort(scene, actor, effort, is_running && is_of_run(effort, run));
        iop_add_uncounted(actor->uncounted, effort, IOP_FOREVER);
        if (effort->is_own && effort->rate[IOP_MEASURE_WRITTEN] > 0)
            grain = effort->end - effort->begin;
    }
    if (!actor->first)
        return;
    struct iop_rhythm *rhythm = &iop_habit_of(scene->lookout, actor->number)->rhythm;
    rhythm->grain = grain ? grain : rhythm->grain;
}

static void add_up(const struct iop_scene *scene, struct iop_actor *actor) {
    const struct iop_known_run *run =
        actor->kind == IOP_ACTOR_RUN ? &IOP_AT(*scene->runs, actor->number) : NULL;
    drop_past_efforts(scene, actor, run);
    *actor = (struct iop_actor){ actor->kind, actor->number, actor->id, actor->efforts,
                                 .steady_until = IOP_FOREVER };
    if (run)
        add_efforts_of_run(scene, actor, run);
    else
        IOP_EACH (effort, actor->efforts)
            add_effort(scene, actor, *effort, actor->kind != IOP_ACTOR_NONE);
    actor->user = run ? run->facts.user : actor->first ? actor->first->user : NULL;
}

static void add_up_targets(struct iop_scene *scene) {
    IOP_EXTEND(scene->targets, scene->lookout->presence.places.count);
    IOP_EACH_EFFORT (effort, scene->lookout->actors)
        add_rates(scene->targets.item[(*effort)->place].rate, (*effort)->rate,
                  part_of_step(scene, (*effort)->begin, (*effort)->end));
}

void iop_scene_set(struct iop_scene *scene, struct iop_lookout *lookout, iop_time from,
                   iop_time to) {
    struct iop_actors *actors = &lookout->actors;
    size_t kept = 0;
    memset(scene->rate, 0, sizeof scene->rate);
    scene->heard = -1;
    scene->actors.count = scene->targets.count = 0;
    scene->lookout = lookout;
    scene->from = from;
    scene->to = to;
    admit_efforts(scene);
    IOP_EACH (item, actors->all) {
        struct iop_actor *actor = *item;
        if (to > actor->steady_until)
            add_up(scene, actor);
        if (actor->efforts.count == 0) {
            iop_actors_dismiss(actors, actor);
            continue;
        }
        actors->all.item[kept++] = actor;
        add_rates(scene->rate, actor->whole, 1);
        if (actor->first)
            *IOP_PUSH(scene->actors) = actor;
    }
    actors->all.count = kept;
    if (lookout->side == IOP_SERVER)
        add_up_targets(scene);
}

void iop_scene_count_habit(const struct iop_scene *scene, struct iop_habit *habit) {
    struct iop_actor *actor = iop_actors_run(&scene->lookout->actors, habit->slot);
    if (!actor)
        return;
    memset(actor->uncounted, 0, sizeof actor->uncounted);
    IOP_EACH (effort, actor->efforts) {
        if ((*effort)->own_begin < scene->to && is_of_run(*effort, &scene->runs->item[habit->slot]))
            iop_habit_add(habit, *effort, scene->lookout->side, scene->to);
        iop_add_uncounted(actor->uncounted, *effort, IOP_FOREVER);
    }
}

/* Ties go by name, so that the order of the samples does not matter. */
void iop_scene_compare(const struct iop_scene *scene, const struct iop_effort **busiest,
                       const struct iop_effort *other, size_t measure) {
    double rate = other ? other->rate[measure] * other->own_part : 0;
    double best = *busiest ? (*busiest)->rate[measure] * (*busiest)->own_part : 0;
    if (rate > best || (rate == best && rate > 0 && *busiest &&
                        strcmp(iop_scene_place(scene, other->place)->text,
                               iop_scene_place(scene, (*busiest)->place)->text) < 0))
        *busiest = other;
}

const struct iop_effort *iop_scene_busiest(const struct iop_scene *scene, struct iop_actor *actor,
                                           size_t measure) {
    if (!actor->busiest[measure])
        IOP_EACH (effort, actor->efforts)
            if ((*effort)->is_own)
                iop_scene_compare(scene, &actor->busiest[measure], *effort, measure);
    return actor->busiest[measure];
}

/* In the middle of the step, since nodes do not begin and end at its bounds. */
static iop_time moment_of(const struct iop_scene *scene) {
    return scene->from + (scene->to - scene->from) / 2;
}

double iop_scene_heard(struct iop_scene *scene) {
    if (scene->heard < 0)
        scene->heard = iop_presence_share(&scene->lookout->presence, moment_of(scene));
    return scene->heard;
}

bool iop_scene_is_seen(struct iop_scene *scene) {
    return iop_scene_heard(scene) >= enough_heard;
}

bool iop_scene_hears(const struct iop_scene *scene, const struct iop_name *place) {
    const struct iop_place *known = iop_presence_find(&scene->lookout->presence, place);
    return known && iop_place_is_heard(known, moment_of(scene));
}

const struct iop_actor *iop_scene_run(const struct iop_scene *scene, uint32_t slot) {
    const struct iop_actor *actor = iop_actors_run(&scene->lookout->actors, slot);
    return actor && actor->first ? actor : NULL;
}

void iop_scene_free(struct iop_scene *scene) {
    free(scene->actors.item);
    free(scene->targets.item);
}
