#include "processors/incidents/call_history.h"

#include "runtime/base/calendar.h"
#include "schemas/records/losses.h"

#include <math.h>

/* The mean of fewer calls says little about the file system. */
static const double calls_for_norm = 10;

double iop_work_of(const struct iop_calls *calls) {
    return calls->count + calls->bytes / IOP_BREAK_EVEN_BYTES;
}

static void add_calls(struct iop_calls *sum, const struct iop_calls *more) {
    sum->count += more->count;
    sum->bytes += more->bytes;
    sum->microseconds += more->microseconds;
}

/* Each class spans a factor of four. Its bounds lie between the powers of two, which programs
 * favour. */
static uint32_t class_of_transfer(enum iop_direction direction, const struct iop_calls *calls) {
    int doublings = ilogb(fmax(1, M_SQRT2 * calls->bytes / fmax(1, calls->count)));
    return IOP_FIRST_TRANSFER_CLASS + direction * IOP_SIZE_CLASSES +
           (uint32_t)IOP_MIN(doublings / 2, IOP_SIZE_CLASSES - 1);
}

static void add_to_bin(struct iop_call_side *side, const struct iop_call_bin *more) {
    size_t place = side->bins.count;
    while (place > 0 && side->bins.item[place - 1].end > more->end)
        place--;
    for (size_t i = place; i-- > 0 && side->bins.item[i].end == more->end;) {
        struct iop_call_bin *bin = &side->bins.item[i];
        if (bin->class == more->class && bin->is_shared == more->is_shared) {
            add_calls(&bin->calls, &more->calls);
            return;
        }
    }
    struct iop_call_bin *slot = IOP_APPEND(side->bins);
    for (; slot > side->bins.item + place; slot--)
        slot[0] = slot[-1];
    *slot = *more;
}

static struct iop_node_period *period_of(struct iop_call_history *history, iop_time end) {
    size_t place = history->periods.count;
    while (place > 0 && history->periods.item[place - 1].end > end)
        place--;
    if (place > 0 && history->periods.item[place - 1].end == end)
        return &history->periods.item[place - 1];
    struct iop_node_period *period = IOP_PUSH(history->periods);
    for (; period > history->periods.item + place; period--)
        period[0] = period[-1];
    *period = (struct iop_node_period){ .end = end };
    return period;
}

static double amount_of(const struct iop_counters *counters, uint64_t counter) {
    return (double)iop_counters_get(counters, counter, 0);
}

/* Sets the class and the calls of a bin for each kind of call that was timed. Returns how many. */
static size_t split_by_class(const struct iop_counters *counters, enum iop_side side,
                             struct iop_call_bin *bins) {
    uint64_t timed = counters->present >> IOP_TIME_OF(0) & counters->present & IOP_OPERATIONS;
    size_t count = 0;
    for (enum iop_direction d = 0; d < IOP_DIRECTIONS; d++) {
        struct iop_calls calls = { amount_of(counters, IOP_READ_OPS + d),
                                   amount_of(counters, IOP_READ_BYTES + d),
                                   amount_of(counters, IOP_READ_TIME + d) };
        if (calls.count > 0 && iop_counters_has(counters, IOP_READ_TIME + d))
            bins[count++] =
                (struct iop_call_bin){ .class = class_of_transfer(d, &calls), .calls = calls };
    }
    /* A server times an open that creates its file both as an open and as a create. */
    IOP_EACH_BIT (i, timed & ~(side == IOP_SERVER ? IOP_BIT(IOP_CREATE) : 0))
        if (counters->value[i] > 0)
            bins[count++] =
                (struct iop_call_bin){ .class = (uint32_t)i,
                                       .calls = { amount_of(counters, i), 0,
                                                  amount_of(counters, IOP_TIME_OF(i)) } };
    if (!(timed & IOP_META_COUNTERS) && iop_counters_has(counters, IOP_META_TIME) &&
        iop_counters_meta(counters, 0) > 0)
        bins[count++] = (struct iop_call_bin){ .class = IOP_META_TIME,
                                               .calls = { (double)iop_counters_meta(counters, 0), 0,
                                                          amount_of(counters, IOP_META_TIME) } };
    return count;
}

static iop_time round_up(iop_time time, iop_time unit) {
    return iop_round_down(time - 1, unit) + unit;
}

void iop_call_history_add(struct iop_call_history *history,
                          const struct iop_attribution *attribution, const struct iop_share *share,
                          iop_time bin_length, bool has_many_nodes) {
    const struct iop_sample *sample = attribution->sample;
    bool has_calls = attribution->flows.nonzero;
    struct iop_call_bin bins[IOP_COUNTER_COUNT];
    struct iop_calls all = { 0 };
    iop_time end = round_up(sample->t1, bin_length);
    if (sample->side == IOP_CLIENT && !sample->job)
        add_to_bin(
            &history->side[IOP_CLIENT],
            &(struct iop_call_bin){ end, IOP_OBSERVED_CLASS,
                                    .calls = { 1, 0, (double)(share->end - share->begin) } });
    for (size_t i = has_calls ? split_by_class(share->counters, sample->side, bins) : 0; i-- > 0;) {
        bins[i].end = end;
        bins[i].is_shared = share->doubts & IOP_DOUBT_SHARED_NODE;
        add_to_bin(&history->side[sample->side], &bins[i]);
        add_calls(&all, &bins[i].calls);
    }
    if (!has_many_nodes || sample->side != IOP_CLIENT || all.count == 0)
        return;
    struct iop_node_period *period =
        period_of(history, round_up(end, IOP_BINS_PER_PERIOD * bin_length));
    struct iop_node_calls *node = &IOP_AT(period->nodes, share->node);
    node->work += iop_work_of(&all);
    node->microseconds += all.microseconds;
}

static void learn(struct iop_usual_time *usual, const struct iop_calls *calls, double weight) {
    double time = calls->microseconds / iop_work_of(calls);
    usual->weight += weight;
    usual->sum += weight * time;
    usual->squares += weight * time * time;
    usual->bins++;
    usual->calls += calls->count;
}

static bool is_calm(const struct iop_call_bin *bin, const struct iop_incident_bins *incident) {
    return bin->end > incident->calm_after && bin->end < incident->first;
}

/* Every bin weighs the same, or one job that reads from its cache would set the norm. */
static void teach(const struct iop_call_bin *bin, const struct iop_incident_bins *incident,
                  struct iop_call_norm *norm) {
    if (is_calm(bin, incident) && bin->calls.count >= calls_for_norm)
        learn(&norm->usual[bin->class], &bin->calls, 1);
}

static void add_to_sums(struct iop_class_sums *sums, const struct iop_call_bin *bin,
                        const struct iop_incident_bins *incident) {
    if (is_calm(bin, incident))
        learn(&sums->usual, &bin->calls, iop_work_of(&bin->calls));
    if (bin->end < incident->first || bin->end > incident->last)
        return;
    add_calls(&sums->calls, &bin->calls);
    sums->bins++;
    sums->shared_microseconds += bin->is_shared ? bin->calls.microseconds : 0;
}

/* They are kept in the order of their classes. */
static struct iop_class_sums *sums_of(struct iop_call_side *side, uint32_t class) {
    size_t place = iop_bit_count(side->classes & (IOP_BIT(class) - 1));
    if (side->classes & IOP_BIT(class))
        return &side->sums.item[place];
    struct iop_class_sums *sums = IOP_PUSH(side->sums);
    for (; sums > side->sums.item + place; sums--)
        sums[0] = sums[-1];
    *sums = (struct iop_class_sums){ 0 };
    side->classes |= IOP_BIT(class);
    return sums;
}

static void add_period(struct iop_node_period *sum, const struct iop_node_period *period) {
    IOP_EXTEND(sum->nodes, IOP_MAX(sum->nodes.count, period->nodes.count));
    for (size_t i = 0; i < period->nodes.count; i++) {
        sum->nodes.item[i].work += period->nodes.item[i].work;
        sum->nodes.item[i].microseconds += period->nodes.item[i].microseconds;
    }
}

static bool overlaps(const struct iop_node_period *period,
                     const struct iop_incident_bins *incident) {
    return period->end >= incident->first &&
           period->end - IOP_BINS_PER_PERIOD * incident->length < incident->last;
}

static void settle_side(struct iop_call_side *side, iop_time until,
                        const struct iop_incident_bins *incident, struct iop_call_norm *norm) {
    size_t kept = 0;
    IOP_EACH (bin, side->bins) {
        if (bin->end > until) {
            side->bins.item[kept++] = *bin;
            continue;
        }
        teach(bin, incident, norm);
        add_to_sums(sums_of(side, bin->class), bin, incident);
    }
    side->bins.count = kept;
}

void iop_call_history_settle(struct iop_call_history *history, iop_time until,
                             const struct iop_incident_bins *incident,
                             struct iop_call_norm norms[2]) {
    size_t kept = 0;
    for (enum iop_side side = IOP_CLIENT; side <= IOP_SERVER; side++)
        settle_side(&history->side[side], until, incident, &norms[side]);
    IOP_EACH (period, history->periods) {
        if (period->end > until) {
            history->periods.item[kept++] = *period;
            continue;
        }
        if (overlaps(period, incident))
            add_period(&history->during, period);
        free(period->nodes.item);
    }
    history->periods.count = kept;
}

void iop_call_history_teach(const struct iop_call_history *history,
                            const struct iop_incident_bins *incident,
                            struct iop_call_norm norms[2]) {
    for (enum iop_side side = IOP_CLIENT; side <= IOP_SERVER; side++)
        IOP_EACH (bin, history->side[side].bins)
            teach(bin, incident, &norms[side]);
}

uint64_t iop_call_history_sums(const struct iop_call_history *history, enum iop_side side,
                               const struct iop_incident_bins *incident,
                               struct iop_class_sums sums[IOP_CALL_CLASSES]) {
    const struct iop_class_sums *stored = history->side[side].sums.item;
    uint64_t classes = history->side[side].classes;
    IOP_EACH_BIT (class, classes) {
        sums[class] =
            incident->is_earliest ? *stored : (struct iop_class_sums){ .usual = stored->usual };
        stored++;
    }
    IOP_EACH (bin, history->side[side].bins) {
        if (!(classes & IOP_BIT(bin->class)))
            sums[bin->class] = (struct iop_class_sums){ 0 };
        classes |= IOP_BIT(bin->class);
        add_to_sums(&sums[bin->class], bin, incident);
    }
    return classes;
}

struct iop_node_period iop_call_history_nodes(const struct iop_call_history *history,
                                              const struct iop_incident_bins *incident) {
    struct iop_node_period sum = { 0 };
    if (incident->is_earliest)
        add_period(&sum, &history->during);
    IOP_EACH (period, history->periods)
        if (overlaps(period, incident))
            add_period(&sum, period);
    return sum;
}

void iop_call_history_end_incident(struct iop_call_history *history) {
    for (enum iop_side side = IOP_CLIENT; side <= IOP_SERVER; side++)
        IOP_EACH (sums, history->side[side].sums)
            *sums = (struct iop_class_sums){ .usual = sums->usual };
    history->during.nodes.count = 0;
}

bool iop_call_history_is_complete(const struct iop_call_history *history) {
    return history->forgotten && history->side[IOP_CLIENT].bins.count == 0 &&
           history->side[IOP_SERVER].bins.count == 0;
}

bool iop_call_history_is_empty(const struct iop_call_history *history) {
    bool is_empty = true;
    for (enum iop_side side = IOP_CLIENT; side <= IOP_SERVER; side++) {
        is_empty &= history->side[side].bins.count == 0;
        IOP_EACH (sums, history->side[side].sums)
            is_empty &= sums->bins == 0;
    }
    return is_empty;
}

/* For a struct of nothing but doubles. */
#define PERSIST_REALS(state, item) \
    iop_state_reals(state, (double *)(item), sizeof *(item) / (sizeof(double)))

static void persist_side(struct iop_call_side *side, struct iop_state *state) {
    iop_time before = 0;
    IOP_STATE_LENGTH(state, side->bins);
    IOP_EACH (bin, side->bins) {
        iop_time gap = bin->end - before; /* which is mostly 0, and so takes one byte */
        iop_state_i64(state, &gap);
        iop_state_u32(state, &bin->class);
        iop_state_bool(state, &bin->is_shared);
        PERSIST_REALS(state, &bin->calls);
        if (iop_state_require(state, bin->class < IOP_CALL_CLASSES && gap >= 0 &&
                                         gap < 2 * IOP_TIME_LIMIT - before))
            before = bin->end = before + gap;
    }
    iop_state_u64(state, &side->classes);
    IOP_EXTEND(side->sums, iop_bit_count(side->classes));
    IOP_EACH (sums, side->sums)
        PERSIST_REALS(state, sums);
}

static void persist_period(struct iop_node_period *period, struct iop_state *state) {
    iop_state_i64(state, &period->end);
    IOP_STATE_LENGTH(state, period->nodes);
    IOP_EACH (node, period->nodes)
        PERSIST_REALS(state, node);
}

void iop_call_history_persist(struct iop_call_history *history, struct iop_state *state) {
    iop_state_u32(state, &history->slot);
    if (iop_state_has(state, history->forgotten)) {
        if (state->loading)
            history->forgotten = iop_alloc(sizeof *history->forgotten);
        iop_facts_persist(history->forgotten, true, state);
    }
    for (enum iop_side side = IOP_CLIENT; side <= IOP_SERVER; side++)
        persist_side(&history->side[side], state);
    IOP_STATE_LENGTH(state, history->periods);
    IOP_EACH (period, history->periods)
        persist_period(period, state);
    persist_period(&history->during, state);
}

void iop_call_history_destroy(struct iop_call_history *history) {
    if (history->forgotten)
        iop_facts_free(history->forgotten);
    free(history->forgotten);
    for (enum iop_side side = IOP_CLIENT; side <= IOP_SERVER; side++) {
        free(history->side[side].bins.item);
        free(history->side[side].sums.item);
    }
    IOP_EACH (period, history->periods)
        free(period->nodes.item);
    free(history->periods.item);
    free(history->during.nodes.item);
    free(history);
}

void iop_call_norm_fade(struct iop_call_norm *norm, double factor) {
    for (size_t i = 0; i < IOP_CALL_CLASSES; i++) {
        struct iop_usual_time *usual = &norm->usual[i];
        if (usual->weight * factor < 1) /* an old norm is better than none */
            continue;
        usual->weight *= factor;
        usual->sum *= factor;
        usual->squares *= factor;
    }
}

void iop_call_norm_persist(struct iop_call_norm *norm, struct iop_state *state) {
    for (size_t i = 0; i < IOP_CALL_CLASSES; i++)
        if (iop_state_has(state, norm->usual[i].bins > 0))
            PERSIST_REALS(state, &norm->usual[i]);
}
