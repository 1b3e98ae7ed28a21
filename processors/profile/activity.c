#include "processors/profile/activity.h"

#include "processors/profile/segment.h"
#include "runtime/base/units.h"

#include <math.h>

enum { GAPS_KEPT = 64 };

static void period_note(struct iop_period *period, iop_time start) {
    if (period->starts.count > GAPS_KEPT)
        memmove(period->starts.item, period->starts.item + 1,
                --period->starts.count * sizeof start);
    *IOP_PUSH(period->starts) = start;
}

static int compare_gaps(const void *a, const void *b) {
    return IOP_COMPARE(*(const iop_time *)a, *(const iop_time *)b);
}

/* Sampling rounds a steady period to one of two neighbouring multiples of the interval, and
 * compute phases vary a little. Gaps that differ by no more than that agree. */
static bool agree(iop_time shorter, iop_time longer, iop_time interval) {
    return longer - shorter <= IOP_MAX(shorter / 5, interval + interval / 10);
}

/* Sets the period and its confidence if there is one. `interval` is that of the samples. */
static void period_report(const struct iop_period *period, iop_time interval,
                          struct iop_pattern *pattern) {
    iop_time gap[GAPS_KEPT];
    size_t count = 0, first = 0, agreeing = 0;
    for (; count + 1 < period->starts.count && count < GAPS_KEPT; count++)
        gap[count] = period->starts.item[count + 1] - period->starts.item[count];
    qsort(gap, count, sizeof *gap, compare_gaps);
    for (size_t low = 0, high = 0; high < count; high++) {
        while (!agree(gap[low], gap[high], interval))
            low++;
        if (high - low + 1 > agreeing) {
            agreeing = high - low + 1;
            first = low;
        }
    }
    if (agreeing < 2 || 10 * agreeing < 7 * count)
        return;
    iop_time sum = 0;
    for (size_t i = first; i < first + agreeing; i++)
        sum += gap[i];
    pattern->period = iop_seconds(sum) / (double)agreeing;
    /* Counts one more gap that might not agree, so that few bursts never give certainty. */
    pattern->period_confidence = (double)agreeing / (double)(count + 1);
}

static void period_persist(struct iop_period *period, struct iop_state *state) {
    IOP_STATE_LENGTH(state, period->starts);
    IOP_EACH (start, period->starts)
        iop_state_i64(state, start);
}

static void period_free(struct iop_period *period) {
    free(period->starts.item);
}

void iop_active_nodes_change(struct iop_active_nodes *active, uint32_t before, uint32_t after) {
    IOP_EACH_BIT (track, after & ~before)
        active->on[track]++;
    active->any |= after;
    IOP_EACH_BIT (track, before & ~after)
        if (--active->on[track] == 0)
            active->any &= ~(1U << track);
}

static iop_time busy_time(const struct iop_tracks *tracks, size_t track) {
    return tracks->busy[track] +
           (tracks->was_busy & IOP_BIT(track) ? tracks->elapsed - tracks->counted : 0);
}

static void count_busy_time(struct iop_tracks *tracks) {
    IOP_EACH_BIT (track, tracks->was_busy)
        tracks->busy[track] += tracks->elapsed - tracks->counted;
    tracks->counted = tracks->elapsed;
}

__attribute__((noinline)) static void turn(struct iop_tracks *tracks, uint32_t busy) {
    uint32_t changed = tracks->elapsed == 0 ? (1U << IOP_TRACKS) - 1 : busy ^ tracks->was_busy;
    count_busy_time(tracks);
    IOP_EACH_BIT (track, changed & busy)
        tracks->busy_runs[track]++;
    IOP_EACH_BIT (track, changed & ~busy)
        tracks->idle_runs[track]++;
    IOP_EACH_BIT (way, (changed & busy) >> IOP_TRACK(IOP_LEVEL_CHOSEN, 0)) {
        tracks->bursts[way].bytes_now = 0;
        period_note(&tracks->bursts[way].period, tracks->elapsed);
    }
    tracks->was_busy = busy;
}

static void add_to_burst(struct iop_bursts *bursts, double bytes) {
    bursts->bytes += bytes;
    bursts->bytes_now += bytes;
    bursts->bytes_max = IOP_MAX(bursts->bytes_max, bursts->bytes_now);
}

void iop_tracks_advance(struct iop_tracks *tracks, uint32_t busy,
                        const struct iop_active_nodes *active, iop_time duration,
                        const double *rate) {
    if (busy != tracks->was_busy || tracks->elapsed == 0)
        turn(tracks, busy);
    tracks->elapsed += duration;
    if (active->any & ~busy)
        IOP_EACH_BIT (track, busy)
            tracks->node_time[track] += active->on[track] * (double)duration;
    else if (busy) /* quicker, and the same where no node is active on an idle track */
        for (size_t track = 0; track < IOP_COUNT_OF(active->on); track++)
            tracks->node_time[track] += active->on[track] * (double)duration;
    uint32_t ways = busy >> IOP_TRACK(IOP_LEVEL_CHOSEN, 0);
    double seconds = iop_seconds(duration);
    if (ways & IOP_BIT(IOP_READ))
        add_to_burst(&tracks->bursts[IOP_READ], rate[IOP_READ] * seconds);
    if (ways & IOP_BIT(IOP_WRITE))
        add_to_burst(&tracks->bursts[IOP_WRITE], rate[IOP_WRITE] * seconds);
    if (ways)
        add_to_burst(&tracks->bursts[IOP_EITHER], (rate[IOP_READ] + rate[IOP_WRITE]) * seconds);
}

static struct iop_activity activity_on(const struct iop_tracks *tracks, size_t track,
                                       uint64_t nodes) {
    double busy = (double)busy_time(tracks, track), idle = (double)tracks->elapsed - busy;
    struct iop_activity activity = { 0, 1, 0 };
    if (tracks->elapsed == 0)
        return (struct iop_activity){ NAN, NAN, NAN };
    if (busy > 0) {
        double mean_busy = busy / tracks->busy_runs[track];
        activity.intensity = busy / (double)tracks->elapsed;
        activity.burstiness = idle > 0 ? 1 - tanh(mean_busy * tracks->idle_runs[track] / idle) : 0;
    }
    if (nodes <= 1)
        activity.parallel = NAN;
    else if (busy > 0)
        activity.parallel = fmax(0, tracks->node_time[track] / busy - 1) / (double)(nodes - 1);
    return activity;
}

void iop_tracks_report(const struct iop_tracks *tracks, size_t way, uint64_t nodes,
                       iop_time interval, bool has_ops, struct iop_pattern *pattern) {
    size_t chosen = IOP_TRACK(IOP_LEVEL_CHOSEN, way);
    const struct iop_bursts *bursts = &tracks->bursts[way];
    for (size_t level = 0; level < IOP_LEVELS; level++)
        if (has_ops || level != IOP_LEVEL_ANY_OP)
            pattern->by_threshold[level] = activity_on(tracks, IOP_TRACK(level, way), nodes);
    pattern->activity = activity_on(tracks, chosen, nodes);
    pattern->bursts = tracks->busy_runs[chosen];
    if (pattern->bursts == 0)
        return;
    pattern->burst_seconds = iop_seconds(busy_time(tracks, chosen)) / (double)pattern->bursts;
    pattern->burst_bytes = bursts->bytes / (double)pattern->bursts;
    pattern->burst_bytes_max = bursts->bytes_max;
    period_report(&bursts->period, interval, pattern);
}

struct iop_tracks iop_tracks_copy(const struct iop_tracks *tracks) {
    struct iop_tracks copy = *tracks;
    for (size_t way = 0; way < IOP_WAYS; way++) {
        copy.bursts[way].period = (struct iop_period){ 0 };
        IOP_EACH (start, tracks->bursts[way].period.starts)
            period_note(&copy.bursts[way].period, *start);
    }
    return copy;
}

void iop_tracks_persist(struct iop_tracks *tracks, struct iop_active_nodes *active,
                        struct iop_state *state) {
    count_busy_time(tracks);
    iop_state_u32(state, &active->any);
    iop_state_u32(state, &tracks->was_busy);
    iop_state_require(state, (active->any | tracks->was_busy) >> IOP_TRACKS == 0);
    iop_state_i64(state, &tracks->elapsed);
    tracks->counted = tracks->elapsed;
    iop_state_reals(state, tracks->node_time, IOP_TRACKS);
    for (size_t track = 0; track < IOP_TRACKS; track++) {
        iop_state_u32(state, (uint32_t *)&active->on[track]);
        iop_state_i64(state, &tracks->busy[track]);
        iop_state_u32(state, &tracks->busy_runs[track]);
        iop_state_u32(state, &tracks->idle_runs[track]);
    }
    for (size_t way = 0; way < IOP_WAYS; way++) {
        struct iop_bursts *bursts = &tracks->bursts[way];
        iop_state_reals(state, &bursts->bytes, 1);
        iop_state_reals(state, &bursts->bytes_max, 1);
        iop_state_reals(state, &bursts->bytes_now, 1);
        period_persist(&bursts->period, state);
    }
}

void iop_tracks_free(struct iop_tracks *tracks) {
    for (size_t way = 0; way < IOP_WAYS; way++)
        period_free(&tracks->bursts[way].period);
}
