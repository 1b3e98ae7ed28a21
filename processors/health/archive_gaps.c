#include "processors/health/archive_gaps.h"

void iop_gaps_note(struct iop_statuses *statuses, const struct iop_sample *sample) {
    struct iop_reporter_status *status =
        iop_reporter_status_of(iop_known_node(statuses, sample->node, true), sample->node,
                               iop_known_fs_side(statuses, sample->fs, sample->side));
    if (status->last == 0) {
        status->first = status->last = sample->t0;
        statuses->gapless_until = IOP_MIN(statuses->gapless_until, sample->t0);
    }
    /* The longest, because readings at the starts and ends of jobs can look like a short one. */
    status->interval = IOP_MAX(status->interval, sample->interval);
    status->first = IOP_MIN(status->first, sample->t0);
    /* A source that tells only of busy jobs has gaps when all is well. */
    status->tells_idleness =
        status->tells_idleness || !sample->job || !iop_counters_nonzero(&sample->counters);
    iop_time next_reading = sample->t0 > status->last ? sample->t0 : sample->t1;
    if (next_reading - status->last > 2 * status->interval)
        *IOP_PUSH(status->gaps) = (struct iop_gap){ status->last, next_reading };
    status->last = IOP_MAX(status->last, sample->t1);
}

/* The gap that `time` lies in. It is empty if there is none, and endless after the last reading. */
static struct iop_gap gap_at(struct iop_reporter_status *status, iop_time time) {
    struct iop_gap *gaps = status->gaps.item;
    size_t over = 0;
    while (over < status->gaps.count && gaps[over].to <= time)
        over++;
    if (over > 0) {
        status->gaps.count -= over;
        memmove(gaps, gaps + over, status->gaps.count * sizeof *gaps);
    }
    if (status->gaps.count > 0 && gaps->from < time)
        return *gaps;
    return time > status->last ? (struct iop_gap){ status->last, IOP_FOREVER }
                               : (struct iop_gap){ time, time };
}

/* The zone in which files were rolled over is unknown, but their beginnings show it. */
static bool ends_a_day(const struct iop_reporter_status *status, iop_time time,
                       iop_time beginning) {
    const iop_time midnights[] = { 0, beginning, status->first };
    iop_time slack = IOP_MIN(status->interval + IOP_MINUTE, IOP_HOUR);
    for (size_t i = 0; i < IOP_COUNT_OF(midnights); i++) {
        iop_time passed = time + slack - midnights[i];
        if (passed >= IOP_DAY && passed % IOP_DAY <= slack + IOP_MINUTE)
            return true;
    }
    return false;
}

static bool is_given_up(const struct iop_reporter_status *status) {
    return status->unheard.lasted > IOP_GIVEN_UP_AFTER + 3 * status->interval;
}

/* Up to when there is nothing to say of it. */
static iop_time gapless_until(const struct iop_reporter_status *status, struct iop_gap gap) {
    if (is_given_up(status))
        return gap.to;
    return status->gaps.count > 0 ? status->gaps.item->from : status->last;
}

void iop_gaps_step(struct iop_statuses *statuses, struct iop_gap step, bool is_edge) {
    iop_time beginning = IOP_FOREVER, eldest_peer = IOP_FOREVER;
    statuses->gapless_until = step.to + IOP_HINDSIGHT;
    IOP_EACH (node, statuses->nodes) {
        IOP_EACH (status, (*node)->statuses) {
            beginning = IOP_MIN(beginning, status->first);
            if (status->first <= step.to && gap_at(status, step.to).from == step.to)
                eldest_peer = IOP_MIN(eldest_peer, status->first);
        }
    }
    IOP_EACH (node, statuses->nodes) {
        IOP_EACH (status, (*node)->statuses) {
            struct iop_gap gap = gap_at(status, step.to);
            if (gap.from != status->unheard.since)
                status->unheard = (struct iop_fault_span){ gap.from, 0 };
            if (eldest_peer < gap.from) /* one that began later is another day's file */
                status->unheard.lasted += step.to - IOP_MAX(step.from, gap.from);
            bool has_ended =
                is_edge && gap.to == IOP_FOREVER && !status->member[IOP_NODE_SILENT].group;
            status->gone = !status->tells_idleness || status->first > step.to || has_ended ||
                           is_given_up(status) ||
                           (gap.from < step.to && ends_a_day(status, gap.from, beginning));
            statuses->gapless_until = IOP_MIN(statuses->gapless_until, gapless_until(status, gap));
        }
    }
}
