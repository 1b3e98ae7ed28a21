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

static struct iop_sparse *table_of(struct iop_actors *actors, enum iop_actor_kind kind) {
    return kind == IOP_ACTOR_RUN ? &actors->by_slot : &actors->by_place;
}

static struct iop_actor *actor_of(struct iop_actors *actors, const struct iop_effort *effort) {
    uint32_t number = effort->kind == IOP_ACTOR_RUN ? effort->slot : effort->place;
    if (effort->kind == IOP_ACTOR_ID)
        return actor_with_id(actors, effort->label);
    if (effort->kind == IOP_ACTOR_NONE)
        return actors->nobody =
                   actors->nobody ? actors->nobody : create(actors, IOP_ACTOR_NONE, number);
    struct iop_actor *actor = iop_sparse_get(table_of(actors, effort->kind), number);
    if (!actor) {
        actor = create(actors, effort->kind, number);
        iop_sparse_add(table_of(actors, effort->kind), number, actor);
    }
    return actor;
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
    else if (actor->kind == IOP_ACTOR_NONE)
        actors->nobody = NULL;
    else
        iop_sparse_remove(table_of(actors, actor->kind), actor->number);
    destroy(actor);
}

void iop_actors_free(struct iop_actors *actors) {
    IOP_EACH (actor, actors->all)
        destroy(*actor);
    free(actors->all.item);
    iop_sparse_free(&actors->by_slot);
    iop_sparse_free(&actors->by_place);
    iop_map_free(&actors->by_id);
}
