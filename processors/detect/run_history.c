#include "processors/detect/run_history.h"

enum { GENERATION = 10000 };

static void free_generation(struct iop_generation *generation) {
    IOP_EACH (lineage, generation->all) {
        free((char *)(*lineage)->key);
        free(*lineage);
    }
    free(generation->all.item);
    iop_map_free(&generation->by_key);
}

struct iop_lineage *iop_history_get(struct iop_history *history, const char *key) {
    struct iop_lineage *lineage = iop_map_get(&history->young.by_key, key, strlen(key));
    if (lineage)
        return lineage;
    const struct iop_lineage *old = iop_map_get(&history->old.by_key, key, strlen(key));
    lineage = iop_alloc(sizeof *lineage);
    if (old)
        *lineage = *old;
    lineage->key = iop_strdup(key);
    if (history->young.all.count == GENERATION) {
        free_generation(&history->old);
        history->old = history->young;
        history->young = (struct iop_generation){ 0 };
    }
    *IOP_PUSH(history->young.all) = lineage;
    iop_map_put(&history->young.by_key, key, strlen(key), lineage);
    return lineage;
}

static void persist_generation(struct iop_generation *generation, struct iop_state *state) {
    IOP_STATE_LENGTH(state, generation->all);
    IOP_EACH (item, generation->all) {
        struct iop_lineage *lineage = *item = *item ? *item : iop_alloc(sizeof *lineage);
        iop_state_text(state, &lineage->key);
        iop_state_u64(state, &lineage->runs);
        for (size_t i = 0; i < IOP_MIN(lineage->runs, IOP_RUNS_KEPT); i++) {
            iop_state_reals(state, lineage->trait[i], IOP_TRAITS);
            /* These counts had a client's getxattr and lacked the closes, so they are only bounds.
             */
            if (state->version < 4) {
                lineage->trait[i][IOP_TRAIT_META] = 0;
                lineage->trait[i][IOP_TRAIT_META + IOP_TRAIT_AT_MOST] *= 2;
            }
        }
        if (state->loading && iop_state_require(state, lineage->key != NULL))
            iop_map_put(&generation->by_key, lineage->key, strlen(lineage->key), lineage);
    }
}

void iop_history_persist(struct iop_history *history, struct iop_state *state) {
    persist_generation(&history->young, state);
    persist_generation(&history->old, state);
}

void iop_history_free(struct iop_history *history) {
    free_generation(&history->young);
    free_generation(&history->old);
}
