#include "runtime/trends/history.h"

static void persist_slump(struct iop_slump *slump, struct iop_state *state) {
    iop_state_i64(state, &slump->since);
    iop_state_i64(state, &slump->calm_since);
    iop_state_reals(state, &slump->baseline, 1);
    iop_state_i64(state, &slump->fresh);
}

/* Versions seldom change, so only a change is spelt out. */
static void persist_version(const char **version, const char *before, struct iop_state *state) {
    if (iop_state_has(state, iop_compare_text(*version, before) != 0))
        iop_state_text(state, version);
    else if (state->loading)
        *version = iop_strdup(before);
}

static void persist_probe(struct iop_past_probe *past, const struct iop_past_probe *before,
                          struct iop_state *state) {
    iop_state_i64(state, &past->time);
    iop_state_require(state, past->time > before->time && past->time <= IOP_TIME_LIMIT);
    iop_state_reals(state, &past->rate, 1);
    for (size_t i = 0; i < IOP_VERSION_KINDS; i++)
        persist_version(&past->version[i], before->version[i], state);
    IOP_STATE_LENGTH(state, past->values);
    iop_state_reals(state, past->values.item, past->values.count);
    IOP_STATE_LENGTH(state, past->competitors);
    IOP_EACH (party, past->competitors) {
        iop_state_text(state, &party->job);
        iop_state_text(state, &party->user);
        iop_state_reals(state, &party->share, 1);
        iop_state_require(state, party->job);
    }
}

static void persist_series(struct iop_probe_series *series, struct iop_state *state) {
    const struct iop_past_probe none = { .time = -1 };
    iop_state_text(state, &series->motif);
    iop_state_text(state, &series->op);
    iop_state_i64(state, &series->told);
    persist_slump(&series->slump, state);
    IOP_STATE_LENGTH(state, series->probes);
    IOP_EACH (past, series->probes)
        persist_probe(past, past > series->probes.item ? past - 1 : &none, state);
    iop_state_require(state, series->motif && series->op && series->probes.count > 0);
}

void iop_probe_histories_persist(struct iop_probe_histories *histories, struct iop_state *state) {
    IOP_STATE_LENGTH(state, *histories);
    IOP_EACH (history, *histories) {
        iop_state_text(state, &history->fs);
        iop_state_i64(state, &history->forgotten);
        iop_state_i64(state, &history->told);
        persist_slump(&history->slump, state);
        IOP_STATE_LENGTH(state, history->attributes);
        IOP_EACH (attribute, history->attributes) {
            iop_state_text(state, &attribute->name);
            iop_state_bool(state, &attribute->low_is_bad);
            iop_state_require(state, attribute->name);
        }
        IOP_STATE_LENGTH(state, history->series);
        IOP_EACH (series, history->series)
            persist_series(series, state);
        iop_state_require(state, history->fs && history->series.count > 0);
    }
}
