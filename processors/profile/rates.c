#include "processors/profile/rates.h"

/* Enough for max_lag at the usual intervals. Nodes that are read at different instants make more.
 */
enum { MOST_KEPT = 1024 };

static void extend_timeline(struct iop_bins *bins, uint64_t width, const struct iop_rate_step *step,
                            uint32_t busy) {
    size_t track = IOP_TRACK(IOP_LEVEL_CHOSEN, IOP_EITHER);
    struct iop_bin level;
    memcpy(level.value, step->rate, IOP_BIN_FLOWS * sizeof *step->rate);
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        level.value[IOP_BIN_LEAST + d] = step->moving[d] >= width ? step->least[d] : 0;
        level.value[IOP_BIN_HIGHEST + d] = step->highest[d];
    }
    level.value[IOP_BIN_ACTIVE] = busy & IOP_BIT(track) ? step->active.on[track] : 0;
    level.value[IOP_BIN_OBSERVED] = step->observed;
    iop_bins_add(bins, step->begin, step->end, &level);
}

static void integrate(struct iop_rate_history *rates, const struct iop_rate_terms *terms,
                      const struct iop_rate_step *step) {
    const iop_pair *pairs = (const iop_pair *)step->rate;
    iop_time duration = step->end - step->begin;
    for (size_t flow = 0; flow < IOP_TRANSFER_FLOWS; flow++)
        rates->peak[flow] = IOP_MAX(rates->peak[flow], step->rate[flow]);
    /* Striping thins a job's rate out over the targets, so on servers their sum decides. */
    uint32_t busy = terms->is_server
                        ? iop_tracks_above(pairs[0], pairs[1], (double)terms->threshold, 1)
                        : step->active.any;
    iop_tracks_advance(&rates->tracks, busy, &step->active, duration, step->rate);
    rates->observed_time += step->observed * (double)duration;
    if (terms->has_timeline)
        extend_timeline(&rates->bins, terms->width, step, busy);
}

static bool must_wait(const struct iop_rate_step *step, const struct iop_rate_terms *terms,
                      iop_time revisable) {
    return step->end > revisable && step->observed < (double)terms->width - 1e-6;
}

void iop_rates_settle(struct iop_rate_history *rates, const struct iop_rate_terms *terms,
                      iop_time revisable) {
    struct iop_rate_step *kept = rates->kept.item;
    size_t done = 0;
    while (done < rates->kept.count &&
           (!must_wait(&kept[done], terms, revisable) || rates->kept.count - done > MOST_KEPT))
        integrate(rates, terms, &kept[done++]);
    rates->kept.count -= done;
    if (rates->kept.count == 0) {
        free(kept);
        memset(&rates->kept, 0, sizeof rates->kept);
    } else if (done > 0) {
        memmove(kept, kept + done, rates->kept.count * sizeof *kept);
    }
}

static bool is_idle(const struct iop_rate_step *step) {
    for (size_t flow = 0; flow < IOP_BIN_FLOWS; flow++)
        if (step->rate[flow] != 0)
            return false;
    return true;
}

__attribute__((noinline)) static void keep(struct iop_rate_history *rates,
                                           const struct iop_rate_terms *terms,
                                           const struct iop_rate_step *step, iop_time revisable) {
    struct iop_rate_step *last =
        rates->kept.count ? &rates->kept.item[rates->kept.count - 1] : NULL;
    if (last && last->observed == step->observed && is_idle(last) && is_idle(step))
        last->end = step->end;
    else
        *IOP_PUSH(rates->kept) = *step;
    iop_rates_settle(rates, terms, revisable);
}

void iop_rates_add(struct iop_rate_history *rates, const struct iop_rate_terms *terms,
                   const struct iop_rate_step *step, iop_time revisable) {
    if (rates->kept.count > 0 || must_wait(step, terms, revisable))
        keep(rates, terms, step, revisable);
    else
        integrate(rates, terms, step);
}

/* Returns the place of the first kept step that begins at `time` or later. */
static size_t split_at(struct iop_rate_history *rates, iop_time time) {
    size_t at = 0;
    for (size_t high = rates->kept.count; at < high;) {
        size_t middle = (at + high) / 2;
        if (rates->kept.item[middle].end > time)
            high = middle;
        else
            at = middle + 1;
    }
    if (at == rates->kept.count || rates->kept.item[at].begin >= time)
        return at;
    (void)IOP_PUSH(rates->kept);
    struct iop_rate_step *step = &rates->kept.item[at];
    memmove(step + 1, step, (rates->kept.count - at - 1) * sizeof *step);
    step[0].end = step[1].begin = time;
    return at + 1;
}

static void add_node(struct iop_rate_step *step, const struct iop_rate_step *node) {
    step->observed += node->observed;
    for (size_t flow = 0; flow < IOP_COUNT_OF(step->rate); flow++)
        step->rate[flow] += node->rate[flow];
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        if (node->moving[d] && (!step->moving[d] || node->least[d] < step->least[d]))
            step->least[d] = node->least[d];
        step->highest[d] = IOP_MAX(step->highest[d], node->highest[d]);
        step->moving[d] += node->moving[d];
    }
    iop_active_nodes_change(&step->active, 0, node->active.any);
}

/* What else the job did at those moments is known only as the means of the timeline's bins. */
static void add_too_late(struct iop_rate_history *rates, struct iop_rate_step late, iop_time end) {
    struct iop_bin level = { 0 };
    memcpy(level.value, late.rate, IOP_BIN_FLOWS * sizeof *late.rate);
    level.value[IOP_BIN_OBSERVED] = late.observed;
    level.value[IOP_BIN_ACTIVE] = late.active.any >> IOP_TRACK(IOP_LEVEL_CHOSEN, IOP_EITHER) & 1;
    rates->observed_time += late.observed * (double)(end - late.begin);
    iop_bins_add(&rates->bins, late.begin, end, &level);
    for (size_t flow = 0; flow < IOP_TRANSFER_FLOWS; flow++) {
        double mean = iop_bins_highest(&rates->bins, late.begin, end, flow);
        rates->peak[flow] = IOP_MAX(rates->peak[flow], IOP_MAX(mean, late.rate[flow]));
    }
}

bool iop_rates_revise(struct iop_rate_history *rates, const struct iop_rate_terms *terms,
                      const struct iop_rate_step *late) {
    iop_time integrated = IOP_MIN(late->end, rates->tracks.elapsed);
    if (late->begin < integrated)
        add_too_late(rates, *late, integrated);
    size_t first = split_at(rates, late->begin), last = split_at(rates, late->end);
    for (size_t i = first; i < last; i++)
        add_node(&rates->kept.item[i], late);
    if (rates->kept.count > (size_t)2 * MOST_KEPT)
        iop_rates_settle(rates, terms, 0);
    return late->begin >= integrated;
}

iop_time iop_rates_cut(struct iop_rate_history *rates, iop_time end) {
    rates->kept.count = split_at(rates, end);
    return rates->kept.count ? rates->kept.item[rates->kept.count - 1].end : rates->tracks.elapsed;
}

struct iop_rate_history iop_rates_preview(struct iop_rate_history *rates,
                                          const struct iop_rate_terms *terms) {
    struct iop_rate_history copy = { .observed_time = rates->observed_time,
                                     .tracks = iop_tracks_copy(&rates->tracks),
                                     .bins.width = rates->bins.width };
    memcpy(copy.peak, rates->peak, sizeof copy.peak);
    IOP_EACH (bin, rates->bins)
        *IOP_PUSH(copy.bins) = *bin;
    IOP_EACH (step, rates->kept)
        integrate(&copy, terms, step);
    return copy;
}

static void persist_step(struct iop_rate_step *step, struct iop_state *state) {
    iop_state_i64(state, &step->begin);
    iop_state_i64(state, &step->end);
    iop_state_require(state, step->begin >= 0 && step->begin < step->end);
    iop_state_reals(state, &step->observed, 1);
    iop_state_reals(state, step->rate, IOP_BIN_FLOWS);
    iop_state_reals(state, step->least, IOP_DIRECTIONS);
    iop_state_reals(state, step->highest, IOP_DIRECTIONS);
    for (size_t d = 0; d < IOP_DIRECTIONS; d++)
        iop_state_u32(state, &step->moving[d]);
    for (size_t track = 0; track < IOP_TRACKS; track++) {
        iop_state_u32(state, (uint32_t *)&step->active.on[track]);
        step->active.any |= (uint32_t)(step->active.on[track] > 0) << track;
    }
}

void iop_rates_persist(struct iop_rate_history *rates, struct iop_active_nodes *active,
                       struct iop_state *state) {
    iop_state_reals(state, &rates->observed_time, 1);
    iop_state_reals(state, rates->peak, IOP_TRANSFER_FLOWS);
    iop_tracks_persist(&rates->tracks, active, state);
    iop_bins_persist(&rates->bins, state);
    if (state->version < 4)
        return;
    IOP_STATE_LENGTH(state, rates->kept);
    IOP_EACH (step, rates->kept)
        persist_step(step, state);
}

void iop_rates_free(struct iop_rate_history *rates) {
    iop_tracks_free(&rates->tracks);
    free(rates->bins.item);
    free(rates->kept.item);
}
