/* Encodes samples, jobs and progress as the messages of the input topic. */
#include "schemas/formats/input_message.h"

#include "schemas/formats/probe_message.h"

static void pack_time(struct iop_buffer *out, iop_time time) {
    time == IOP_NO_TIME ? iop_put_nil(out) : iop_put_signed(out, time);
}

static void pack_job(struct iop_buffer *out, const struct iop_job *job) {
    bool has_allocation = job->partition || job->qos || job->gpus != IOP_NO_COUNT;
    size_t elements = has_allocation ? 15 : job->seen ? 12 : job->alias ? 11 : 10;
    iop_put_array(out, elements);
    iop_put_text(out, job->cluster);
    iop_put_text(out, job->id);
    pack_time(out, job->start);
    pack_time(out, job->end);
    iop_put_array(out, job->nodes.count);
    for (size_t i = 0; i < job->nodes.count; i++)
        iop_put_text(out, iop_job_node(job, i)->text);
    iop_put_text(out, job->user);
    iop_put_text(out, job->account);
    iop_put_text(out, job->name);
    iop_put_text(out, job->state);
    iop_put_unsigned(out, job->partial ? IOP_WIRE_PARTIAL : 0);
    if (elements > 10)
        iop_put_text(out, job->alias);
    if (elements > 11)
        pack_time(out, job->seen ? job->seen : IOP_NO_TIME);
    if (!has_allocation)
        return;
    iop_put_text(out, job->partition);
    iop_put_text(out, job->qos);
    job->gpus == IOP_NO_COUNT ? iop_put_nil(out) : iop_put_unsigned(out, job->gpus);
}

static void pack_counters(struct iop_buffer *out, const struct iop_counters *counters) {
    iop_put_unsigned(out, counters->present);
    iop_put_array(out, (size_t)__builtin_popcountll(counters->present));
    IOP_EACH_BIT (i, counters->present)
        iop_put_unsigned(out, counters->value[i]);
}

static void pack_sample(struct iop_buffer *out, const struct iop_sample *sample) {
    iop_put_array(out, sample->booted ? 11 : sample->sizes.present ? 10 : 8);
    iop_put_text(out, sample->node->text);
    iop_put_text(out, sample->job);
    pack_time(out, sample->t0);
    pack_time(out, sample->t1);
    pack_time(out, sample->interval);
    iop_put_unsigned(out, (unsigned)((sample->reset ? IOP_WIRE_RESET : 0) |
                                     (sample->lower_bound ? IOP_WIRE_LOWER_BOUND : 0) |
                                     (sample->metadata_target ? IOP_WIRE_METADATA_TARGET : 0)));
    pack_counters(out, &sample->counters);
    if (sample->sizes.present || sample->booted)
        pack_counters(out, &sample->sizes);
    if (sample->booted)
        pack_time(out, sample->booted);
}

static void pack_gauge(struct iop_buffer *out, const struct iop_gauge *gauge) {
    iop_put_array(out, gauge->server ? 6 : 5);
    iop_put_text(out, gauge->node->text);
    pack_time(out, gauge->time);
    iop_put_unsigned(out, gauge->metadata_target ? IOP_WIRE_METADATA_TARGET : 0);
    pack_counters(out, &gauge->levels);
    if (gauge->server)
        iop_put_text(out, gauge->server->text);
}

static void pack_progress(struct iop_buffer *out, const struct iop_progress *progress) {
    iop_put_array(out, 4);
    pack_time(out, progress->time);
    pack_time(out, progress->interval);
    iop_put_unsigned(out, progress->state);
    iop_put_text(out, progress->reason);
}

static void pack_count(struct iop_buffer *out, uint64_t count) {
    count == IOP_NO_COUNT ? iop_put_nil(out) : iop_put_unsigned(out, count);
}

static void pack_access(struct iop_buffer *out, const struct iop_access *access) {
    iop_put_array(out, 15);
    iop_put_unsigned(out, access->layer);
    iop_put_unsigned(out, access->op);
    iop_put_text(out, access->job);
    iop_put_text(out, access->host ? access->host->text : NULL);
    iop_put_text(out, access->fs ? access->fs->text : NULL);
    pack_count(out, access->rank);
    pack_count(out, access->process);
    iop_put_unsigned(out, access->thread);
    iop_put_text(out, access->file);
    iop_put_text(out, access->routine);
    pack_count(out, access->offset);
    iop_put_unsigned(out, access->size);
    pack_time(out, access->start);
    pack_time(out, access->end);
    iop_put_unsigned(out, access->same_call ? IOP_WIRE_SAME_CALL : 0);
}

void iop_batch_add(struct iop_batch *batch, const struct iop_record *record) {
    if (record->type == IOP_JOB) {
        pack_job(&batch->jobs, record->job);
        batch->job_count++;
    } else if (record->type == IOP_SAMPLE) {
        pack_sample(&batch->samples, record->sample);
        batch->sample_count++;
    } else if (record->type == IOP_GAUGE) {
        pack_gauge(&batch->gauges, record->gauge);
        batch->gauge_count++;
    } else if (record->type == IOP_PROBE) {
        iop_probe_pack(&batch->probes, record->probe);
        batch->probe_count++;
    } else if (record->type == IOP_ACCESS) {
        pack_access(&batch->accesses, record->access);
        batch->access_count++;
    } else if (record->type == IOP_PROGRESS) {
        batch->progress.size = 0;
        pack_progress(&batch->progress, record->progress);
    } else if (record->type == IOP_END) {
        batch->ends_stream = true;
    }
}

size_t iop_batch_size(const struct iop_batch *batch) {
    return batch->jobs.size + batch->samples.size + batch->gauges.size + batch->probes.size +
           batch->accesses.size + batch->progress.size;
}

void iop_batch_encode(struct iop_batch *batch, const struct iop_envelope *envelope,
                      struct iop_buffer *out) {
    size_t later_lists = batch->access_count ? 3 : batch->probe_count ? 2 : batch->gauge_count > 0;
    iop_put_array(out, 11 + later_lists);
    iop_put_unsigned(out, IOP_WIRE_VERSION);
    iop_put_text(out, envelope->stream);
    iop_put_text(out, envelope->reporter->text);
    iop_put_unsigned(out, envelope->spool);
    iop_put_unsigned(out, envelope->sequence);
    iop_put_text(out, envelope->fs ? envelope->fs->text : NULL);
    iop_put_unsigned(out, envelope->side);
    iop_put_array(out, batch->job_count);
    iop_buffer_add(out, batch->jobs.data, batch->jobs.size);
    iop_put_array(out, batch->sample_count);
    iop_buffer_add(out, batch->samples.data, batch->samples.size);
    if (batch->progress.size == 0)
        iop_put_nil(out);
    iop_buffer_add(out, batch->progress.data, batch->progress.size);
    iop_put_unsigned(out, batch->ends_stream ? IOP_WIRE_ENDS_STREAM : 0);
    if (later_lists >= 1)
        iop_put_array(out, batch->gauge_count);
    iop_buffer_add(out, batch->gauges.data, batch->gauges.size);
    if (later_lists >= 2)
        iop_put_array(out, batch->probe_count);
    iop_buffer_add(out, batch->probes.data, batch->probes.size);
    if (later_lists >= 3)
        iop_put_array(out, batch->access_count);
    iop_buffer_add(out, batch->accesses.data, batch->accesses.size);

    batch->jobs.size = batch->samples.size = batch->gauges.size = batch->probes.size =
        batch->progress.size = 0;
    batch->job_count = batch->sample_count = batch->gauge_count = batch->probe_count = 0;
    batch->accesses.size = batch->access_count = 0;
    batch->ends_stream = false;
}

void iop_batch_free(struct iop_batch *batch) {
    iop_buffer_free(&batch->jobs);
    iop_buffer_free(&batch->samples);
    iop_buffer_free(&batch->gauges);
    iop_buffer_free(&batch->probes);
    iop_buffer_free(&batch->accesses);
    iop_buffer_free(&batch->progress);
}
