#include "schemas/input_message.h"

#include "schemas/probe_message.h"

static void pack_time(msgpack_packer *packer, iop_time time) {
    time == IOP_NO_TIME ? msgpack_pack_nil(packer) : msgpack_pack_int64(packer, time);
}

static void pack_job(msgpack_packer packer, const struct iop_job *job) {
    msgpack_pack_array(&packer, job->alias ? 11 : 10);
    iop_pack_text(&packer, job->cluster);
    iop_pack_text(&packer, job->id);
    pack_time(&packer, job->start);
    pack_time(&packer, job->end);
    msgpack_pack_array(&packer, job->nodes.count);
    for (size_t i = 0; i < job->nodes.count; i++)
        iop_pack_text(&packer, iop_job_node(job, i)->text);
    iop_pack_text(&packer, job->user);
    iop_pack_text(&packer, job->account);
    iop_pack_text(&packer, job->name);
    iop_pack_text(&packer, job->state);
    msgpack_pack_int(&packer, job->partial ? IOP_WIRE_PARTIAL : 0);
    if (job->alias)
        iop_pack_text(&packer, job->alias);
}

static void pack_counters(msgpack_packer *packer, const struct iop_counters *counters) {
    msgpack_pack_uint64(packer, counters->present);
    msgpack_pack_array(packer, (size_t)__builtin_popcountll(counters->present));
    IOP_EACH_BIT (i, counters->present)
        msgpack_pack_uint64(packer, counters->value[i]);
}

static void pack_sample(msgpack_packer packer, const struct iop_sample *sample) {
    msgpack_pack_array(&packer, sample->sizes.present ? 10 : 8);
    iop_pack_text(&packer, sample->node->text);
    iop_pack_text(&packer, sample->job);
    pack_time(&packer, sample->t0);
    pack_time(&packer, sample->t1);
    pack_time(&packer, sample->interval);
    msgpack_pack_int(&packer, (sample->reset ? IOP_WIRE_RESET : 0) |
                                  (sample->metadata_target ? IOP_WIRE_METADATA_TARGET : 0));
    pack_counters(&packer, &sample->counters);
    if (sample->sizes.present)
        pack_counters(&packer, &sample->sizes);
}

static void pack_gauge(msgpack_packer packer, const struct iop_gauge *gauge) {
    msgpack_pack_array(&packer, 5);
    iop_pack_text(&packer, gauge->node->text);
    pack_time(&packer, gauge->time);
    msgpack_pack_int(&packer, gauge->metadata_target ? IOP_WIRE_METADATA_TARGET : 0);
    pack_counters(&packer, &gauge->levels);
}

static void pack_progress(msgpack_packer packer, const struct iop_progress *progress) {
    msgpack_pack_array(&packer, 4);
    pack_time(&packer, progress->time);
    pack_time(&packer, progress->interval);
    msgpack_pack_unsigned_int(&packer, progress->state);
    iop_pack_text(&packer, progress->reason);
}

void iop_batch_add(struct iop_batch *batch, const struct iop_record *record) {
    if (record->type == IOP_JOB) {
        pack_job(iop_packer(&batch->jobs), record->job);
        batch->job_count++;
    } else if (record->type == IOP_SAMPLE) {
        pack_sample(iop_packer(&batch->samples), record->sample);
        batch->sample_count++;
    } else if (record->type == IOP_GAUGE) {
        pack_gauge(iop_packer(&batch->gauges), record->gauge);
        batch->gauge_count++;
    } else if (record->type == IOP_PROBE) {
        iop_probe_pack(&batch->probes, record->probe);
        batch->probe_count++;
    } else if (record->type == IOP_PROGRESS) {
        batch->progress.size = 0;
        pack_progress(iop_packer(&batch->progress), record->progress);
    } else if (record->type == IOP_END) {
        batch->ends_stream = true;
    }
}

size_t iop_batch_size(const struct iop_batch *batch) {
    return batch->jobs.size + batch->samples.size + batch->gauges.size + batch->probes.size +
           batch->progress.size;
}

void iop_batch_encode(struct iop_batch *batch, const struct iop_envelope *envelope,
                      struct iop_buffer *out) {
    msgpack_packer packer = iop_packer(out);
    msgpack_pack_array(&packer, batch->probe_count ? 13 : batch->gauge_count ? 12 : 11);
    msgpack_pack_int(&packer, IOP_WIRE_VERSION);
    iop_pack_text(&packer, envelope->stream);
    iop_pack_text(&packer, envelope->reporter->text);
    msgpack_pack_uint64(&packer, envelope->spool);
    msgpack_pack_uint64(&packer, envelope->sequence);
    iop_pack_text(&packer, envelope->fs ? envelope->fs->text : NULL);
    msgpack_pack_unsigned_int(&packer, envelope->side);
    msgpack_pack_array(&packer, batch->job_count);
    iop_buffer_add(out, batch->jobs.data, batch->jobs.size);
    msgpack_pack_array(&packer, batch->sample_count);
    iop_buffer_add(out, batch->samples.data, batch->samples.size);
    if (batch->progress.size == 0)
        msgpack_pack_nil(&packer);
    iop_buffer_add(out, batch->progress.data, batch->progress.size);
    msgpack_pack_int(&packer, batch->ends_stream ? IOP_WIRE_ENDS_STREAM : 0);
    if (batch->gauge_count || batch->probe_count)
        msgpack_pack_array(&packer, batch->gauge_count);
    iop_buffer_add(out, batch->gauges.data, batch->gauges.size);
    if (batch->probe_count)
        msgpack_pack_array(&packer, batch->probe_count);
    iop_buffer_add(out, batch->probes.data, batch->probes.size);

    batch->jobs.size = batch->samples.size = batch->gauges.size = batch->probes.size =
        batch->progress.size = 0;
    batch->job_count = batch->sample_count = batch->gauge_count = batch->probe_count = 0;
    batch->ends_stream = false;
}

void iop_batch_free(struct iop_batch *batch) {
    iop_buffer_free(&batch->jobs);
    iop_buffer_free(&batch->samples);
    iop_buffer_free(&batch->gauges);
    iop_buffer_free(&batch->probes);
    iop_buffer_free(&batch->progress);
}
