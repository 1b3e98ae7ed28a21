/* The jobs of a replay, in order of their starts. */
#ifndef IOP_RUNTIME_REPLAY_JOB_TABLE_H
#define IOP_RUNTIME_REPLAY_JOB_TABLE_H

#include "runtime/util/hostlist.h"
#include "runtime/util/map.h"
#include "schemas/record.h"

/* Starts out zeroed. */
struct iop_job_table {
    struct iop_job *item;
    size_t count, capacity;
    struct iop_map first_with_id, last_with_id; /* made when a sample first needs them */
    bool given;                                 /* even if it is empty */
};

/* A hook's word of an end has no start. */
static inline iop_time iop_job_told_at(const struct iop_job *job) {
    return job->start == IOP_NO_TIME ? job->end : job->start;
}

void iop_job_table_add(struct iop_job_table *table, const struct iop_job *job);
void iop_job_table_sort(struct iop_job_table *table);
void iop_job_table_free(struct iop_job_table *table);

/* Samples whose job ids have one fault in common. */
struct iop_strays {
    uint64_t count;
    char example[IOP_JOB_ID_LIMIT + 1];
};

/* What the counters of a replay cover. Starts out zeroed. */
struct iop_extent {
    iop_time first, last;
    uint64_t readings, samples, gauges, overlong;
    uint64_t client_samples;           /* without a job id, so that they go by node and time */
    uint64_t known_ids, misplaced_ids; /* samples of jobs in the table, and outside their times */
    uint64_t with_ids, client_resets;
    struct iop_strays formless, unlisted; /* fit no template; name a job that the table lacks */
    bool has_job_ids;
    IOP_VECTOR(const struct iop_name *) nodes; /* by the ids of their names, with gaps */
};

/* Counts a sample that carries a job id. */
void iop_job_table_compare(struct iop_job_table *table, const char *templates,
                           const struct iop_sample *sample, struct iop_extent *extent);

/* Says which ids found no job. A sound archive can have some, so that is no failure. */
void iop_job_table_tell_strays(const struct iop_extent *extent, const char *templates);

/* Fails, with the likely cause, if the table does not fit the counters. */
int iop_job_table_check(const struct iop_job_table *table, const struct iop_extent *extent,
                        struct iop_error *err);

#endif
