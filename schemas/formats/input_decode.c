/* Decodes the messages of the input topic. They come from other machines, so every value is checked
 * before a processor sees it. */
#include "schemas/formats/input_message.h"

#include "schemas/formats/msgpack_reader.h"
#include "schemas/formats/probe_message.h"
#include "schemas/records/plausible.h"

struct message_reader {
    const struct iop_input_decoder *decoder;
    struct iop_tokens tokens;
    const char *problem;
    bool has_skipped; /* values whose form was not checked */
};

/* Reads the elements of one array in turn. The first problem sticks, and later reads give
 * harmless values, so the callers below need only list what they expect. */
struct message_cursor {
    struct message_reader *reader;
    uint64_t left, outside; /* its elements, and the pending values of the arrays around it */
};

static inline void require(const struct message_cursor *in, bool holds, const char *problem) {
    if (!holds && !in->reader->problem)
        in->reader->problem = problem;
}

static size_t remaining(const struct message_cursor *in) {
    return in->left;
}

/* Later versions may have added to the end of the element before. Returns the place of the next. */
static inline const uint8_t *align(const struct message_cursor *in) {
    struct message_reader *reader = in->reader;
    if (reader->tokens.pending > in->outside + in->left) {
        iop_skip_tokens(&reader->tokens, in->outside + in->left);
        reader->has_skipped = true;
    }
    return reader->tokens.at;
}

static inline struct iop_token take(struct message_cursor *in, enum iop_token_kind likely) {
    require(in, in->left > 0, "an array has too few elements");
    if (in->left == 0)
        return (struct iop_token){ IOP_TOKEN_NIL, 0 };
    align(in);
    in->left--;
    return iop_next_token(&in->reader->tokens, likely);
}

static inline bool skip_nil(struct message_cursor *in) {
    const struct iop_tokens *tokens = &in->reader->tokens;
    bool is_nil = in->left > 0 && align(in) < tokens->end && *tokens->at == 0xc0;
    if (is_nil)
        take(in, IOP_TOKEN_NIL);
    return is_nil;
}

static inline struct message_cursor take_array(struct message_cursor *in, const char *problem) {
    struct iop_token token = take(in, IOP_TOKEN_ARRAY);
    uint64_t count = token.kind == IOP_TOKEN_ARRAY ? token.value : 0;
    require(in, token.kind == IOP_TOKEN_ARRAY, problem);
    return (struct message_cursor){ in->reader, count, in->reader->tokens.pending - count };
}

/* For what is rare enough to be read through the tables of fields. */
static msgpack_object take_object(struct message_cursor *in) {
    msgpack_object object = { .type = MSGPACK_OBJECT_NIL };
    const uint8_t *start = align(in);
    take(in, IOP_TOKEN_OTHER);
    size_t size = (size_t)(align(in) - start);
    require(in,
            !in->reader->tokens.is_cut &&
                msgpack_unpack((const char *)start, size, NULL, in->reader->decoder->zone,
                               &object) == MSGPACK_UNPACK_SUCCESS,
            "not MessagePack");
    return object;
}

static inline uint64_t take_number(struct message_cursor *in, uint64_t most, const char *problem) {
    struct iop_token token = take(in, IOP_TOKEN_UNSIGNED);
    bool good = token.kind == IOP_TOKEN_UNSIGNED && token.value <= most;
    require(in, good, problem);
    return good ? token.value : 0;
}

static uint64_t take_flags(struct message_cursor *in) {
    return take_number(in, UINT64_MAX, "flags are not a whole number");
}

static iop_time take_time(struct message_cursor *in) {
    return (iop_time)take_number(in, IOP_TIME_LIMIT,
                                 "a time is not whole microseconds between 1970 and 2200");
}

/* `absent` if it is left out or is no such number: the first release let anything stand there. */
static uint64_t take_added_number(struct message_cursor *in, uint64_t most, uint64_t absent) {
    if (remaining(in) == 0)
        return absent;
    struct iop_token token = take(in, IOP_TOKEN_UNSIGNED);
    return token.kind == IOP_TOKEN_UNSIGNED && token.value <= most ? token.value : absent;
}

static iop_time take_added_time(struct message_cursor *in) {
    return (iop_time)take_added_number(in, IOP_TIME_LIMIT, 0);
}

static iop_time take_optional_time(struct message_cursor *in) {
    return skip_nil(in) ? IOP_NO_TIME : take_time(in);
}

/* The bytes of the token that was just taken, or NULL if they are no text. */
static const char *text_of(const struct message_cursor *in, struct iop_token token) {
    if (token.kind != IOP_TOKEN_BYTES)
        return NULL;
    const char *bytes = (const char *)in->reader->tokens.at - token.value;
    return memchr(bytes, '\0', token.value) ? NULL : bytes;
}

static const char *take_text(struct message_cursor *in) {
    struct iop_token token = take(in, IOP_TOKEN_BYTES);
    const char *bytes = text_of(in, token);
    require(in, bytes || token.kind == IOP_TOKEN_NIL,
            "a text is neither nil nor bytes without NUL");
    return bytes ? iop_zone_text(in->reader->decoder->zone, bytes, token.value) : NULL;
}

/* NULL if it is left out or is no text. */
static const char *take_added_text(struct message_cursor *in) {
    if (remaining(in) == 0)
        return NULL;
    struct iop_token token = take(in, IOP_TOKEN_BYTES);
    const char *bytes = text_of(in, token);
    return bytes ? iop_zone_text(in->reader->decoder->zone, bytes, token.value) : NULL;
}

static struct iop_raw_name take_raw_name(struct message_cursor *in) {
    struct iop_token token = take(in, IOP_TOKEN_BYTES);
    const char *bytes = text_of(in, token);
    bool good = bytes && token.value > 0 && token.value <= IOP_NAME_LIMIT;
    require(in, good, "a name is not 1 to 255 bytes without NUL");
    return (struct iop_raw_name){ good ? bytes : NULL, token.value };
}

/* Without `intern` it is only checked. */
static const struct iop_name *take_name(struct message_cursor *in, bool intern) {
    const struct iop_input_decoder *decoder = in->reader->decoder;
    struct iop_raw_name name = take_raw_name(in);
    return name.text && intern ? decoder->intern(decoder->names, name.text, name.length) : NULL;
}

/* For reading an array again, once all of the message has been checked. */
static struct iop_packed_list bookmark(const struct message_cursor *array) {
    const struct iop_tokens *tokens = &array->reader->tokens;
    return (struct iop_packed_list){ tokens->at, (size_t)(tokens->end - tokens->at), array->left };
}

static struct message_cursor reopen(struct message_reader *reader, struct iop_packed_list list) {
    reader->tokens = iop_tokens_in(list.bytes, list.size, list.count);
    return (struct message_cursor){ reader, list.count, 0 };
}

static void take_job(struct message_cursor *jobs, struct iop_job *job) {
    struct message_cursor in = take_array(jobs, "a job is not an array");
    job->cluster = take_text(&in);
    job->id = take_text(&in);
    job->start = take_optional_time(&in);
    job->end = take_optional_time(&in);
    struct message_cursor hosts = take_array(&in, "a job's nodes are not an array");
    const struct iop_name **nodes = iop_zone_alloc(
        in.reader->decoder->zone, remaining(&hosts) * sizeof(const struct iop_name *));
    job->nodes = (struct iop_list){ nodes, remaining(&hosts) };
    for (size_t i = 0; i < job->nodes.count; i++)
        nodes[i] = take_name(&hosts, true);
    job->user = take_text(&in);
    job->account = take_text(&in);
    job->name = take_text(&in);
    job->state = take_text(&in);
    job->partial = take_flags(&in) & IOP_WIRE_PARTIAL;
    job->alias = remaining(&in) ? take_text(&in) : NULL;
    job->seen = take_added_time(&in);
    job->partition = take_added_text(&in);
    job->qos = take_added_text(&in);
    job->gpus = take_added_number(&in, UINT32_MAX, IOP_NO_COUNT);
    job->clock_error = 0;
    require(&in, job->id && *job->id, "a job has no id");
    require(&in, job->start != IOP_NO_TIME || job->end != IOP_NO_TIME,
            "a job has neither start nor end");
    require(&in, job->end == IOP_NO_TIME || job->end >= job->start, "a job ends before it starts");
}

/* Counters of later versions, which are not among the `known`, are passed over. */
static void take_counters(struct message_cursor *in, uint64_t known,
                          struct iop_counters *counters) {
    uint64_t present = take_number(in, UINT64_MAX, "a mask is not a whole number");
    struct message_cursor values = take_array(in, "the values of a mask are not an array");
    require(in, remaining(&values) == iop_bit_count(present),
            "there is not one value for each bit of a mask");
    counters->present = present & known;
    IOP_EACH_BIT (i, present) {
        if (IOP_BIT(i) & known)
            counters->value[i] = take_number(&values, INT64_MAX,
                                             "a counter is not a whole number from 0 to 2^63 - 1");
        else
            take_object(&values);
    }
}

/* Reading a sample twice takes longer than keeping it. Its node is interned only once all of the
 * message has proved good. */
struct iop_decoded_sample {
    struct iop_decoded_sample *next;
    struct iop_raw_name node;
    const char *job;
    iop_time t0, t1, interval, booted;
    uint64_t flags, counters, sizes; /* the last two are masks */
    uint64_t value[];
};

static struct iop_decoded_sample *take_sample(struct message_cursor *samples) {
    struct message_cursor in = take_array(samples, "a sample is not an array");
    struct iop_decoded_sample head = { .node = take_raw_name(&in) };
    struct iop_counters counters, sizes;
    head.job = take_text(&in);
    head.t0 = take_time(&in);
    head.t1 = take_time(&in);
    head.interval = take_time(&in);
    head.flags = take_flags(&in);
    take_counters(&in, IOP_ALL_COUNTERS, &counters);
    sizes.present = 0;
    if (remaining(&in) > 0)
        take_counters(&in, UINT64_MAX, &sizes);
    head.booted = take_added_time(&in);
    require(&in, head.t0 < head.t1, "a sample's t0 is not before its t1");
    require(&in, head.interval > 0, "a sample's interval is zero");
    head.counters = counters.present;
    head.sizes = sizes.present;

    size_t values = iop_bit_count(head.counters) + iop_bit_count(head.sizes);
    struct iop_decoded_sample *kept =
        iop_zone_alloc(in.reader->decoder->zone, sizeof head + values * sizeof *head.value);
    *kept = head;
    iop_counters_store(&sizes, iop_counters_store(&counters, kept->value));
    return kept;
}

static bool is_plausible(const struct iop_decoded_sample *sample) {
    uint64_t most = iop_plausible_rise(sample->t1 - sample->t0);
    for (size_t i = iop_bit_count(sample->counters) + iop_bit_count(sample->sizes); i-- > 0;)
        if (sample->value[i] > most)
            return false;
    return true;
}

/* A time that is unknown or left out stays so. */
static iop_time corrected(const struct iop_input_message *message, iop_time time) {
    if (message->clock_error == 0 || time <= 0)
        return time;
    time -= message->clock_error;
    return time < 1 ? 1 : time > IOP_TIME_LIMIT ? IOP_TIME_LIMIT : time;
}

static void emit_jobs(const struct iop_input_message *message, const struct iop_output *out) {
    for (size_t i = 0; i < message->job_count; i++) {
        struct iop_job job = message->jobs[i];
        job.start = corrected(message, job.start);
        job.end = corrected(message, job.end);
        job.seen = corrected(message, job.seen);
        job.clock_error = message->clock_error;
        iop_emit(out, IOP_JOB, &job);
    }
}

static void emit_samples(const struct iop_input_decoder *decoder,
                         const struct iop_input_message *message, const struct iop_output *out) {
    struct iop_sample sample;
    sample.fs = message->envelope.fs;
    sample.side = message->envelope.side;
    for (const struct iop_decoded_sample *kept = message->samples; kept; kept = kept->next) {
        sample.node = decoder->intern(decoder->names, kept->node.text, kept->node.length);
        sample.job = kept->job;
        sample.t1 = corrected(message, kept->t1);
        sample.t0 = sample.t1 - (kept->t1 - kept->t0);
        sample.t0 = sample.t0 < 0 ? 0 : sample.t0;
        sample.interval = kept->interval;
        sample.booted = corrected(message, kept->booted);
        sample.lower_bound = kept->flags & IOP_WIRE_LOWER_BOUND;
        sample.reset = kept->flags & IOP_WIRE_RESET;
        sample.metadata_target = kept->flags & IOP_WIRE_METADATA_TARGET;
        iop_counters_load(&sample.sizes, kept->sizes,
                          iop_counters_load(&sample.counters, kept->counters, kept->value));
        iop_emit(out, IOP_SAMPLE, &sample);
    }
}

static void take_gauge(struct message_cursor *gauges, struct iop_gauge *gauge, bool intern) {
    struct message_cursor in = take_array(gauges, "a gauge is not an array");
    gauge->node = take_name(&in, intern);
    gauge->time = take_time(&in);
    gauge->metadata_target = take_flags(&in) & IOP_WIRE_METADATA_TARGET;
    take_counters(&in, IOP_FULLNESS_LEVELS | IOP_BIT(IOP_CPU_PPM), &gauge->levels);
    gauge->server = remaining(&in) > 0 && !skip_nil(&in) ? take_name(&in, intern) : NULL;
}

static void check_gauges(struct message_cursor *in, struct iop_input_message *message) {
    struct message_cursor gauges = remaining(in) ? take_array(in, "gauges are not an array") : *in;
    struct iop_gauge gauge;
    message->gauges = bookmark(&gauges);
    require(in, message->envelope.fs || remaining(&gauges) == 0, "gauges need a file system");
    while (remaining(&gauges) > 0 && !in->reader->problem)
        take_gauge(&gauges, &gauge, false);
}

static void take_probes(struct message_cursor *in, size_t size, struct iop_input_message *message) {
    enum { SMALLEST_PROBE = 32 };
    const struct iop_name *fs = message->envelope.fs;
    struct message_cursor probes = remaining(in) ? take_array(in, "probes are not an array") : *in;
    require(in, remaining(&probes) <= size / SMALLEST_PROBE, "a probe has too few fields");
    message->probe_count = in->reader->problem ? 0 : remaining(&probes);
    message->probes =
        iop_zone_alloc(in->reader->decoder->zone, message->probe_count * sizeof *message->probes);
    for (size_t i = 0; i < message->probe_count && !in->reader->problem; i++) {
        struct iop_probe *probe = &message->probes[i];
        msgpack_object object = take_object(&probes);
        const char *fault = in->reader->problem
                                ? in->reader->problem
                                : iop_probe_unpack(&object, in->reader->decoder->zone, probe);
        require(in, !fault, fault);
        require(in, !fault && fs && strcmp(probe->fs, fs->text) == 0,
                "a probe is not of its message's file system");
    }
}

static uint64_t take_optional_count(struct message_cursor *in) {
    return skip_nil(in)
               ? IOP_NO_COUNT
               : take_number(in, UINT64_MAX, "a rank, process or offset is not a whole number");
}

/* Returns whether this version knows its layer and operation. */
static bool take_access(struct message_cursor *accesses, struct iop_access *access, bool intern) {
    struct message_cursor in = take_array(accesses, "an access is not an array");
    uint64_t layer = take_number(&in, UINT64_MAX, "a layer is not a whole number");
    uint64_t op = take_number(&in, UINT64_MAX, "an operation is not a whole number");
    access->layer = (enum iop_layer)(layer % IOP_LAYERS);
    access->op = (enum iop_access_op)(op < IOP_ACCESS_OPS ? op : IOP_ACCESS_OPS);
    access->job = take_text(&in);
    access->host = skip_nil(&in) ? NULL : take_name(&in, intern);
    access->fs = skip_nil(&in) ? NULL : take_name(&in, intern);
    access->rank = take_optional_count(&in);
    access->process = take_optional_count(&in);
    access->thread = (uint32_t)take_number(&in, UINT32_MAX, "a thread is not a whole number");
    access->file = take_text(&in);
    access->routine = take_text(&in);
    access->offset = take_optional_count(&in);
    access->size = take_number(&in, INT64_MAX, "a size is not a whole number");
    access->start = take_time(&in);
    access->end = take_optional_time(&in);
    access->same_call = take_flags(&in) & IOP_WIRE_SAME_CALL;
    require(&in, !iop_is_transfer(access->op) || iop_access_fits(access),
            "a read or write ends past 2^63");
    return layer < IOP_LAYERS && op < IOP_ACCESS_OPS;
}

static void check_accesses(struct message_cursor *in, struct iop_input_message *message) {
    struct message_cursor accesses =
        remaining(in) ? take_array(in, "accesses are not an array") : *in;
    struct iop_access access;
    message->accesses = bookmark(&accesses);
    require(in, message->envelope.stream || remaining(&accesses) == 0,
            "accesses need a replay's stream");
    while (remaining(&accesses) > 0 && !in->reader->problem)
        take_access(&accesses, &access, false);
}

static struct iop_progress *take_progress(struct message_cursor *message,
                                          const struct iop_envelope *envelope) {
    struct message_cursor in = take_array(message, "progress is neither nil nor an array");
    struct iop_progress *progress = iop_zone_alloc(in.reader->decoder->zone, sizeof *progress);
    progress->reporter = envelope->reporter;
    progress->fs = envelope->fs;
    progress->side = envelope->side;
    progress->time = take_time(&in);
    progress->interval = take_time(&in);
    progress->state = (enum iop_reporter_state)take_number(&in, IOP_REPORTER_LEAVING,
                                                           "a reporter's state is not 0, 1 or 2");
    progress->reason = take_text(&in);
    progress->clock_error = 0;
    return progress;
}

static void take_envelope(struct message_cursor *in, struct iop_envelope *envelope) {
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

static void take_jobs(struct message_cursor *in, size_t size, struct iop_input_message *message) {
    enum { SMALLEST_JOB = 11 };
    struct message_reader *reader = in->reader;
    struct message_cursor jobs = take_array(in, "jobs are not an array");
    require(in, remaining(&jobs) <= size / SMALLEST_JOB, "a job has too few elements");
    message->job_count = reader->problem ? 0 : remaining(&jobs);
    message->jobs =
        iop_zone_alloc(reader->decoder->zone, message->job_count * sizeof *message->jobs);
    for (size_t i = 0; i < message->job_count && !reader->problem; i++)
        take_job(&jobs, &message->jobs[i]);
}

static void take_samples(struct message_cursor *in, struct iop_input_message *message) {
    struct message_cursor samples = take_array(in, "samples are not an array");
    require(in, message->envelope.fs || remaining(&samples) == 0, "samples need a file system");
    message->samples = NULL;
    message->implausible = NULL;
    message->clock_error = 0;
    for (struct iop_decoded_sample **last = &message->samples;
         remaining(&samples) > 0 && !in->reader->problem;) {
        struct iop_decoded_sample *sample = take_sample(&samples);
        if (in->reader->problem || is_plausible(sample)) {
            *last = sample;
            last = &sample->next;
        } else {
            message->implausible =
                iop_zone_text(in->reader->decoder->zone, sample->node.text, sample->node.length);
        }
    }
}

static void take_message(struct message_cursor *whole, size_t size,
                         struct iop_input_message *message) {
    struct message_cursor in = take_array(whole, "not an array");
    require(&in, take_flags(&in) == IOP_WIRE_VERSION, "another version");
    if (in.reader->problem)
        return;
    take_envelope(&in, &message->envelope);
    take_jobs(&in, size, message);
    take_samples(&in, message);
    message->progress = skip_nil(&in) ? NULL : take_progress(&in, &message->envelope);
    message->ends_stream = take_flags(&in) & IOP_WIRE_ENDS_STREAM;
    require(&in, message->envelope.stream || !message->ends_stream, "the live stream cannot end");
    check_gauges(&in, message);
    take_probes(&in, size, message);
    check_accesses(&in, message);
}

const char *iop_input_decode(const struct iop_input_decoder *decoder, const char *data, size_t size,
                             struct iop_input_message *message) {
    enum { ELEMENTS = 11 };
    if (size == 0)
        return "empty";
    if (size > (size_t)2 * IOP_MESSAGE_LIMIT) /* a broker limits only the compressed size */
        return "larger than 1 MiB";
    struct message_reader reader = { .decoder = decoder };
    struct message_cursor whole = reopen(&reader, (struct iop_packed_list){ data, size, 1 });
    take_message(&whole, size, message);
    if (align(&whole) == reader.tokens.end && !reader.tokens.is_cut && !reader.has_skipped &&
        !reader.problem)
        return NULL;
    /* A fault of the form as a whole says more than what it led to. */
    const char *fault =
        iop_unpack_message(data, size, decoder->zone, ELEMENTS, &(msgpack_object_array){ 0 });
    return fault ? fault : reader.problem;
}

static bool pass(struct iop_tokens *in, enum iop_token_kind kind, uint64_t *value) {
    struct iop_token token = iop_next_token(in, kind);
    *value = token.value;
    return token.kind == kind && !in->is_cut;
}

static bool pass_name(struct iop_tokens *in, struct iop_raw_name *name) {
    uint64_t length = 0;
    bool is_text = pass(in, IOP_TOKEN_BYTES, &length);
    *name = (struct iop_raw_name){ is_text ? (const char *)in->at - length : NULL, length };
    return is_text;
}

bool iop_input_peek(const char *data, size_t size, struct iop_input_subject *subject) {
    struct iop_tokens in = iop_tokens_in(data, size, 1);
    uint64_t other = 0, side = 0, jobs = 0, samples = 0;
    bool is_usual = size > 0 && pass(&in, IOP_TOKEN_ARRAY, &other) &&
                    pass(&in, IOP_TOKEN_UNSIGNED, &other) && pass(&in, IOP_TOKEN_NIL, &other) &&
                    pass_name(&in, &subject->reporter) && pass(&in, IOP_TOKEN_UNSIGNED, &other) &&
                    pass(&in, IOP_TOKEN_UNSIGNED, &other) && pass_name(&in, &subject->fs) &&
                    pass(&in, IOP_TOKEN_UNSIGNED, &side) && pass(&in, IOP_TOKEN_ARRAY, &jobs) &&
                    jobs == 0 && pass(&in, IOP_TOKEN_ARRAY, &samples) && samples > 0 &&
                    pass(&in, IOP_TOKEN_ARRAY, &other) && pass_name(&in, &subject->node);
    subject->side = side ? IOP_SERVER : IOP_CLIENT;
    return is_usual;
}

void iop_input_emit(const struct iop_input_decoder *decoder,
                    const struct iop_input_message *message, const struct iop_output *out) {
    emit_jobs(message, out);
    emit_samples(decoder, message, out);

    struct message_reader reader = { .decoder = decoder };
    struct message_cursor gauges = reopen(&reader, message->gauges);
    struct iop_gauge gauge;
    gauge.fs = message->envelope.fs;
    while (remaining(&gauges) > 0) {
        take_gauge(&gauges, &gauge, true);
        gauge.time = corrected(message, gauge.time);
        iop_emit(out, IOP_GAUGE, &gauge);
    }
    for (size_t i = 0; i < message->probe_count; i++)
        iop_emit(out, IOP_PROBE, &message->probes[i]);
    struct message_cursor accesses = reopen(&reader, message->accesses);
    struct iop_access access;
    while (remaining(&accesses) > 0)
        if (take_access(&accesses, &access, true))
            iop_emit(out, IOP_ACCESS, &access);
    if (message->progress) {
        struct iop_progress progress = *message->progress;
        progress.time = corrected(message, progress.time);
        progress.clock_error = message->clock_error;
        iop_emit(out, IOP_PROGRESS, &progress);
    }
    if (message->ends_stream)
        iop_emit(out, IOP_END, NULL);
}
