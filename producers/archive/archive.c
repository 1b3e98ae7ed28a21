/* Reads samples and jobs as JSON lines, which is what the archive sink keeps and what an agent
 * prints. So what was collected live can be replayed with other settings. */
#include "runtime/base/scan.h"
#include "runtime/json/json_read.h"
#include "runtime/plugin/contract.h"

#include <jansson.h>
#include <math.h>

struct archived {
    struct iop_hosts hosts;
};

/* The first problem sticks, and later reads give harmless values. */
struct object {
    const json_t *json;
    struct iop_names *names;
    struct iop_error *err;
    bool failed;
};

static void require(struct object *in, bool holds, const char *key, const char *kind) {
    if (!holds && !in->failed)
        iop_error_set(in->err, "\"%s\" is not %s", key, kind);
    in->failed |= !holds;
}

static bool is_unknown(const json_t *value) {
    return !value || json_is_null(value);
}

static const char *text_of(struct object *in, const char *key) {
    const json_t *value = json_object_get(in->json, key);
    require(in, is_unknown(value) || json_is_string(value), key, "a text");
    return json_string_value(value);
}

static const struct iop_name *name_from(struct object *in, const json_t *value, const char *key) {
    size_t length = json_string_length(value);
    require(in, length > 0 && length <= IOP_NAME_LIMIT, key, "a name of 1 to 255 bytes");
    return in->failed ? NULL : iop_intern(in->names, json_string_value(value), length);
}

static iop_time time_of(struct object *in, const char *key) {
    const json_t *value = json_object_get(in->json, key);
    double time = json_number_value(value) * 1e6;
    bool good = json_is_number(value) && time >= 0 && time <= (double)IOP_TIME_LIMIT;
    require(in, good || is_unknown(value), key, "a time in seconds");
    return good ? llround(time) : IOP_NO_TIME;
}

/* Of a time that is left out while it is zero. */
static iop_time rare_time_of(struct object *in, const char *key) {
    const json_t *value = json_object_get(in->json, key);
    double time = json_number_value(value) * 1e6;
    bool good = json_is_number(value) && fabs(time) <= (double)IOP_TIME_LIMIT;
    require(in, good || is_unknown(value), key, "a number of seconds");
    return good ? llround(time) : 0;
}

static uint64_t count_of(struct object *in, const json_t *from, const char *key) {
    const json_t *value = json_object_get(from, key);
    if (is_unknown(value))
        return IOP_NO_COUNT;
    require(in, json_is_integer(value) && json_integer_value(value) >= 0, key, "a count");
    return (uint64_t)json_integer_value(value);
}

static void take_counter(struct object *in, const json_t *from, const char *key, uint64_t counter,
                         struct iop_counters *counters) {
    uint64_t count = count_of(in, from, key);
    if (count != IOP_NO_COUNT)
        iop_counters_set(counters, counter, count);
}

static void take_counters(struct object *in, struct iop_counters *counters) {
    const json_t *meta = json_object_get(in->json, "meta");
#define TAKE(id, name) take_counter(in, in->json, #name, IOP_##id, counters);
#define TAKE_META(id, name) take_counter(in, meta, #name, IOP_##id, counters);
    IOP_COUNTER_LIST(TAKE, TAKE, TAKE_META)
    const json_t *times = json_object_get(in->json, "operation_time_us");
#define TAKE_TIME(id, name) take_counter(in, times, #name, IOP_TIME_OF(IOP_##id), counters);
    IOP_OPERATION_LIST(TAKE_TIME)
}

static void take_sizes(struct object *in, const char *key, size_t direction,
                       struct iop_counters *sizes) {
    const json_t *buckets = json_object_get(in->json, key);
    for (size_t k = 0; json_object_size(buckets) > 0 && k < IOP_SIZE_BUCKETS; k++) {
        char bound[24];
        snprintf(bound, sizeof bound, "%llu", 1ULL << k);
        take_counter(in, buckets, bound, IOP_SIZE_BUCKET(direction, k), sizes);
    }
}

static void take_gauge(struct object *in, const struct iop_output *out) {
    struct iop_gauge gauge = {
        .node = name_from(in, json_object_get(in->json, "node"), "node"),
        .fs = name_from(in, json_object_get(in->json, "fs"), "fs"),
        .time = time_of(in, "time"),
        .metadata_target = json_is_true(json_object_get(in->json, "metadata_target")),
    };
    struct iop_counters *counters = &gauge.levels;
    const json_t *server = json_object_get(in->json, "server");
    IOP_GAUGE_LIST(TAKE)
    TAKE(CPU_PPM, cpu_ppm)
    gauge.server = is_unknown(server) ? NULL : name_from(in, server, "server");
    require(in, gauge.time != IOP_NO_TIME, "time", "a time in seconds");
    if (!in->failed)
        iop_emit(out, IOP_GAUGE, &gauge);
}

static void take_sample(struct object *in, const struct iop_output *out) {
    struct iop_sample sample = {
        .node = name_from(in, json_object_get(in->json, "node"), "node"),
        .fs = name_from(in, json_object_get(in->json, "fs"), "fs"),
        .job = text_of(in, "job"),
        .t0 = time_of(in, "t0"),
        .t1 = time_of(in, "t1"),
        .interval = time_of(in, "interval"),
        .side = iop_compare_text(text_of(in, "side"), "server") == 0 ? IOP_SERVER : IOP_CLIENT,
        .booted = rare_time_of(in, "booted"),
        .lower_bound = json_is_true(json_object_get(in->json, "lower_bound")),
        .reset = json_is_true(json_object_get(in->json, "reset")),
        .metadata_target = json_is_true(json_object_get(in->json, "metadata_target")),
    };
    take_counters(in, &sample.counters);
    take_sizes(in, "read_sizes", IOP_READ, &sample.sizes);
    take_sizes(in, "write_sizes", IOP_WRITE, &sample.sizes);
    require(in, sample.t0 != IOP_NO_TIME && sample.t0 < sample.t1, "t0", "a time before \"t1\"");
    require(in, sample.interval > 0, "interval", "a duration");
    require(in, !sample.job || strlen(sample.job) <= IOP_NAME_LIMIT, "job",
            "at most 255 bytes long");
    if (!in->failed)
        iop_emit(out, IOP_SAMPLE, &sample);
}

static void take_job(struct object *in, struct iop_hosts *hosts, const struct iop_output *out) {
    const json_t *nodes = json_object_get(in->json, "nodes");
    hosts->count = 0;
    IOP_EXTEND(*hosts, json_array_size(nodes));
    for (size_t i = 0; i < hosts->count; i++)
        hosts->item[i] = name_from(in, json_array_get(nodes, i), "nodes");
    struct iop_job job = {
        .cluster = text_of(in, "cluster"),
        .id = text_of(in, "job"),
        .alias = text_of(in, "alias"),
        .user = text_of(in, "user"),
        .account = text_of(in, "account"),
        .name = text_of(in, "name"),
        .state = text_of(in, "state"),
        .partition = text_of(in, "partition"),
        .qos = text_of(in, "qos"),
        .gpus = count_of(in, in->json, "gpus"),
        .start = time_of(in, "start"),
        .end = time_of(in, "end"),
        .nodes = { hosts->item, hosts->count },
        .partial = json_is_true(json_object_get(in->json, "partial")),
        .seen = rare_time_of(in, "seen"),
        .clock_error = rare_time_of(in, "clock_error"),
    };
    require(in, job.id && *job.id, "job", "an id");
    require(in, job.end == IOP_NO_TIME ? job.start != IOP_NO_TIME : job.start <= job.end, "start",
            "a time before \"end\"");
    if (!in->failed)
        iop_emit(out, IOP_JOB, &job);
}

static void take_probe(struct object *in, const struct iop_line *line,
                       const struct iop_output *out) {
    const struct iop_field whole = { .type = IOP_FIELD_OBJECT,
                                     .inner = iop_record_info_of(IOP_PROBE)->fields };
    msgpack_zone *zone = iop_zone_create();
    struct iop_probe probe;
    const char *fault = iop_json_read_bytes(&whole, &probe, line->text, line->length, zone)
                            ? iop_probe_fault(&probe)
                            : "a field of a probe has the wrong type";
    in->failed = fault;
    if (fault)
        iop_error_set(in->err, "%s", fault);
    else
        iop_emit(out, IOP_PROBE, &probe);
    msgpack_zone_free(zone);
}

/* Only a job feed's says something that the other records do not. */
static void take_progress(struct object *in, const struct iop_output *out) {
    if (text_of(in, "fs"))
        return;
    struct iop_progress progress = {
        .reporter = name_from(in, json_object_get(in->json, "reporter"), "reporter"),
        .time = time_of(in, "time"),
    };
    if (!in->failed)
        iop_emit(out, IOP_PROGRESS, &progress);
}

/* An observation is a probe with more attributes. */
static bool is_probe(const char *type) {
    return iop_compare_text(type, "probe") == 0 || iop_compare_text(type, "observation") == 0;
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    json_error_t problem;
    json_t *json = json_loadb(line->text, line->length, 0, &problem);
    if (!json)
        return iop_fail(err, "not JSON: %s", problem.text);
    struct object in = { json, host->names, err, false };
    const char *type = text_of(&in, "type");
    if (iop_compare_text(type, "sample") == 0)
        take_sample(&in, &host->out);
    else if (iop_compare_text(type, "gauge") == 0)
        take_gauge(&in, &host->out);
    else if (is_probe(type))
        take_probe(&in, line, &host->out);
    else if (iop_compare_text(type, "job") == 0)
        take_job(&in, &((struct archived *)instance)->hosts, &host->out);
    else if (iop_compare_text(type, "progress") == 0)
        take_progress(&in, &host->out);
    else
        require(&in, false, "type", "sample, gauge, job, probe or progress");
    json_decref(json);
    return in.failed ? -1 : 0;
}

static bool recognise(const void *self, const char *line) {
    (void)self;
    json_t *json = *iop_skip_blanks(line) == '{' ? json_loads(line, 0, NULL) : NULL;
    const char *type = json_string_value(json_object_get(json, "type"));
    bool known = type && (strcmp(type, "sample") == 0 || strcmp(type, "progress") == 0 ||
                          strcmp(type, "gauge") == 0 || is_probe(type) ||
                          (strcmp(type, "job") == 0 && json_object_get(json, "partial")));
    json_decref(json);
    return known;
}

static void release(void *self) {
    free(((struct archived *)self)->hosts.item);
}

const struct iop_producer iop_producer_archived = {
    .plugin = { .name = "archived",
                .summary =
                    "Samples and jobs as the archive sink keeps them, or an agent prints them.",
                .size = sizeof(struct archived),
                .release = release },
    .yields = IOP_SAMPLE,
    .recognise = recognise,
    .parse = parse,
};
