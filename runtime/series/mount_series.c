#include "runtime/series/mount_series.h"

/* By how much two estimates of when a mount was made can differ. A stamp is not the very instant
 * of the read, and an age may be cut to whole seconds. */
#define BIRTH_TOLERANCE (5 * IOP_SECOND)

/* Whether the reading goes on from that baseline, for all that a mount without an epoch tells. */
static bool continues_mount(const struct iop_plain_series *series,
                            const struct iop_reading *reading) {
    const struct iop_counters *now = &reading->counters;
    if (!series->age || series->time == IOP_NO_TIME || series->time >= reading->time ||
        iop_auxiliary_of(series, IOP_AUX_MOUNTED) != now->value[IOP_AUX_MOUNTED])
        return false;
    iop_time span = reading->time - series->time;
    IOP_EACH_BIT (i, series->present & now->present & IOP_BYTE_COUNTERS)
        if (now->value[i] < series->value[i])
            return false;
    return reading->age + IOP_SECOND > span &&
           llabs(reading->age - series->age - span) <= BIRTH_TOLERANCE;
}

struct iop_plain_series *iop_mounts_follow(struct iop_series_node *node,
                                           struct iop_plain_series *named,
                                           const struct iop_reading *reading) {
    struct iop_plain_series *best = NULL;
    if (named && (named->time >= reading->time || continues_mount(named, reading)))
        return named;
    IOP_EACH (series, node->series)
        if (continues_mount(series, reading) && (!best || series->rank < best->rank))
            best = series;
    if (!best)
        return named;
    if (named) {
        named->fs = best->fs;
        named->part = best->part;
    }
    best->fs = reading->fs;
    best->part = reading->part;
    return best;
}

/* Whether the mount, which tells its age, was made after that read. Ages may be cut to whole
 * seconds. An epoch is exact, but of use only if the stamps are on the same clock. */
static bool is_younger(const struct iop_reading *reading, iop_time read) {
    iop_time start = (iop_time)(reading->epoch / 1000);
    if (start && llabs(start + reading->age - reading->time) < IOP_MINUTE)
        return start >= read;
    return reading->age + IOP_SECOND <= reading->time - read;
}

/* The latest earlier read of other mounts, or 0. Sets whether that shows that the reading's was
 * not there: a single read may have been cut short before it. */
static iop_time last_read_of_peers(const struct iop_series_node *node,
                                   const struct iop_reading *reading, bool of_any_fs,
                                   bool *is_sure) {
    iop_time last = 0;
    IOP_EACH (peer, node->series) {
        bool has_moved_on = peer->time >= reading->time;
        bool is_peer =
            peer->fs == reading->fs || (of_any_fs && peer->present & IOP_BIT(IOP_AUX_MOUNTED));
        if (!is_peer || peer->side != IOP_CLIENT || peer->time == IOP_NO_TIME ||
            (has_moved_on && (peer->time > reading->time || !peer->spacing.last_span)))
            continue;
        last = IOP_MAX(last, peer->time - (has_moved_on ? peer->spacing.last_span : 0));
        *is_sure |= peer->restarted || (iop_counters_has(&reading->counters, IOP_AUX_UNCUT) &&
                                        peer->reads - has_moved_on >= 2);
    }
    return last;
}

iop_time iop_mounts_last_absence(const struct iop_series_node *node, iop_time whole_read,
                                 const struct iop_plain_series *series,
                                 const struct iop_reading *reading, bool *is_sure) {
    *is_sure = true;
    if (reading->side != IOP_CLIENT || (reading->epoch && reading->epoch == series->epoch))
        return 0;
    if (reading->age && node->previous && series->time < node->previous &&
        is_younger(reading, node->previous))
        return node->previous;
    if (!iop_is_mount(reading))
        return 0;
    /* A mount without an epoch may be a further one of an old superblock. */
    if ((!reading->age || reading->epoch) && whole_read && series->time < whole_read)
        return whole_read;
    if (series->time != IOP_NO_TIME)
        return 0;
    bool is_shown = false;
    iop_time read = last_read_of_peers(node, reading, reading->age, &is_shown);
    *is_sure = reading->age ? is_younger(reading, read) : is_shown;
    return *is_sure ? read : last_read_of_peers(node, reading, false, &is_shown);
}

void iop_mounts_note_gone(struct iop_deferred_list *list, struct iop_series_node *node,
                          const struct iop_sample *sample) {
    IOP_EACH (series, node->series) {
        if (!series->is_busy_mount || series->fs != sample->fs || series->time >= sample->t0)
            continue;
        struct iop_deferred *due = IOP_PUSH(*list);
        *due = (struct iop_deferred){ .sample = *sample };
        due->sample.t0 = series->time;
        due->sample.t1 = sample->t0;
        due->sample.reset = false;
        due->sample.lower_bound = true;
        due->sample.sizes.present = 0;
        memset(due->sample.counters.value, 0, sizeof due->sample.counters.value);
        series->is_busy_mount = false;
    }
}
