#include "runtime/traces/traced_jobs.h"

#include "runtime/base/scan.h"

#include <stdio.h>

enum { MOST_IDLE_SAMPLES = 1 << 22, MOST_DAYS = 100 };

struct handover {
    struct iop_traces *traces;
    struct iop_trace_choice choice;
    struct iop_merge *collection;
    struct iop_sample_bins bins; /* of one instant */
    iop_time instant;
};

static enum iop_layer layer_of(const struct iop_traced_job *job, enum iop_layer wanted) {
    enum iop_layer other = wanted == IOP_LAYER_POSIX ? IOP_LAYER_MPIIO : IOP_LAYER_POSIX;
    bool is_lacking =
        job->has_transfers[other] ? !job->has_transfers[wanted] : !job->has_layer[wanted];
    return is_lacking ? other : wanted;
}

static void name_job(struct iop_sample_key *key, const struct iop_traced_job *job,
                     const char *suffix) {
    snprintf(key->job, sizeof key->job, "%.*s%s", IOP_JOB_ID_LIMIT - (int)strlen(suffix), job->id,
             suffix);
}

static int collect(void *collection, const struct iop_found *found, struct iop_error *err) {
    return iop_merge_add_found(collection, found, err);
}

static void add_all(struct iop_counters *to, const struct iop_counters *from) {
    IOP_EACH_BIT (counter, from->present)
        iop_counters_raise(to, counter, from->value[counter]);
}

/* Adds up the processes of a rank. A job's launcher and script go with its first rank. */
static int take_sample(void *context, const struct iop_found *found, struct iop_error *err) {
    struct handover *handover = context;
    const struct iop_sample *sample = found->sample;
    struct iop_sample_key key = { sample->node, sample->fs, sample->t0, sample->t1, "" };
    uint64_t number = 0, layer = 0;
    iop_scan_digits(iop_scan_digits(sample->job, &number) + 1, &layer);
    const struct iop_traced_job *job = handover->traces->jobs.item[number];
    if (layer != layer_of(job, handover->choice.layer))
        return 0;
    if (sample->t0 != handover->instant &&
        iop_sample_bins_empty(&handover->bins, collect, handover->collection, err) != 0)
        return -1;
    handover->instant = sample->t0;
    if (job->ranks > 0 && iop_map_get(&job->processes.has, &key.node->id, sizeof key.node->id))
        key.node = iop_rank_name(handover->traces->names, 0);
    name_job(&key, job, handover->choice.suffix);
    struct iop_sample *sum = iop_sample_bin(&handover->bins, &key);
    sum->lower_bound =
        job->has_gaps[layer] || iop_map_get(&job->mapped.has, &key.fs->id, sizeof key.fs->id);
    add_all(&sum->counters, &sample->counters);
    add_all(&sum->sizes, &sample->sizes);
    return 0;
}

/* A trace shows that nothing happened in between, so all of the run counts as observed. */
static int add_idleness(const struct handover *handover, const struct iop_job *job,
                        const struct iop_name_set *file_systems, struct iop_error *err) {
    iop_time step = IOP_MAX(handover->choice.max_gap, IOP_SECOND);
    size_t series = job->nodes.count * file_systems->all.count;
    size_t count = series * (size_t)((job->end - job->start + step - 1) / step);
    struct iop_sample sample = { .job = job->id, .interval = IOP_SECOND };
    for (uint64_t counter = IOP_READ_BYTES; counter <= IOP_WRITE_OPS; counter++)
        iop_counters_set(&sample.counters, counter, 0);
    for (size_t i = 0; i < count && count <= MOST_IDLE_SAMPLES; i++) {
        sample.node = iop_job_node(job, i % job->nodes.count);
        sample.fs = file_systems->all.item[i % series / job->nodes.count];
        sample.t0 = job->start + (iop_time)(i / series) * step;
        sample.t1 = IOP_MIN(sample.t0 + step, job->end);
        if (collect(handover->collection,
                    &(struct iop_found){ .sample = &sample, .file = "a trace" }, err))
            return -1;
    }
    return 0;
}

/* In a database, its cluster keeps it apart from the scheduler's run and the other layer's. */
static int add_job(const struct handover *handover, const struct iop_traced_job *traced,
                   struct iop_job_table *jobs, struct iop_error *err) {
    IOP_VECTOR(const struct iop_name *) ranks = { 0 };
    static const char *const clusters[IOP_LAYERS] = { "trace-posix", "trace-mpiio" };
    enum iop_layer layer = layer_of(traced, handover->choice.layer);
    struct iop_sample_key key;
    for (uint64_t rank = 0; rank < traced->ranks; rank++)
        *IOP_PUSH(ranks) = iop_rank_name(handover->traces->names, rank);
    name_job(&key, traced, handover->choice.suffix);
    struct iop_job job = { .cluster = clusters[layer],
                           .id = key.job,
                           .user = traced->user,
                           .name = traced->program,
                           .start = traced->start,
                           .end = traced->end,
                           .nodes = { ranks.item, ranks.count } };
    if (ranks.count == 0)
        job.nodes = (struct iop_list){ traced->processes.all.item, traced->processes.all.count };
    iop_job_table_add(jobs, &job);
    int rc = add_idleness(handover, &job, &traced->file_systems[layer], err);
    free(ranks.item);
    return rc;
}

int iop_traces_hand_over(struct iop_traces *traces, struct iop_trace_choice choice,
                         struct iop_job_table *jobs, struct iop_merge *collection,
                         struct iop_error *err) {
    struct handover handover = { traces, choice, collection, .instant = IOP_NO_TIME };
    /* A profile costs by its length, so one damaged time would keep a replay busy for hours. */
    IOP_EACH (job, traces->jobs)
        if ((*job)->end - (*job)->start > MOST_DAYS * IOP_DAY)
            return iop_fail(err,
                            "the trace of job %s spans more than %d days, so a time in it is wrong "
                            "or two runs share the id; \"iopulse parse\" shows the times",
                            (*job)->id, MOST_DAYS);
    int rc = iop_reading_sort_read(traces->sorter, take_sample, &handover, err);
    rc |= iop_sample_bins_empty(&handover.bins, rc == 0 ? collect : NULL, collection, err);
    IOP_EACH (job, traces->jobs)
        rc = rc ? rc : add_job(&handover, *job, jobs, err);
    return rc;
}
