/* Reads Slurm's jobs as `sacct --json` prints them. */
#include "runtime/json/json_jobs.h"

static int take_time(const json_t *times, const char *key, iop_time *time, struct iop_error *err) {
    const json_t *value = json_object_get(times, key);
    uint64_t seconds = IOP_SLURM_NONE;
    if (json_is_object(value))
        seconds = iop_slurm_number(times, key);
    else if (!json_is_null(value) && !iop_json_count(value, &seconds))
        return iop_fail(err, "\"time\" has no \"%s\" in seconds since 1970", key);
    if (seconds >= IOP_TIME_LIMIT / IOP_SECOND)
        return iop_fail(err, "its %s lies after 2199", key);
    if (seconds != 0 && seconds != IOP_SLURM_NONE && seconds != UINT32_MAX)
        *time = (iop_time)seconds * IOP_SECOND;
    return 0;
}

/* From 23.11 it is a list, in which a flag such as REQUEUED follows the state and says more. */
static const char *state_of(const json_t *record) {
    const json_t *state = json_object_get(json_object_get(record, "state"), "current");
    size_t count = json_array_size(state);
    return json_string_value(count > 0 ? json_array_get(state, count - 1) : state);
}

static const char *owner_of(const json_t *record, const char *key) {
    const char *text = iop_json_text(record, key);
    return text ? text : iop_json_text(json_object_get(record, "association"), key);
}

static struct iop_job_membership membership(const json_t *group, const char *index_key) {
    return (struct iop_job_membership){ iop_slurm_number(group, "job_id"),
                                        iop_slurm_number(group, index_key) };
}

static uint64_t gpus_of(const json_t *record) {
    const json_t *resources = json_object_get(json_object_get(record, "tres"), "allocated");
    struct iop_gpu_sum sum = { IOP_NO_COUNT, IOP_NO_COUNT };
    for (size_t i = 0; i < json_array_size(resources); i++) {
        const json_t *resource = json_array_get(resources, i);
        const char *name = iop_json_text(resource, "name");
        if (name && iop_compare_text(iop_json_text(resource, "type"), "gres") == 0)
            iop_gpu_sum_add(&sum, name, strlen(name), iop_slurm_number(resource, "count"));
    }
    return iop_gpu_sum_total(sum);
}

/* An entry of "errors": the list of jobs is likely to be incomplete. */
static int tell_error(const json_t *record, struct iop_error *err) {
    const char *cause = iop_json_text(record, "description");
    cause = cause ? cause : iop_json_text(record, "error");
    return iop_fail(err, "sacct had an error: %.200s", cause ? cause : "it gives no cause");
}

static int describe(const json_t *record, struct iop_logged_job *logged, struct iop_error *err) {
    const json_t *times = json_object_get(record, "time");
    struct iop_job *job = &logged->job;
    if (!json_object_get(record, "job_id"))
        return tell_error(record, err);
    if (!times || !json_object_get(record, "nodes"))
        return iop_fail(err, "it lacks \"time\" or \"nodes\"; is this from sacct --json?");
    job->cluster = owner_of(record, "cluster");
    job->user = owner_of(record, "user");
    job->account = owner_of(record, "account");
    job->name = iop_json_text(record, "name");
    job->state = state_of(record);
    job->partition = iop_json_text(record, "partition");
    job->qos = iop_json_text(record, "qos");
    job->gpus = gpus_of(record);
    logged->hostlist = iop_json_text(record, "nodes");
    logged->array = membership(json_object_get(record, "array"), "task_id");
    logged->heterogeneous = membership(json_object_get(record, "het"), "job_offset");
    if (take_time(times, "start", &job->start, err) != 0)
        return -1;
    return take_time(times, "end", &job->end, err);
}

static int parse(void *self, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    static const char *const keys[] = { "job_id", "error_number", NULL };
    return iop_json_jobs_parse(
        self, &(struct iop_json_job_format){ keys, describe, "\"allocated\":" }, host, line, err);
}

/* Every job has the first key. The others are in "meta", which is all that an empty list has. */
static bool recognise(const void *self, const char *line) {
    (void)self;
    return iop_json_mentions(line,
                             (const char *[]){ "allocation_nodes", "Slurm", "data_parser", NULL });
}

const struct iop_producer iop_producer_sacct_json = {
    .plugin = { .name = "sacct_json",
                .summary = "Slurm's jobs from sacct --json.",
                .size = sizeof(struct iop_json_jobs),
                .release = iop_json_jobs_release },
    .yields = IOP_JOB,
    .repeats_running_jobs = true,
    .takes_pieces = true,
    .recognise = recognise,
    .parse = parse,
    .finish = iop_json_jobs_finish,
};
