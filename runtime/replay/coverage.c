#include "runtime/replay/coverage.h"

#include "runtime/base/calendar.h"
#include "schemas/records/record.h"

#include <inttypes.h>

/* From 1, or 0 if the set lacks it. */
static size_t place_in(const struct iop_text_set *set, const char *text) {
    return (uintptr_t)iop_map_get(&set->index, text, strlen(text));
}

bool iop_text_set_has(const struct iop_text_set *set, const char *text) {
    return place_in(set, text) > 0;
}

void iop_text_set_add(struct iop_text_set *set, const char *text) {
    if (iop_text_set_has(set, text))
        return;
    text = *IOP_PUSH(*set) = iop_strdup(text);
    set->index.borrows_keys = true;
    iop_map_put(&set->index, text, strlen(text), (void *)set->count); /* NOLINT(*-int-to-ptr) */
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
    char *fs_side = iop_format("%s (%s)", fs, side);
    iop_text_set_add(&coverage->fs_sides, fs_side);
    if (node) {
        char *series = iop_format("%s on %s", node, fs_side);
        iop_text_set_add(&coverage->series, series);
        free(series);
    }
    free(fs_side);
}

void iop_coverage_extend(struct iop_replay_coverage *coverage, iop_time first, iop_time last) {
    coverage->first = coverage->count ? IOP_MIN(coverage->first, first) : first;
    coverage->last = coverage->count ? IOP_MAX(coverage->last, last) : last;
    coverage->count++;
}

#define BRIDGED_GAP (2 * IOP_HOUR)

/* Readings come nearly in order, so the search begins at the end. */
static void add_time(struct iop_time_spans *spans, iop_time time) {
    size_t at = spans->count;
    while (at > 0 && spans->item[at - 1].first > time + BRIDGED_GAP)
        at--;
    if (at == 0 || spans->item[at - 1].last + BRIDGED_GAP < time) {
        (void)IOP_PUSH(*spans);
        memmove(spans->item + at + 1, spans->item + at,
                (spans->count - 1 - at) * sizeof *spans->item);
        spans->item[at] = (struct iop_time_span){ time, time };
        return;
    }
    struct iop_time_span *span = &spans->item[at - 1];
    span->first = IOP_MIN(span->first, time);
    span->last = IOP_MAX(span->last, time);
    if (at > 1 && span[-1].last + BRIDGED_GAP >= span->first) {
        span[-1].last = span->last;
        memmove(span, span + 1, (spans->count-- - at) * sizeof *span);
    }
}

struct covered_series {
    const struct iop_name *fs;
    const char *side;
    struct iop_time_spans *spans;
};

struct iop_covered_node {
    IOP_VECTOR(struct covered_series) series;
};

/* NULL for other names that are spelled alike. */
static struct iop_time_spans *add_series(struct iop_replay_coverage *coverage,
                                         const struct iop_name *node, const struct iop_name *fs,
                                         const char *side) {
    size_t known = coverage->series.count;
    iop_coverage_add(coverage, node->text, fs->text, side);
    if (coverage->series.count == known)
        return NULL;
    struct iop_time_spans *spans = IOP_AT(coverage->spans, known) = iop_alloc(sizeof *spans);
    struct iop_covered_node *seen = &IOP_AT(coverage->seen, node->id);
    *IOP_PUSH(seen->series) = (struct covered_series){ fs, side, spans };
    return spans;
}

static inline struct iop_time_spans *find_series(const struct iop_replay_coverage *coverage,
                                                 const struct iop_name *node,
                                                 const struct iop_name *fs, const char *side) {
    if (node->id < coverage->seen.count)
        IOP_EACH (series, coverage->seen.item[node->id].series)
            if (series->fs == fs && series->side == side)
                return series->spans;
    return NULL;
}

static void note_series(struct iop_replay_coverage *coverage, const struct iop_name *node,
                        const struct iop_name *fs, const char *side, iop_time time) {
    struct iop_time_spans *spans = find_series(coverage, node, fs, side);
    spans = spans ? spans : add_series(coverage, node, fs, side);
    if (spans)
        add_time(spans, time);
}

static const char *side_of(const struct iop_reading *reading) {
    return reading->kind == IOP_READING_GAUGE ? "gauges" : iop_side_name(reading->side);
}

/* Out of line, so that the usual reading does not pay for its registers. */
__attribute__((noinline)) static void note_any(struct iop_replay_coverage *coverage,
                                               const struct iop_found *found, iop_time max_gap) {
    const struct iop_reading *reading = found->reading;
    const struct iop_sample *sample = found->sample;
    iop_time last = sample ? sample->t1 : reading->time;
    /* A sample that is too long for a rate counts at its end, wherever it began. */
    iop_time first = sample && last - sample->t0 <= max_gap ? sample->t0 : last;
    if (found->file && (coverage->count == 0 || first < coverage->first))
        iop_error_set(&coverage->first_place, "%.300s:%" PRIu64, found->file, found->line);
    iop_coverage_extend(coverage, first, last);
    if (sample && coverage->is_traced && sample->job)
        iop_coverage_add(coverage, sample->job, "traces", "jobs");
    else if (sample)
        note_series(coverage, sample->node, sample->fs, iop_side_name(sample->side), last);
    else if (reading->fs)
        note_series(coverage, reading->node, reading->fs, side_of(reading), last);
}

/* The usual reading only lengthens the last span of a known series. */
void iop_coverage_note(struct iop_replay_coverage *coverage, const struct iop_found *found,
                       iop_time max_gap) {
    const struct iop_reading *reading = found->reading;
    struct iop_time_spans *spans =
        found->sample ? NULL : find_series(coverage, reading->node, reading->fs, side_of(reading));
    struct iop_time_span *span = spans ? &spans->item[spans->count - 1] : NULL;
    if (span && reading->time >= span->last && reading->time <= span->last + BRIDGED_GAP) {
        span->last = reading->time;
        coverage->last = IOP_MAX(coverage->last, reading->time);
        coverage->count++;
    } else {
        note_any(coverage, found, max_gap);
    }
}

static const struct iop_time_spans *spans_of(const struct iop_replay_coverage *coverage,
                                             size_t series) {
    static const struct iop_time_spans none;
    return series < coverage->spans.count && coverage->spans.item[series]
               ? coverage->spans.item[series]
               : &none;
}

static bool spans_include(const struct iop_time_spans *spans, const struct iop_time_spans *part) {
    size_t at = 0;
    IOP_EACH (span, *part) {
        while (at < spans->count && spans->item[at].last < span->last)
            at++;
        if (at == spans->count || spans->item[at].first > span->first)
            return false;
    }
    return true;
}

bool iop_coverage_includes(const struct iop_replay_coverage *coverage,
                           const struct iop_replay_coverage *part) {
    for (size_t i = 0; i < part->series.count; i++) {
        size_t place = place_in(&coverage->series, part->series.item[i]);
        if (!place || !spans_include(spans_of(coverage, place - 1), spans_of(part, i)))
            return false;
    }
    return true;
}

bool iop_coverage_has_between(const struct iop_replay_coverage *coverage, size_t series,
                              iop_time first, iop_time last) {
    IOP_EACH (span, *spans_of(coverage, series))
        if (span->first <= last && first <= span->last)
            return true;
    return false;
}

void iop_coverage_persist(struct iop_replay_coverage *coverage, struct iop_state *state) {
    iop_state_bool(state, &coverage->is_traced);
    iop_state_bool(state, &coverage->has_job_table);
    iop_state_i64(state, &coverage->first);
    iop_state_i64(state, &coverage->last);
    iop_text_set_persist(&coverage->fs_sides, state);
    iop_text_set_persist(&coverage->series, state);
    for (size_t i = 0; i < coverage->series.count; i++) {
        struct iop_time_spans saved = *spans_of(coverage, i), *spans = &saved;
        size_t count = iop_state_count(state, saved.count);
        if (state->loading) {
            spans = *IOP_PUSH(coverage->spans) = iop_alloc(sizeof *spans);
            IOP_EXTEND(*spans, count);
        }
        IOP_EACH (span, *spans) {
            iop_state_i64(state, &span->first);
            iop_state_i64(state, &span->last);
        }
    }
}

void iop_coverage_free(struct iop_replay_coverage *coverage) {
    iop_text_set_free(&coverage->fs_sides);
    iop_text_set_free(&coverage->series);
    IOP_EACH (node, coverage->seen)
        free(node->series.item);
    free(coverage->seen.item);
    IOP_EACH (spans, coverage->spans) {
        free(*spans ? (*spans)->item : NULL);
        free(*spans);
    }
    free((void *)coverage->spans.item);
    *coverage = (struct iop_replay_coverage){ 0 };
}
