#include "tools/simulate/recorder.h"

#include <math.h>

struct instance {
    const struct iop_demand_recorder *recorder;
    IOP_VECTOR(size_t) by_slot;    /* a job's index and one more, or 0 */
    IOP_VECTOR(signed char) by_fs; /* 1 if it is chosen, -1 if not, 0 if it is new */
};

static void prepare(void *instance, const struct iop_plugin *plugin) {
    struct instance *self = instance;
    self->recorder = (const struct iop_demand_recorder *)plugin;
    iop_demand_free(self->recorder->demand);
}

static void release(void *instance) {
    struct instance *self = instance;
    free(self->by_slot.item);
    free(self->by_fs.item);
}

static void take_change(struct instance *self, const struct iop_run_change *change) {
    const struct iop_run_row *run = change->run;
    struct iop_demand *demand = self->recorder->demand;
    size_t *place = &IOP_AT(self->by_slot, change->slot);
    if (*place == 0) {
        (void)IOP_PUSH(demand->jobs);
        *place = demand->jobs.count;
    }
    struct iop_demand_job *job = &demand->jobs.item[*place - 1];
    iop_update_text(&job->facts.cluster, run->facts.cluster);
    iop_update_text(&job->facts.job, run->facts.job);
    iop_update_text(&job->facts.user, run->facts.user);
    iop_update_text(&job->facts.name, run->facts.name);
    job->facts.start = run->facts.start;
    job->facts.end = run->facts.end;
    job->facts.nodes = run->facts.nodes;
    for (size_t i = job->tracks.count; i < run->facts.nodes; i++)
        IOP_PUSH(job->tracks)->node = run->nodes.item[i]->id;
    if (change->forgotten)
        *place = 0;
}

static struct iop_io_interval interval_of(const struct iop_counters *counters, iop_time begin,
                                          iop_time end, double max_request) {
    struct iop_io_interval interval = { .begin = begin, .end = end };
    for (unsigned d = 0; d < IOP_DIRECTIONS; d++) {
        double bytes = (double)iop_counters_get(counters, IOP_READ_BYTES + d, 0),
               ops = (double)iop_counters_get(counters, IOP_READ_OPS + d, 0),
               least = ceil(bytes / max_request);
        interval.bytes[d] = bytes;
        interval.ops[d] = iop_counters_has(counters, IOP_READ_OPS + d) ? (float)ops : NAN;
        interval.requests[d] = (float)(ops >= least ? ops
                                       : ops > 0    ? ops * ceil(least / ops)
                                                    : least);
    }
    return interval;
}

static bool has_bytes(const struct iop_io_interval *interval) {
    return interval->bytes[IOP_READ] + interval->bytes[IOP_WRITE] > 0;
}

static bool is_chosen(const struct iop_demand_recorder *recorder, const char *fs) {
    return recorder->fs ? strcmp(recorder->fs, fs) == 0 : iop_is_shared_fs(fs);
}

static void log_sample(struct iop_demand *demand, const struct iop_sample *sample,
                       const struct iop_io_interval *interval) {
    struct iop_io_track *track = &IOP_AT(demand->log, sample->node->id);
    *IOP_PUSH(track->intervals) = *interval;
    demand->first = demand->samples++ ? IOP_MIN(demand->first, sample->t0) : sample->t0;
    demand->last = IOP_MAX(demand->last, sample->t1);
    for (unsigned d = 0; d < IOP_DIRECTIONS; d++) {
        demand->bytes[d] += iop_counters_get(&sample->counters, IOP_READ_BYTES + d, 0);
        demand->counting[d] += iop_counters_has(&sample->counters, IOP_READ_BYTES + d);
    }
    if (sample->interval >= IOP_LONG_SAMPLE) {
        demand->long_samples++;
        demand->long_interval = sample->interval;
    }
}

static void take_share(struct instance *self, const struct iop_sample *sample,
                       const struct iop_share *share) {
    struct iop_demand_job *job =
        &self->recorder->demand->jobs.item[self->by_slot.item[share->slot] - 1];
    struct iop_io_interval part =
        interval_of(share->counters, share->begin, share->end, self->recorder->max_request);
    job->is_sampled = true;
    for (unsigned d = 0; d < IOP_DIRECTIONS; d++)
        job->is_counted[d] |= iop_counters_has(&sample->counters, IOP_READ_BYTES + d);
    if (!has_bytes(&part))
        return;
    struct iop_io_track *track = &IOP_AT(job->tracks, share->node);
    track->node = sample->node->id;
    *IOP_PUSH(track->intervals) = part;
    for (unsigned d = 0; d < IOP_DIRECTIONS; d++)
        job->bytes[d] += iop_counters_get(share->counters, IOP_READ_BYTES + d, 0);
}

static void take_attribution(void *instance, const struct iop_processor_host *host,
                             const struct iop_attribution *attribution) {
    struct instance *self = instance;
    (void)host;
    const struct iop_sample *sample = attribution->sample;
    struct iop_demand *demand = self->recorder->demand;
    double max_request = self->recorder->max_request;
    signed char *chosen = &IOP_AT(self->by_fs, sample->fs->id);
    if (*chosen == 0)
        *chosen = is_chosen(self->recorder, sample->fs->text) ? 1 : -1;
    demand->local_samples += *chosen < 0 && !self->recorder->fs;
    if (*chosen < 0 || sample->side != IOP_CLIENT ||
        !(sample->counters.present & (IOP_BIT(IOP_READ_BYTES) | IOP_BIT(IOP_WRITE_BYTES))))
        return;
    struct iop_io_interval whole =
        interval_of(&sample->counters, sample->t0, sample->t1, max_request);
    if (attribution->overlong) {
        demand->overlong += has_bytes(&whole);
        return;
    }
    log_sample(demand, sample, &whole);
    for (size_t i = 0; i < attribution->share_count; i++)
        take_share(self, sample, &attribution->shares[i]);
    if (!attribution->unattributed)
        return;
    struct iop_io_interval rest =
        interval_of(attribution->unattributed, sample->t0, sample->t1, max_request);
    struct iop_io_track *track = &IOP_AT(demand->unattributed, sample->node->id);
    if (has_bytes(&rest))
        *IOP_PUSH(track->intervals) = rest;
}

static void process(void *instance, const struct iop_processor_host *host,
                    const struct iop_record *record) {
    struct instance *self = instance;
    (void)host;
    if (record->type == IOP_RUN_CHANGE)
        take_change(self, record->run_change);
    else if (is_chosen(self->recorder, record->probe->fs))
        iop_probe_list_add(&self->recorder->demand->probes, record->probe);
}

struct iop_demand_recorder iop_demand_recorder(struct iop_demand *demand, const char *fs,
                                               double max_request) {
    const struct iop_processor processor = {
        .plugin = { .name = "demand",
                    .size = sizeof(struct instance),
                    .prepare = prepare,
                    .release = release },
        .takes = IOP_BIT(IOP_ATTRIBUTION) | IOP_BIT(IOP_RUN_CHANGE) | IOP_BIT(IOP_PROBE),
        .gives = IOP_BIT(IOP_RUN),
        .process = process,
        .take_attribution = take_attribution,
    };
    return (struct iop_demand_recorder){ processor, demand, fs, max_request };
}
