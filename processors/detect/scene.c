#include "processors/detect/scene.h"

static const double enough_heard = 0.8;

static void clear(struct iop_scene *scene) {
    memset(scene->rate, 0, sizeof scene->rate);
    scene->heard = -1;
    scene->actors.count = scene->targets.count = scene->by_slot.count = scene->by_place.count = 0;
    if (scene->by_id.count > 0) {
        iop_map_free(&scene->by_id);
        scene->by_id = (struct iop_map){ 0 };
    }
}

static void update_active(struct iop_lookout *lookout, iop_time from, iop_time to) {
    size_t kept = 0;
    while (iop_heap_least(&lookout->waiting) < to)
        *IOP_PUSH(lookout->active) = iop_heap_pop(&lookout->waiting).pointer;
    IOP_EACH (effort, lookout->active) {
        if ((*effort)->end > from)
            lookout->active.item[kept++] = *effort;
        else
            iop_effort_destroy(*effort);
    }
    lookout->active.count = kept;
}

static size_t add_actor(struct iop_scene *scene, const struct iop_effort *effort) {
    struct iop_actor *actor = IOP_PUSH(scene->actors);
    actor->kind = effort->kind;
    actor->first = effort;
    actor->user =
        effort->kind == IOP_ACTOR_RUN ? scene->runs->item[effort->slot].facts.user : effort->user;
    return scene->actors.count;
}

/* The slot may have gone to another run since the sample came. */
static bool is_running(const struct iop_scene *scene, const struct iop_effort *effort) {
    const struct iop_known_run *run = &IOP_AT(*scene->runs, effort->slot);
    return !iop_run_has_ended(run, scene->to) && run->facts.start < effort->own_end;
}

static size_t actor_of(struct iop_scene *scene, struct iop_effort *effort) {
    if (effort->kind == IOP_ACTOR_ID) {
        const struct iop_effort *first =
            iop_map_get(&scene->by_id, effort->label, strlen(effort->label));
        if (!first)
            iop_map_put(&scene->by_id, effort->label, strlen(effort->label), effort);
        return first ? first->actor : add_actor(scene, effort);
    }
    if (effort->kind != IOP_ACTOR_PLACE &&
        (effort->kind != IOP_ACTOR_RUN || !is_running(scene, effort)))
        return 0;
    size_t *known = effort->kind == IOP_ACTOR_RUN ? &IOP_AT(scene->by_slot, effort->slot)
                                                  : &IOP_AT(scene->by_place, effort->place);
    if (!*known)
        *known = add_actor(scene, effort);
    return *known;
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

static double part_of_step(const struct iop_scene *scene, iop_time begin, iop_time end) {
    iop_time inside = IOP_MIN(end, scene->to) - IOP_MAX(begin, scene->from),
             step = scene->to - scene->from;
    return inside == step ? 1 : (double)IOP_MAX(inside, 0) / (double)step;
}

static void add_rates(double *sum, const struct iop_effort *effort, double part) {
    for (size_t i = 0; i < IOP_MEASURES; i++)
        sum[i] += effort->rate[i] * part;
}

static void add_effort(struct iop_scene *scene, struct iop_effort *effort) {
    double part = part_of_step(scene, effort->begin, effort->end);
    add_rates(scene->rate, effort, part);
    if (scene->lookout->side == IOP_SERVER)
        add_rates(scene->targets.item[effort->place].rate, effort, part);
    effort->own_part = part_of_step(scene, effort->own_begin, effort->own_end);
    effort->actor = effort->own_part > 0 ? actor_of(scene, effort) : 0;
    if (!effort->actor)
        return;
    struct iop_actor *actor = &scene->actors.item[effort->actor - 1];
    add_rates(actor->rate, effort, effort->own_part);
    for (size_t i = 0; i < IOP_COUNT_OF(actor->busiest); i++)
        iop_scene_compare(scene, &actor->busiest[i], effort, i);
    if (effort->kind == IOP_ACTOR_RUN)
        iop_habit_add(iop_habit_of(scene->lookout, effort->slot), effort, scene->lookout->side,
                      effort->own_part * (double)(scene->to - scene->from) / 1e6);
}

void iop_scene_set(struct iop_scene *scene, struct iop_lookout *lookout, iop_time from,
                   iop_time to) {
    clear(scene);
    scene->lookout = lookout;
    scene->from = from;
    scene->to = to;
    if (lookout->side == IOP_SERVER)
        IOP_EXTEND(scene->targets, lookout->presence.places.count);
    update_active(lookout, from, to);
    IOP_EACH (effort, lookout->active)
        add_effort(scene, *effort);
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
    size_t number = slot < scene->by_slot.count ? scene->by_slot.item[slot] : 0;
    return number ? &scene->actors.item[number - 1] : NULL;
}

void iop_scene_free(struct iop_scene *scene) {
    free(scene->actors.item);
    free(scene->targets.item);
    free(scene->by_slot.item);
    free(scene->by_place.item);
    iop_map_free(&scene->by_id);
}
