#include "runtime/series/series.h"

#include <stdio.h>

struct series {
    const struct iop_name *fs, *part;
    enum iop_side side;
    iop_time time; /* of the baseline */
    iop_time last_span, interval;
    uint64_t rank;
    bool restarted;
    char job[IOP_JOB_ID_LIMIT + 1];
    uint64_t present, value[IOP_COUNTER_COUNT];
};

struct node {
    IOP_VECTOR(struct series) series;
    iop_time latest; /* of its readings and resets */
    iop_time reset;  /* the latest logged one, or IOP_NO_TIME */
};

struct iop_series_set {
    IOP_VECTOR(struct node) nodes;
    struct iop_roster roster;
};

struct iop_series_set *iop_series_create(void) {
    return iop_alloc(sizeof(struct iop_series_set));
}

void iop_series_destroy(struct iop_series_set *set) {
    if (!set)
        return;
    IOP_EACH (node, set->nodes)
        free(node->series.item);
    free(set->nodes.item);
    iop_roster_free(&set->roster);
    free(set);
}

static struct node *node_named(struct iop_series_set *set, const struct iop_name *name) {
    uint32_t number = iop_roster_number(&set->roster, name);
    if (number == set->nodes.count)
        IOP_PUSH(set->nodes)->reset = IOP_NO_TIME;
    return &set->nodes.item[number];
}

static void zero_at(struct series *series, iop_time time) {
    series->time = time;
    series->rank = UINT64_MAX;
    series->present = IOP_ALL_COUNTERS;
    memset(series->value, 0, sizeof series->value);
}

static struct series *series_of(struct node *node, const struct iop_reading *reading) {
    IOP_EACH (series, node->series)
        if (series->fs == reading->fs && series->part == reading->part &&
            series->side == reading->side)
            return series;
    struct series *series = IOP_PUSH(node->series);
    *series = (struct series){ .fs = reading->fs, .part = reading->part, .side = reading->side };
    zero_at(series, node->reset);
    return series;
}

/* By kind, and then the higher values first, so that they are the ones kept. */
uint64_t iop_reading_rank(const struct iop_reading *reading) {
    const uint64_t most = UINT64_MAX >> 2;
    uint64_t sum = 0;
    IOP_EACH_BIT (i, reading->counters.present)
        sum = IOP_MIN(most, sum + reading->counters.value[i]);
    return (uint64_t)reading->kind << 62 | (most - sum);
}

static bool names_a_job(const char *job) {
    return job && *job && strcmp(job, "0") != 0;
}

static void set_job(struct series *series, const char *job) {
    if (!job)
        series->job[0] = '\0';
    else if (strcmp(series->job, job) != 0)
        snprintf(series->job, sizeof series->job, "%s", job);
}

static void set_baseline(struct series *series, const struct iop_reading *reading, uint64_t rank) {
    series->time = reading->time;
    series->rank = rank;
    series->restarted = false;
    series->present = reading->counters.present;
    IOP_EACH_BIT (i, series->present)
        series->value[i] = reading->counters.value[i];
    set_job(series, reading->job);
}

/* Sets the increases, and returns the counters that fell and those of them that only wrapped. */
static uint64_t subtract(const struct series *series, const struct iop_reading *reading,
                         struct iop_counters *increase, uint64_t *wrapped) {
    uint64_t fell = 0;
    increase->present = series->present & reading->counters.present;
    IOP_EACH_BIT (i, increase->present) {
        uint64_t before = series->value[i], now = reading->counters.value[i];
        increase->value[i] = now - before;
        if (now >= before)
            continue;
        uint64_t modulus = IOP_BIT(32) * (IOP_BIT(i) & IOP_TIME_COUNTERS ? reading->time_step : 1);
        fell |= IOP_BIT(i);
        if (reading->narrow & IOP_BIT(i) && before >= modulus / 2 && before < modulus) {
            increase->value[i] += modulus;
            *wrapped |= IOP_BIT(i);
        }
    }
    return fell;
}

/* The roundest length within a few percent of the span, so that jitter does not show. */
static iop_time tidy(iop_time span) {
    static const iop_time units[] = { IOP_MINUTE, 10 * IOP_SECOND, IOP_SECOND, 100000, 1000 };
    for (size_t i = 0; i < IOP_COUNT_OF(units); i++) {
        iop_time rounded = (span + units[i] / 2) / units[i] * units[i];
        if (llabs(rounded - span) <= span / 25)
            return rounded;
    }
    return span;
}

/* A span counts as the interval once it has come twice in a row, which missed readings and those
 * at a job's start or end seldom do. Until then each sample has only its own. */
static iop_time estimate_interval(struct series *series, iop_time span) {
    bool repeats = llabs(span - series->last_span) <= span / 20;
    if (repeats && llabs(span - series->interval) > span / 20)
        series->interval = tidy(span);
    series->last_span = span;
    return series->interval ? series->interval : tidy(span);
}

static enum iop_step repeat(struct series *series, const struct iop_reading *reading,
                            uint64_t rank) {
    if (rank < series->rank)
        return IOP_STEP_DISORDER;
    if (rank >> 62 != series->rank >> 62) { /* one job's end and the next one's start */
        set_job(series, reading->job);
        series->rank = rank;
    }
    if (rank == series->rank)
        return IOP_STEP_NOTHING;
    return reading->unsure ? IOP_STEP_CUT : IOP_STEP_CONFLICT;
}

static enum iop_step reset_node(struct node *node, iop_time time) {
    if (time < node->latest)
        return IOP_STEP_DISORDER;
    node->latest = node->reset = time;
    IOP_EACH (series, node->series)
        zero_at(series, time);
    return IOP_STEP_NOTHING;
}

enum iop_step iop_series_step(struct iop_series_set *set, const struct iop_reading *reading,
                              struct iop_sample *sample) {
    struct node *node = node_named(set, reading->node);
    if (reading->kind == IOP_READING_RESET)
        return reset_node(node, reading->time);
    struct series *series = series_of(node, reading);
    uint64_t rank = iop_reading_rank(reading), wrapped = 0;
    if (reading->time <= series->time)
        return reading->time < series->time ? IOP_STEP_DISORDER : repeat(series, reading, rank);
    node->latest = IOP_MAX(node->latest, reading->time);
    if (series->time == IOP_NO_TIME) {
        set_baseline(series, reading, rank);
        return IOP_STEP_NOTHING;
    }

    uint64_t fell = subtract(series, reading, &sample->counters, &wrapped);
    if (fell && reading->unsure)
        return IOP_STEP_CUT;
    sample->reset = fell != wrapped || series->restarted;
    if (sample->reset)
        iop_counters_copy(&sample->counters, &reading->counters);
    sample->node = reading->node;
    sample->fs = reading->fs;
    sample->side = reading->side;
    sample->metadata_target = false;
    sample->job =
        names_a_job(reading->job) && strcmp(reading->job, series->job) == 0 ? reading->job : NULL;
    sample->t0 = series->time;
    sample->t1 = reading->time;
    sample->interval = estimate_interval(series, sample->t1 - sample->t0);
    set_baseline(series, reading, rank);
    return IOP_STEP_SAMPLE;
}

iop_time iop_series_earliest(const struct iop_series_set *set, iop_time from, iop_time to) {
    IOP_EACH (node, set->nodes) {
        if (node->reset >= from) /* a file system not yet seen would count from there */
            to = IOP_MIN(to, node->reset);
        IOP_EACH (series, node->series)
            if (series->time >= from)
                to = IOP_MIN(to, series->time);
    }
    return to;
}

void iop_series_shift(struct iop_series_set *set, iop_time jump) {
    IOP_EACH (node, set->nodes) {
        node->latest += jump;
        IOP_EACH (series, node->series)
            series->time = IOP_MAX(0, series->time + jump);
    }
}

void iop_series_restart(struct iop_series_set *set, iop_time time) {
    IOP_EACH (node, set->nodes) {
        IOP_EACH (series, node->series) {
            series->time = IOP_MAX(series->time, time);
            series->restarted = true;
        }
    }
}

static void persist_series(struct series *series, struct iop_state *state) {
    const char *job = state->loading ? NULL : series->job;
    iop_state_name(state, &series->fs);
    iop_state_name(state, &series->part);
    iop_state_side(state, &series->side);
    iop_state_i64(state, &series->time);
    iop_state_i64(state, &series->last_span);
    iop_state_i64(state, &series->interval);
    iop_state_u64(state, &series->rank);
    iop_state_bool(state, &series->restarted);
    iop_state_u64(state, &series->present);
    series->present &= IOP_ALL_COUNTERS;
    IOP_EACH_BIT (i, series->present)
        iop_state_u64(state, &series->value[i]);
    iop_state_text(state, &job);
    if (state->loading) {
        set_job(series, job);
        free((char *)job);
    }
}

void iop_series_persist(struct iop_series_set *set, struct iop_state *state) {
    IOP_STATE_ROSTER(state, set->roster, set->nodes);
    IOP_EACH (node, set->nodes) {
        iop_state_i64(state, &node->latest);
        iop_state_i64(state, &node->reset);
        IOP_STATE_LENGTH(state, node->series);
        IOP_EACH (series, node->series)
            persist_series(series, state);
    }
}
