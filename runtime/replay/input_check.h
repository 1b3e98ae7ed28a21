/* Checks whether a replay's job table and rules fit its counters. A wrong time zone or node name
 * would otherwise just leave all I/O unattributed, so this names the likely cause. */
#ifndef IOP_RUNTIME_REPLAY_INPUT_CHECK_H
#define IOP_RUNTIME_REPLAY_INPUT_CHECK_H

#include "runtime/base/map.h"
#include "runtime/input/job_table.h"
#include "runtime/plugin/contract.h"
#include "runtime/replay/counter_drops.h"

/* Samples whose job ids have one fault in common. */
struct iop_unmatched_ids {
    uint64_t count;
    char example[IOP_JOB_ID_LIMIT + 1];
};

/* What the counters of a replay cover. Starts out zeroed. */
struct iop_extent {
    iop_time first, last;
    uint64_t readings, samples, gauges, overlong;
    uint64_t client_samples;           /* without a job id, so that they go by node and time */
    uint64_t known_ids, misplaced_ids; /* samples of jobs in the table, and outside their times */
    uint64_t with_ids, early_ids; /* the latter are the misplaced ones before their job's start */
    struct iop_counter_drops drops;
    struct iop_unmatched_ids formless,
        unlisted;      /* fit no template; name a job that the table lacks */
    iop_time last_end; /* of the samples that were read as such, which go by their beginnings */
    bool has_job_ids;
    bool goes_on; /* from a replay whose table did fit, so these hours may simply have no job */
    IOP_VECTOR(const struct iop_name *) nodes, filesystems; /* by their ids, with gaps */
};

static inline bool iop_extent_has(const struct iop_extent *extent, const struct iop_name *node) {
    return node->id < extent->nodes.count && extent->nodes.item[node->id];
}

/* Leaves it zeroed. */
void iop_extent_free(struct iop_extent *extent);

/* When each id of a table ran. It is filled when a sample first needs it. Starts out zeroed. */
struct iop_job_spans {
    IOP_VECTOR(struct iop_job_span *) all;
    struct iop_map by_id;
};

/* Counts a sample that carries a job id. */
void iop_input_count_job_id(struct iop_job_table *table, struct iop_job_spans *spans,
                            const char *templates, const struct iop_sample *sample,
                            struct iop_extent *extent);

void iop_job_spans_free(struct iop_job_spans *spans);

/* Says which ids found no job. A sound archive can have some, so that is no failure. */
void iop_input_log_unmatched_ids(const struct iop_job_table *table, const struct iop_extent *extent,
                                 const char *templates);

/* Fails, with the likely cause, if the table does not fit the counters. */
int iop_input_check_jobs(struct iop_job_table *table, const struct iop_extent *extent,
                         const char *templates, struct iop_error *err);

/* Fails for what a table that fits, or the lack of one, leaves to be desired. */
int iop_input_check_attribution(const struct iop_job_table *table, const struct iop_extent *extent,
                                struct iop_error *err);

/* Fails if a rule has a section for a file system that the input lacks, and none for one that it
 * has, so that the name may be mistyped. */
int iop_input_check_rules(const struct iop_config *config, const struct iop_extent *extent,
                          struct iop_error *err);

/* The scheduler may call a node n1 where its counters say n1.example.org, or the other way round.
 * If only one node can be meant, the job table takes the counters' name. The counters keep theirs,
 * so a node's name in the results does not depend on which jobs a table happens to have.
 * Returns whether it changed the table, which a second call does not. */
bool iop_match_short_names(struct iop_job_table *table, const struct iop_extent *extent,
                           struct iop_names *names);

#endif
