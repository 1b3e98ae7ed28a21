#include "processors/health/gaps.h"

void iop_gaps_note(struct iop_watches *watches, const struct iop_sample *sample) {
    struct iop_watch *watch =
        iop_watch_of(iop_watched_node(watches, sample->node, true), sample->node,
                     iop_watched_lane(watches, sample->fs, sample->side));
    if (watch->last == 0) {
        watch->first = watch->last = sample->t0;
        watches->gapless_until = IOP_MIN(watches->gapless_until, sample->t0);
    }
    /* The longest, because readings at the starts and ends of jobs can look like a short one. */
    watch->interval = IOP_MAX(watch->interval, sample->interval);
    watch->first = IOP_MIN(watch->first, sample->t0);
    /* A source that tells only of busy jobs has gaps when all is well. */
    watch->tells_idleness =
        watch->tells_idleness || !sample->job || !iop_counters_nonzero(&sample->counters);
    iop_time next_reading = sample->t0 > watch->last ? sample->t0 : sample->t1;
    if (next_reading - watch->last > 2 * watch->interval)
        *IOP_PUSH(watch->gaps) = (struct iop_gap){ watch->last, next_reading };
    watch->last = IOP_MAX(watch->last, sample->t1);
}

/* The gap that `time` lies in. It is empty if there is none, and endless after the last reading. */
static struct iop_gap gap_at(struct iop_watch *watch, iop_time time) {
    struct iop_gap *gaps = watch->gaps.item;
    size_t over = 0;
    while (over < watch->gaps.count && gaps[over].to <= time)
        over++;
    if (over > 0) {
        watch->gaps.count -= over;
        memmove(gaps, gaps + over, watch->gaps.count * sizeof *gaps);
    }
    if (watch->gaps.count > 0 && gaps->from < time)
        return *gaps;
    return time > watch->last ? (struct iop_gap){ watch->last, IOP_FOREVER }
                              : (struct iop_gap){ time, time };
}

/* The zone in which files were rolled over is unknown, but their beginnings show it. */
static bool ends_a_day(const struct iop_watch *watch, iop_time time, iop_time beginning) {
    const iop_time midnights[] = { 0, beginning, watch->first };
    iop_time slack = IOP_MIN(watch->interval + IOP_MINUTE, IOP_HOUR);
    for (size_t i = 0; i < IOP_COUNT_OF(midnights); i++) {
        iop_time passed = time + slack - midnights[i];
        if (passed >= IOP_DAY && passed % IOP_DAY <= slack + IOP_MINUTE)
            return true;
    }
    return false;
}

static bool is_given_up(const struct iop_watch *watch) {
    return watch->unheard.lasted > IOP_GIVEN_UP_AFTER + 3 * watch->interval;
}

/* Up to when there is nothing to say of it. */
static iop_time gapless_until(const struct iop_watch *watch, struct iop_gap gap) {
    if (is_given_up(watch))
        return gap.to;
    return watch->gaps.count > 0 ? watch->gaps.item->from : watch->last;
}

void iop_gaps_step(struct iop_watches *watches, struct iop_gap step, bool is_edge) {
    iop_time beginning = IOP_FOREVER, eldest_peer = IOP_FOREVER;
    watches->gapless_until = step.to + IOP_HINDSIGHT;
    IOP_EACH (node, watches->nodes) {
        IOP_EACH (watch, (*node)->watches) {
            beginning = IOP_MIN(beginning, watch->first);
            if (watch->first <= step.to && gap_at(watch, step.to).from == step.to)
                eldest_peer = IOP_MIN(eldest_peer, watch->first);
        }
    }
    IOP_EACH (node, watches->nodes) {
        IOP_EACH (watch, (*node)->watches) {
            struct iop_gap gap = gap_at(watch, step.to);
            if (gap.from != watch->unheard.since)
                watch->unheard = (struct iop_spell){ gap.from, 0 };
            if (eldest_peer < gap.from) /* one that began later is another day's file */
                watch->unheard.lasted += step.to - IOP_MAX(step.from, gap.from);
            bool has_ended =
                is_edge && gap.to == IOP_FOREVER && !watch->member[IOP_NODE_SILENT].group;
            watch->gone = !watch->tells_idleness || watch->first > step.to || has_ended ||
                          is_given_up(watch) ||
                          (gap.from < step.to && ends_a_day(watch, gap.from, beginning));
            watches->gapless_until = IOP_MIN(watches->gapless_until, gapless_until(watch, gap));
        }
    }
}
