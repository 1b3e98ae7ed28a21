#include "processors/detect/actors.h"

static struct iop_actor *create(struct iop_actors *actors, enum iop_actor_kind kind,
                                uint32_t number) {
    struct iop_actor *actor = *IOP_PUSH(actors->all) = iop_alloc(sizeof *actor);
    actor->kind = kind;
    actor->number = number;
    return actor;
}

static struct iop_actor *actor_with_id(struct iop_actors *actors, const char *id) {
    struct iop_actor *actor = iop_map_get(&actors->by_id, id, strlen(id));
    if (!actor) {
        actor = create(actors, IOP_ACTOR_ID, 0);
        actor->id = iop_strdup(id);
        iop_map_put(&actors->by_id, id, strlen(id), actor);
    }
    return actor;
}

static struct iop_actor **entry_of(struct iop_actors *actors, enum iop_actor_kind kind,
                                   uint32_t number) {
    if (kind == IOP_ACTOR_RUN)
        return &IOP_AT(actors->by_slot, number);
    return kind == IOP_ACTOR_PLACE ? &IOP_AT(actors->by_place, number) : &actors->nobody;
}

static struct iop_actor *actor_of(struct iop_actors *actors, const struct iop_effort *effort) {
    if (effort->kind == IOP_ACTOR_ID)
        return actor_with_id(actors, effort->label);
    uint32_t number = effort->kind == IOP_ACTOR_RUN ? effort->slot : effort->place;
    struct iop_actor **entry = entry_of(actors, effort->kind, number);
    if (!*entry)
        *entry = create(actors, effort->kind, number);
    return *entry;
}

void iop_actors_add(struct iop_actors *actors, struct iop_effort *effort) {
    struct iop_actor *actor = actor_of(actors, effort);
    *IOP_PUSH(actor->efforts) = effort;
    actor->steady_until = 0;
}

static void destroy(struct iop_actor *actor) {
    IOP_EACH (effort, actor->efforts)
        iop_effort_destroy(*effort);
    free(actor->efforts.item);
    free((char *)actor->id);
    free(actor);
}

void iop_actors_dismiss(struct iop_actors *actors, struct iop_actor *actor) {
    if (actor->kind == IOP_ACTOR_ID)
        iop_map_remove(&actors->by_id, actor->id, strlen(actor->id));
    else
        *entry_of(actors, actor->kind, actor->number) = NULL;
    destroy(actor);
}

void iop_actors_free(struct iop_actors *actors) {
    IOP_EACH (actor, actors->all)
        destroy(*actor);
    free(actors->all.item);
    free(actors->by_slot.item);
    free(actors->by_place.item);
    iop_map_free(&actors->by_id);
}
