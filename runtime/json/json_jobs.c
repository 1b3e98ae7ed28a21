#include "runtime/json/json_jobs.h"

#include <inttypes.h>

struct json_parsing {
    struct iop_hosts *hosts;
    const struct iop_json_job_format *format;
    const struct iop_producer_host *host;
};

uint64_t iop_slurm_number(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    uint64_t number = 0;
    if (json_is_true(json_object_get(value, "set")) &&
        !json_is_true(json_object_get(value, "infinite")))
        value = json_object_get(value, "number");
    return iop_json_count(value, &number) ? number : IOP_SLURM_NONE;
}

static int take(void *context, const json_t *record, struct iop_error *err) {
    const struct json_parsing *parsing = context;
    const char *id_key = parsing->format->keys[0];
    struct iop_logged_job logged = {
        .id = iop_slurm_number(record, id_key),
        .job = { .gpus = IOP_NO_COUNT, .start = IOP_NO_TIME, .end = IOP_NO_TIME }
    };
    if (!json_object_get(record, id_key))
        return parsing->format->describe(record, &logged, err);
    if (logged.id == IOP_SLURM_NONE)
        return iop_fail(err, "\"%s\" is not a job's number", id_key);
    if (parsing->format->describe(record, &logged, err) != 0 ||
        iop_emit_logged_job(&logged, parsing->host->names, parsing->hosts, &parsing->host->out,
                            err) != 0)
        return iop_fail_at(err, "job %" PRIu64, logged.id);
    return 0;
}

int iop_json_jobs_parse(struct iop_json_jobs *self, const struct iop_json_job_format *format,
                        const struct iop_producer_host *host, const struct iop_line *line,
                        struct iop_error *err) {
    struct json_parsing parsing = { &self->hosts, format, host };
    if (self->stream.since_item > 4 * (size_t)IOP_JSON_RECORD_LIMIT) {
        iop_error_set(err, "no JSON record ends in %d MiB", 4 * IOP_JSON_RECORD_LIMIT >> 20);
        return IOP_UNREADABLE;
    }
    return iop_json_stream_feed(
        &self->stream, line->text, !line->unterminated,
        &(struct iop_json_taker){ format->keys, take, &parsing, format->kept_list }, err);
}

int iop_json_jobs_finish(void *self, const struct iop_producer_host *host, struct iop_error *err) {
    (void)host;
    return iop_json_stream_finish(&((struct iop_json_jobs *)self)->stream, err);
}

void iop_json_jobs_release(void *instance) {
    struct iop_json_jobs *self = instance;
    iop_buffer_free(&self->stream.text);
    free(self->hosts.item);
}
