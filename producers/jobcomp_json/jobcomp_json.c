/* Reads jobs from the messages of Slurm's jobcomp/kafka and jobcomp/elasticsearch. */
#include "runtime/base/calendar.h"
#include "runtime/json/json_jobs.h"

#include <stdio.h>

/* Slurm writes UTC and does not say so. */
static int take_time(const json_t *record, const char *key, iop_time *time, struct iop_error *err) {
    const json_t *value = json_object_get(record, key);
    const char *text = json_string_value(value);
    struct iop_moment moment;
    char zoned[64];
    if (!value || json_is_null(value))
        return 0;
    if (!text)
        return iop_fail(err, "\"%s\" is not a text", key);
    if (strcasecmp(text, "Unknown") == 0 || strcasecmp(text, "None") == 0)
        return 0;
    snprintf(zoned, sizeof zoned, "%sZ", text);
    if (iop_parse_moment(zoned, &moment, err) != 0 && iop_parse_moment(text, &moment, err) != 0)
        return iop_fail_at(err, "%s", key);
    *time = moment.earlier;
    return 0;
}

static struct iop_job_membership membership(const json_t *record, const char *leader_key,
                                            const char *index_key) {
    return (struct iop_job_membership){ iop_slurm_number(record, leader_key),
                                        iop_slurm_number(record, index_key) };
}

static int describe(const json_t *record, struct iop_logged_job *logged, struct iop_error *err) {
    const char *event = iop_json_text(record, "event");
    struct iop_job *job = &logged->job;
    /* Other events can carry a start that is only expected, or that of an earlier run. */
    if (event && strcmp(event, "job start") != 0 && strcmp(event, "job finish") != 0)
        return 0;
    if (!json_object_get(record, "nodes"))
        return iop_fail(err, "it lacks \"nodes\"");
    job->cluster = iop_json_text(record, "cluster");
    job->user = iop_json_text(record, "username");
    job->account = iop_json_text(record, "account");
    job->name = iop_json_text(record, "job_name");
    job->state = iop_json_text(record, "state");
    job->partition = iop_json_text(record, "partition");
    job->qos = iop_json_text(record, "qos");
    job->gpus = iop_gpus_in_tres(iop_json_text(record, "tres_alloc"));
    logged->hostlist = iop_json_text(record, "nodes");
    logged->array = membership(record, "array_job_id", "array_task_id");
    logged->heterogeneous = json_object_get(record, "het_job_id")
                                ? membership(record, "het_job_id", "het_job_offset")
                                : membership(record, "pack_job_id", "pack_job_offset");
    if (take_time(record, "@start", &job->start, err) != 0)
        return -1;
    return take_time(record, "@end", &job->end, err);
}

static int parse(void *self, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    static const char *const keys[] = { "jobid", NULL };
    return iop_json_jobs_parse(self, &(struct iop_json_job_format){ keys, describe, NULL }, host,
                               line, err);
}

static bool recognise(const void *self, const char *line) {
    (void)self;
    return iop_json_mentions(line, (const char *[]){ "@start", "@end", "@submit", NULL });
}

const struct iop_producer iop_producer_jobcomp_json = {
    .plugin = { .name = "jobcomp_json",
                .summary = "Slurm's job messages for Kafka and Elasticsearch.",
                .size = sizeof(struct iop_json_jobs),
                .release = iop_json_jobs_release },
    .yields = IOP_JOB,
    .takes_pieces = true,
    .recognise = recognise,
    .parse = parse,
    .finish = iop_json_jobs_finish,
};
