#include "runtime/plugin/node_clocks.h"

/* When an agent's measure of its clock's error changes, its samples overlap by at most this. */
#define LARGEST_OVERLAP (3 * IOP_SECOND)

/* It stays so until it jumps forward, or is about right. */
static bool is_still_behind(const struct iop_clock *clock, const struct iop_sample *sample,
                            iop_time arrival) {
    return clock->behind && sample->t0 <= clock->behind + IOP_CLOCK_SLACK &&
           sample->t1 < arrival - IOP_CLOCK_SLACK;
}

static const struct iop_sample *end_at_arrival(const struct iop_sample *sample, iop_time arrival,
                                               struct iop_sample *room) {
    *room = *sample;
    room->t1 = IOP_MAX(arrival, 1);
    room->t0 = IOP_MAX(0, room->t1 - (sample->t1 - sample->t0));
    room->booted = 0;
    return room;
}

const struct iop_sample *iop_clocks_date_sample(struct iop_clocks *clocks,
                                                const struct iop_sample *sample, iop_time arrival,
                                                struct iop_sample *room) {
    if (iop_is_ahead(sample->t1, arrival))
        return end_at_arrival(sample, arrival, room);
    if (sample->side == IOP_SERVER) /* after a failover, two servers tell of one target */
        return sample;
    uint32_t number = iop_name_index_number(&clocks->name_index, sample->node);
    struct iop_clock *clock = &IOP_AT(clocks->all, number);
    if (iop_has_gone_back(sample->t1, clock->believed) || is_still_behind(clock, sample, arrival)) {
        clock->behind = sample->t1;
        return end_at_arrival(sample, arrival, room);
    }
    iop_time before = clock->believed, overlap = before - sample->t0;
    clock->behind = 0;
    clock->believed = IOP_MAX(before, sample->t1);
    if (overlap <= 0 || overlap > IOP_MIN(LARGEST_OVERLAP, (sample->t1 - sample->t0) / 2) ||
        sample->job)
        return sample;
    *room = *sample;
    room->t0 = before; /* or else the node would have both rates for a moment */
    return room;
}

static bool is_hook_behind(const struct iop_clocks *clocks, const struct iop_job *job) {
    const struct iop_name_index *name_index = &clocks->name_index;
    const struct iop_name *node = job->nodes.count == 1 ? iop_job_node(job, 0) : NULL;
    return node && iop_name_index_has(name_index, node) &&
           clocks->all.item[iop_name_index_find(name_index, node)].behind;
}

static iop_time date(iop_time time, bool is_distrusted, iop_time arrival) {
    bool is_wrong =
        iop_is_ahead(time, arrival) || (is_distrusted && iop_has_gone_back(time, arrival));
    return time != IOP_NO_TIME && is_wrong ? arrival : time;
}

void iop_clocks_date_job(const struct iop_fs_sides *clocks, struct iop_job *job, iop_time arrival) {
    if (job->partial) {
        bool is_distrusted = false;
        IOP_EACH (fs_side, *clocks)
            is_distrusted |= is_hook_behind(*fs_side, job);
        job->start = date(job->start, is_distrusted, arrival);
        job->end = date(job->end, is_distrusted, arrival);
    }
    if (job->end != IOP_NO_TIME)
        job->start = IOP_MIN(job->start, job->end);
    if (!job->seen && !job->partial && job->end == IOP_NO_TIME)
        job->seen = arrival;
}

void iop_date_record(void *dating, const struct iop_record *record) {
    const struct iop_dating *self = dating;
    struct iop_record dated = *record;
    struct iop_sample sample;
    struct iop_job job;
    if (record->type == IOP_SAMPLE) {
        struct iop_clocks *clocks = iop_fs_sides_get(self->clocks, record->sample->fs,
                                                     record->sample->side, sizeof *clocks);
        dated.sample = iop_clocks_date_sample(clocks, record->sample, self->arrival, &sample);
    } else if (record->type == IOP_JOB) {
        job = *record->job;
        iop_clocks_date_job(self->clocks, &job, self->arrival);
        dated.job = &job;
    }
    self->out.take(self->out.context, &dated);
}

void iop_clocks_persist(struct iop_clocks *clocks, struct iop_state *state) {
    IOP_STATE_NAME_INDEX(state, clocks->name_index, clocks->all);
    IOP_EACH (clock, clocks->all) {
        iop_state_i64(state, &clock->believed);
        iop_state_i64(state, &clock->behind);
    }
}

void iop_clocks_release(void *item) {
    struct iop_clocks *clocks = item;
    free(clocks->all.item);
    iop_name_index_free(&clocks->name_index);
}
