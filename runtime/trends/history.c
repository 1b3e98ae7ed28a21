#include "runtime/trends/history.h"

#include "runtime/base/patterns.h"

enum { MOST_COMPETITORS = 5 };

/* A zeroed item at `index`, before the one that was there. */
#define INSERT(vector, index)                                         \
    (IOP_EXTEND(vector, (vector).count + 1),                          \
     memmove(&(vector).item[(index) + 1], &(vector).item[index],      \
             ((vector).count - 1 - (index)) * sizeof *(vector).item), \
     memset(&(vector).item[index], 0, sizeof *(vector).item), &(vector).item[index])

struct iop_probe_history *iop_probe_history_of(struct iop_probe_histories *histories,
                                               const char *fs) {
    size_t at = 0;
    while (at < histories->count && strcmp(histories->item[at].fs, fs) < 0)
        at++;
    if (at == histories->count || strcmp(histories->item[at].fs, fs) != 0)
        *INSERT(*histories, at) =
            (struct iop_probe_history){ iop_strdup(fs), .forgotten = IOP_NO_TIME,
                                        .told = IOP_NO_TIME };
    return &histories->item[at];
}

static int compare_series(const struct iop_probe_series *series, const struct iop_probe *probe) {
    int order = strcmp(series->motif, probe->motif);
    return order ? order : strcmp(series->op, probe->op);
}

static struct iop_probe_series *series_of(struct iop_probe_history *history,
                                          const struct iop_probe *probe) {
    size_t at = 0;
    while (at < history->series.count && compare_series(&history->series.item[at], probe) < 0)
        at++;
    if (at == history->series.count || compare_series(&history->series.item[at], probe) != 0)
        *INSERT(history->series, at) =
            (struct iop_probe_series){ iop_strdup(probe->motif), iop_strdup(probe->op),
                                       .told = IOP_NO_TIME };
    return &history->series.item[at];
}

static void add_value(struct iop_probe_history *history, struct iop_past_probe *past,
                      const struct iop_attribute *attribute) {
    size_t at = 0;
    while (at < history->attributes.count &&
           strcmp(history->attributes.item[at].name, attribute->name) != 0)
        at++;
    if (at == history->attributes.count)
        IOP_PUSH(history->attributes)->name = iop_strdup(attribute->name);
    history->attributes.item[at].low_is_bad = attribute->low_is_bad;
    while (past->values.count <= at)
        *IOP_PUSH(past->values) = NAN;
    past->values.item[at] = attribute->value;
}

static void add_competitors(struct iop_past_probe *past, struct iop_list competitors) {
    const struct iop_competitor *each = competitors.items;
    for (size_t i = 0; i < competitors.count && past->competitors.count < MOST_COMPETITORS; i++) {
        double share = fmax(each[i].bytes_share, each[i].meta_share);
        if (each[i].job && share > 0)
            *IOP_PUSH(past->competitors) =
                (struct iop_party){ iop_strdup(each[i].job), iop_strdup(each[i].user), share };
    }
}

static void drop_competitors(struct iop_past_probe *past) {
    IOP_EACH (party, past->competitors) {
        free((char *)party->job);
        free((char *)party->user);
    }
    free(past->competitors.item);
    memset(&past->competitors, 0, sizeof past->competitors);
}

static void free_probe(struct iop_past_probe *past) {
    for (size_t i = 0; i < IOP_VERSION_KINDS; i++)
        free((char *)past->version[i]);
    free(past->values.item);
    drop_competitors(past);
}

static size_t count_measured(const struct iop_past_probe *past) {
    size_t count = 0;
    IOP_EACH (value, past->values)
        count += isnan(*value) ? 0 : 1;
    return count;
}

/* As when a log is published anew, and its samples are gone. Text has rounded the rate. */
static bool is_poorer_copy(const struct iop_past_probe *copy, const struct iop_past_probe *past) {
    return fabs(copy->rate - past->rate) <= 1e-9 * past->rate &&
           count_measured(copy) < count_measured(past);
}

struct iop_probe_series *iop_probe_history_add(struct iop_probe_history *history,
                                               const struct iop_observed_probe *observed,
                                               const struct iop_trend_settings *settings) {
    const struct iop_probe *probe = &observed->probe;
    const struct iop_attribute *attributes = probe->attributes.items;
    struct iop_probe_series *series = series_of(history, probe);
    struct iop_past_probe past = { probe->start, probe->rate,
                                   .version = { iop_strdup(probe->versions.kernel),
                                                iop_strdup(probe->versions.os),
                                                iop_strdup(probe->versions.fs) } };
    for (size_t i = 0; i < probe->attributes.count; i++)
        if (isfinite(attributes[i].value) && !iop_fits_any(settings->ignore, attributes[i].name))
            add_value(history, &past, &attributes[i]);
    add_competitors(&past, observed->competitors);

    size_t at = series->probes.count;
    while (at > 0 && series->probes.item[at - 1].time >= past.time)
        at--;
    bool is_latest = at == series->probes.count;
    bool is_known = !is_latest && series->probes.item[at].time == past.time;
    if (is_known && is_poorer_copy(&past, &series->probes.item[at])) {
        free_probe(&past);
        return NULL;
    }
    if (is_known)
        free_probe(&series->probes.item[at]);
    else
        (void)INSERT(series->probes, at);
    series->probes.item[at] = past;
    if (series->probes.count > IOP_RECENT_PROBES)
        drop_competitors(
            &series->probes.item[IOP_MIN(at, series->probes.count - 1 - IOP_RECENT_PROBES)]);
    return is_latest ? series : NULL;
}

size_t iop_probe_history_size(const struct iop_probe_history *history) {
    size_t count = 0;
    IOP_EACH (series, history->series)
        count += series->probes.count;
    return count;
}

static void free_series(struct iop_probe_series *series) {
    IOP_EACH (past, series->probes)
        free_probe(past);
    free(series->probes.item);
    free((char *)series->motif);
    free((char *)series->op);
}

static void free_history(struct iop_probe_history *history) {
    IOP_EACH (series, history->series)
        free_series(series);
    IOP_EACH (attribute, history->attributes)
        free((char *)attribute->name);
    free(history->series.item);
    free(history->attributes.item);
    free((char *)history->fs);
}

static void trim_series(struct iop_probe_history *history, struct iop_probe_series *series,
                        iop_time time, size_t most) {
    struct iop_past_probe *kept = series->probes.item;
    for (; series->probes.count > most || (series->probes.count > 0 && kept->time < time); kept++) {
        history->forgotten = IOP_MAX(history->forgotten, kept->time);
        free_probe(kept);
        series->probes.count--;
    }
    memmove(series->probes.item, kept, series->probes.count * sizeof *kept);
}

static bool is_measured(const struct iop_probe_history *history, size_t attribute) {
    IOP_EACH (series, history->series)
        IOP_EACH (past, series->probes)
            if (!isnan(iop_past_value(past, attribute)))
                return true;
    return false;
}

/* The last one takes its place. */
static void drop_attribute(struct iop_probe_history *history, size_t attribute) {
    size_t last = --history->attributes.count;
    free((char *)history->attributes.item[attribute].name);
    history->attributes.item[attribute] = history->attributes.item[last];
    IOP_EACH (series, history->series) {
        IOP_EACH (past, series->probes) {
            if (past->values.count > last)
                past->values.item[attribute] = past->values.item[last];
            past->values.count = IOP_MIN(past->values.count, last);
        }
    }
}

static void trim_history(struct iop_probe_history *history, iop_time time, size_t most) {
    size_t kept = 0;
    IOP_EACH (series, history->series) {
        trim_series(history, series, time, most);
        if (series->probes.count > 0)
            history->series.item[kept++] = *series;
        else
            free_series(series);
    }
    history->series.count = kept;
    for (size_t i = history->attributes.count; i-- > 0;)
        if (!is_measured(history, i))
            drop_attribute(history, i);
}

void iop_probe_histories_trim(struct iop_probe_histories *histories, iop_time time, size_t most) {
    size_t kept = 0;
    IOP_EACH (history, *histories) {
        trim_history(history, time, most);
        if (history->series.count > 0)
            histories->item[kept++] = *history;
        else
            free_history(history);
    }
    histories->count = kept;
}

void iop_probe_histories_free(struct iop_probe_histories *histories) {
    IOP_EACH (history, *histories)
        free_history(history);
    free(histories->item);
    *histories = (struct iop_probe_histories){ 0 };
}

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
