#include "schemas/input_message.h"

#include "schemas/probe_message.h"

/* Reads the elements of one array in turn. The first problem sticks, and later reads give
 * harmless values, so the callers below need only list what they expect. */
struct cursor {
    const struct iop_input_decoder *decoder;
    const msgpack_object *next, *end;
    const char **problem;
};

static const msgpack_object nil = { .type = MSGPACK_OBJECT_NIL };

static void require(const struct cursor *in, bool holds, const char *problem) {
    if (!holds && !*in->problem)
        *in->problem = problem;
}

static const msgpack_object *take(struct cursor *in) {
    require(in, in->next < in->end, "an array has too few elements");
    return in->next < in->end ? in->next++ : &nil;
}

static bool skip_nil(struct cursor *in) {
    bool is_nil = in->next < in->end && in->next->type == MSGPACK_OBJECT_NIL;
    in->next += is_nil;
    return is_nil;
}

static size_t remaining(const struct cursor *in) {
    return (size_t)(in->end - in->next);
}

static struct cursor take_array(struct cursor *in, const char *problem) {
    const msgpack_object *object = take(in);
    struct cursor inner = { in->decoder, &nil, &nil, in->problem };
    require(in, object->type == MSGPACK_OBJECT_ARRAY, problem);
    if (object->type == MSGPACK_OBJECT_ARRAY && object->via.array.size > 0) {
        inner.next = object->via.array.ptr;
        inner.end = inner.next + object->via.array.size;
    }
    return inner;
}

static uint64_t take_number(struct cursor *in, uint64_t most, const char *problem) {
    const msgpack_object *object = take(in);
    bool good = object->type == MSGPACK_OBJECT_POSITIVE_INTEGER && object->via.u64 <= most;
    require(in, good, problem);
    return good ? object->via.u64 : 0;
}

static uint64_t take_flags(struct cursor *in) {
    return take_number(in, UINT64_MAX, "flags are not a whole number");
}

static iop_time take_time(struct cursor *in) {
    return (iop_time)take_number(in, IOP_TIME_LIMIT,
                                 "a time is not whole microseconds between 1970 and 2200");
}

static iop_time take_optional_time(struct cursor *in) {
    return skip_nil(in) ? IOP_NO_TIME : take_time(in);
}

static const char *take_text(struct cursor *in) {
    const char *text = NULL;
    require(in, iop_unpack_text(take(in), in->decoder->zone, &text),
            "a text is neither nil nor bytes without NUL");
    return text;
}

/* Without `intern` it is only checked. */
static const struct iop_name *take_name(struct cursor *in, bool intern) {
    const char *bytes = NULL;
    size_t size = 0;
    bool good = iop_unpack_bytes(take(in), &bytes, &size) && size > 0 && size <= IOP_NAME_LIMIT &&
                !memchr(bytes, '\0', size);
    require(in, good, "a name is not 1 to 255 bytes without NUL");
    return good && intern ? in->decoder->intern(in->decoder->names, bytes, size) : NULL;
}

static void take_job(struct cursor *jobs, struct iop_job *job) {
    struct cursor in = take_array(jobs, "a job is not an array");
    job->cluster = take_text(&in);
    job->id = take_text(&in);
    job->start = take_optional_time(&in);
    job->end = take_optional_time(&in);
    struct cursor hosts = take_array(&in, "a job's nodes are not an array");
    const struct iop_name **nodes =
        iop_zone_alloc(in.decoder->zone, remaining(&hosts) * sizeof(const struct iop_name *));
    job->nodes = (struct iop_list){ nodes, remaining(&hosts) };
    for (size_t i = 0; i < job->nodes.count; i++)
        nodes[i] = take_name(&hosts, true);
    job->user = take_text(&in);
    job->account = take_text(&in);
    job->name = take_text(&in);
    job->state = take_text(&in);
    job->partial = take_flags(&in) & IOP_WIRE_PARTIAL;
    job->alias = remaining(&in) ? take_text(&in) : NULL;
    require(&in, job->id && *job->id, "a job has no id");
    require(&in, job->start != IOP_NO_TIME || job->end != IOP_NO_TIME,
            "a job has neither start nor end");
    require(&in, job->end == IOP_NO_TIME || job->end >= job->start, "a job ends before it starts");
}

/* Counters of later versions, which are not among the `known`, are passed over. */
static void take_counters(struct cursor *in, uint64_t known, struct iop_counters *counters) {
    uint64_t present = take_number(in, UINT64_MAX, "a mask is not a whole number");
    struct cursor values = take_array(in, "the values of a mask are not an array");
    require(in, remaining(&values) == (size_t)__builtin_popcountll(present),
            "there is not one value for each bit of a mask");
    counters->present = present & known;
    IOP_EACH_BIT (i, present) {
        if (IOP_BIT(i) & known)
            counters->value[i] = take_number(&values, INT64_MAX,
                                             "a counter is not a whole number from 0 to 2^63 - 1");
        else
            take(&values);
    }
}

static void take_sample(struct cursor *samples, struct iop_sample *sample, bool intern) {
    struct cursor in = take_array(samples, "a sample is not an array");
    sample->node = take_name(&in, intern);
    sample->job = take_text(&in);
    sample->t0 = take_time(&in);
    sample->t1 = take_time(&in);
    sample->interval = take_time(&in);
    uint64_t flags = take_flags(&in);
    sample->reset = flags & IOP_WIRE_RESET;
    sample->metadata_target = flags & IOP_WIRE_METADATA_TARGET;
    take_counters(&in, IOP_ALL_COUNTERS, &sample->counters);
    sample->sizes.present = 0;
    if (remaining(&in) > 0)
        take_counters(&in, UINT64_MAX, &sample->sizes);
    require(&in, sample->t0 < sample->t1, "a sample's t0 is not before its t1");
    require(&in, sample->interval > 0, "a sample's interval is zero");
}

static void take_gauge(struct cursor *gauges, struct iop_gauge *gauge, bool intern) {
    struct cursor in = take_array(gauges, "a gauge is not an array");
    gauge->node = take_name(&in, intern);
    gauge->time = take_time(&in);
    gauge->metadata_target = take_flags(&in) & IOP_WIRE_METADATA_TARGET;
    take_counters(&in, IOP_BIT(IOP_GAUGE_COUNT) - 1, &gauge->levels);
}

static void check_gauges(struct cursor *in, struct iop_input_message *message) {
    struct cursor gauges = remaining(in) ? take_array(in, "gauges are not an array") : *in;
    struct iop_gauge gauge;
    message->gauges = gauges.next;
    message->gauge_count = remaining(&gauges);
    require(in, message->envelope.fs || message->gauge_count == 0, "gauges need a file system");
    while (remaining(&gauges) > 0 && !*in->problem)
        take_gauge(&gauges, &gauge, false);
}

static void take_probes(struct cursor *in, size_t size, struct iop_input_message *message) {
    enum { SMALLEST_PROBE = 32 };
    const struct iop_name *fs = message->envelope.fs;
    struct cursor probes = remaining(in) ? take_array(in, "probes are not an array") : *in;
    require(in, remaining(&probes) <= size / SMALLEST_PROBE, "a probe has too few fields");
    message->probe_count = *in->problem ? 0 : remaining(&probes);
    message->probes =
        iop_zone_alloc(in->decoder->zone, message->probe_count * sizeof *message->probes);
    for (size_t i = 0; i < message->probe_count && !*in->problem; i++) {
        struct iop_probe *probe = &message->probes[i];
        const char *fault = iop_probe_unpack(take(&probes), in->decoder->zone, probe);
        require(in, !fault, fault);
        require(in, !fault && fs && strcmp(probe->fs, fs->text) == 0,
                "a probe is not of its message's file system");
    }
}

static struct iop_progress *take_progress(struct cursor *message,
                                          const struct iop_envelope *envelope) {
    struct cursor in = take_array(message, "progress is neither nil nor an array");
    struct iop_progress *progress = iop_zone_alloc(in.decoder->zone, sizeof *progress);
    progress->reporter = envelope->reporter;
    progress->fs = envelope->fs;
    progress->side = envelope->side;
    progress->time = take_time(&in);
    progress->interval = take_time(&in);
    progress->state = (enum iop_reporter_state)take_number(&in, IOP_REPORTER_LEAVING,
                                                           "a reporter's state is not 0, 1 or 2");
    progress->reason = take_text(&in);
    return progress;
}

static void take_envelope(struct cursor *in, struct iop_envelope *envelope) {
    envelope->stream = take_text(in);
    envelope->reporter = take_name(in, true);
    envelope->spool = take_number(in, UINT64_MAX, "the spool id is not a whole number");
    envelope->sequence = take_number(in, UINT64_MAX, "the sequence number is not a whole number");
    envelope->fs = skip_nil(in) ? NULL : take_name(in, true);
    envelope->side = (enum iop_side)take_number(in, IOP_SERVER, "the side is not 0 or 1");
    require(in, !envelope->stream || *envelope->stream, "the stream's name is empty");
    require(in, !envelope->stream || strncmp(envelope->stream, "live-", strlen("live-")) != 0,
            "a replay's name begins with \"live-\"");
}

const char *iop_input_decode(const struct iop_input_decoder *decoder, const char *data, size_t size,
                             struct iop_input_message *message) {
    enum { ELEMENTS = 11, SMALLEST_JOB = 11 };
    if (size > (size_t)2 * IOP_MESSAGE_LIMIT) /* a broker limits only the compressed size */
        return "larger than 1 MiB";
    msgpack_object_array all;
    const char *problem = iop_unpack_message(data, size, decoder->zone, ELEMENTS, &all);
    if (problem)
        return problem;
    struct cursor in = { decoder, all.ptr + 1, all.ptr + all.size, &problem };
    take_envelope(&in, &message->envelope);

    struct cursor jobs = take_array(&in, "jobs are not an array");
    require(&in, remaining(&jobs) <= size / SMALLEST_JOB, "a job has too few elements");
    message->job_count = problem ? 0 : remaining(&jobs);
    message->jobs = iop_zone_alloc(decoder->zone, message->job_count * sizeof *message->jobs);
    for (size_t i = 0; i < message->job_count && !problem; i++)
        take_job(&jobs, &message->jobs[i]);

    struct cursor samples = take_array(&in, "samples are not an array");
    message->samples = samples.next;
    message->sample_count = remaining(&samples);
    require(&in, message->envelope.fs || message->sample_count == 0, "samples need a file system");
    struct iop_sample sample;
    while (remaining(&samples) > 0 && !problem)
        take_sample(&samples, &sample, false);

    message->progress = skip_nil(&in) ? NULL : take_progress(&in, &message->envelope);
    message->ends_stream = take_flags(&in) & IOP_WIRE_ENDS_STREAM;
    require(&in, message->envelope.stream || !message->ends_stream, "the live stream cannot end");
    check_gauges(&in, message);
    take_probes(&in, size, message);
    return problem;
}

void iop_input_emit(const struct iop_input_decoder *decoder,
                    const struct iop_input_message *message, const struct iop_output *out) {
    for (size_t i = 0; i < message->job_count; i++)
        iop_emit(out, IOP_JOB, &message->jobs[i]);

    const char *problem = NULL;
    struct cursor samples = { decoder, message->samples, message->samples + message->sample_count,
                              &problem };
    struct iop_sample sample;
    sample.fs = message->envelope.fs;
    sample.side = message->envelope.side;
    while (remaining(&samples) > 0) {
        take_sample(&samples, &sample, true);
        iop_emit(out, IOP_SAMPLE, &sample);
    }
    struct cursor gauges = { decoder, message->gauges, message->gauges + message->gauge_count,
                             &problem };
    struct iop_gauge gauge;
    gauge.fs = message->envelope.fs;
    while (remaining(&gauges) > 0) {
        take_gauge(&gauges, &gauge, true);
        iop_emit(out, IOP_GAUGE, &gauge);
    }
    for (size_t i = 0; i < message->probe_count; i++)
        iop_emit(out, IOP_PROBE, &message->probes[i]);
    if (message->progress)
        iop_emit(out, IOP_PROGRESS, message->progress);
    if (message->ends_stream)
        iop_emit(out, IOP_END, NULL);
}
