#include "runtime/replay/coverage.h"

#include "schemas/record.h"

static void index_text(struct iop_text_set *set, char *text) {
    set->index.borrows_keys = true;
    iop_map_put(&set->index, text, strlen(text), text);
}

bool iop_text_set_has(const struct iop_text_set *set, const char *text) {
    return iop_map_get(&set->index, text, strlen(text)) != NULL;
}

void iop_text_set_add(struct iop_text_set *set, const char *text) {
    if (!iop_text_set_has(set, text))
        index_text(set, *IOP_PUSH(*set) = iop_strdup(text));
}

const char *iop_text_set_shared(const struct iop_text_set *set, const struct iop_text_set *other) {
    IOP_EACH (text, *set)
        if (iop_text_set_has(other, *text))
            return *text;
    return NULL;
}

const char *iop_text_set_lacking(const struct iop_text_set *set, const struct iop_text_set *other) {
    IOP_EACH (text, *set)
        if (!iop_text_set_has(other, *text))
            return *text;
    return NULL;
}

void iop_text_set_persist(struct iop_text_set *set, struct iop_state *state) {
    size_t count = iop_state_count(state, set->count);
    for (size_t i = 0; i < count && !state->failed; i++) {
        const char *text = state->loading ? NULL : set->item[i];
        iop_state_text(state, &text);
        if (!state->loading)
            continue;
        if (iop_state_require(state, text != NULL))
            iop_text_set_add(set, text);
        free((char *)text);
    }
}

void iop_text_set_free(struct iop_text_set *set) {
    iop_map_free(&set->index);
    IOP_EACH (text, *set)
        free(*text);
    free(set->item);
    *set = (struct iop_text_set){ 0 };
}

/* `node` may be NULL. */
void iop_coverage_add(struct iop_replay_coverage *coverage, const char *node, const char *fs,
                      const char *side) {
    char *lane = iop_format("%s (%s)", fs, side);
    iop_text_set_add(&coverage->lanes, lane);
    if (node) {
        char *series = iop_format("%s on %s", node, lane);
        iop_text_set_add(&coverage->series, series);
        free(series);
    }
    free(lane);
}

void iop_coverage_extend(struct iop_replay_coverage *coverage, iop_time first, iop_time last) {
    coverage->first = coverage->count ? IOP_MIN(coverage->first, first) : first;
    coverage->last = coverage->count ? IOP_MAX(coverage->last, last) : last;
    coverage->count++;
}

static void note_series(struct iop_replay_coverage *coverage, const struct iop_name *node,
                        const struct iop_name *fs, const char *side) {
    const void *key[] = { node, fs, side };
    if (iop_map_get(&coverage->seen, (const void *)key, sizeof key))
        return;
    iop_map_put(&coverage->seen, (const void *)key, sizeof key, coverage);
    iop_coverage_add(coverage, node->text, fs->text, side);
}

void iop_coverage_note(struct iop_replay_coverage *coverage, const struct iop_found *found,
                       iop_time max_gap) {
    const struct iop_reading *reading = found->reading;
    const struct iop_sample *sample = found->sample;
    if (!sample) {
        iop_coverage_extend(coverage, reading->time, reading->time);
        if (reading->fs)
            note_series(coverage, reading->node, reading->fs,
                        reading->kind == IOP_READING_GAUGE ? "gauges"
                                                           : iop_side_name(reading->side));
        return;
    }
    /* One that is too long for a rate counts at its end, wherever it began. */
    iop_coverage_extend(coverage, sample->t1 - sample->t0 > max_gap ? sample->t1 : sample->t0,
                        sample->t1);
    if (coverage->is_traced && sample->job)
        iop_coverage_add(coverage, sample->job, "traces", "jobs");
    else
        note_series(coverage, sample->node, sample->fs, iop_side_name(sample->side));
}

void iop_coverage_persist(struct iop_replay_coverage *coverage, struct iop_state *state) {
    iop_state_bool(state, &coverage->is_traced);
    iop_state_bool(state, &coverage->has_job_table);
    iop_state_i64(state, &coverage->first);
    iop_state_i64(state, &coverage->last);
    iop_text_set_persist(&coverage->lanes, state);
    iop_text_set_persist(&coverage->series, state);
}

void iop_coverage_free(struct iop_replay_coverage *coverage) {
    iop_text_set_free(&coverage->lanes);
    iop_text_set_free(&coverage->series);
    iop_map_free(&coverage->seen);
    *coverage = (struct iop_replay_coverage){ 0 };
}
