/* All that is kept of one file system. */
#ifndef IOP_PROCESSORS_DETECT_FS_STATE_H
#define IOP_PROCESSORS_DETECT_FS_STATE_H

#include "processors/detect/baseline.h"
#include "processors/detect/job_activity.h"
#include "processors/detect/last_heard.h"
#include "processors/detect/load_sources.h"
#include "processors/detect/runs.h"
#include "runtime/alerts/incidents.h"
#include "runtime/plugin/fs_side.h"

/* In the order of iop_detect_rules. */
enum iop_rule_number {
    IOP_METADATA_STORM,
    IOP_SMALL_IO,
    IOP_HEAVY_IO,
    IOP_LOAD_SPIKE,
    IOP_SLOW_SERVER,
    IOP_HOT_TARGET,
    IOP_RATE_RULES, /* those above are calm in every step in which they are not told otherwise */
    IOP_SERIAL_IO = IOP_RATE_RULES,
    IOP_STALLED,
    IOP_IO_BOUND,
    IOP_BURSTY,
    IOP_UNUSUAL_RUN,
    IOP_NEARLY_FULL,
    IOP_RULES,
    IOP_OWN_RULE = IOP_RULES, /* any of the site's */
};

extern const struct iop_rule_kind iop_detect_rules[];

/* Of the whole file system side, or of one target. */
struct iop_baselines {
    struct iop_baseline load[IOP_LOADS], latency[3];
};

/* One side. */
struct iop_side_state {
    enum iop_side side;
    iop_time clock;           /* all steps before it have been judged; 0 before the first */
    iop_time latest;          /* the end of the latest sample */
    struct iop_queue waiting; /* sample rates, by their beginnings */
    struct iop_load_sources load_sources;
    struct iop_spare_rate_list spare;
    struct iop_presence presence;
    IOP_VECTOR(struct iop_job_activity *) job_activities;
    struct iop_sparse job_activity_by_slot;
    struct iop_baselines baselines;
    IOP_VECTOR(struct iop_baselines) target_baselines;
};

struct iop_target_space {
    iop_time time;
    bool is_metadata_target;
    struct iop_counters levels;
};

/* The latest gauge of each target. */
struct iop_space {
    IOP_VECTOR(struct iop_target_space) target_spaces;
    struct iop_name_index name_index;
    iop_time due; /* the time of gauges that have not been judged, or 0 */
};

struct iop_fs_state {
    struct iop_fs_side key; /* its side is not used */
    struct iop_side_state side_state[2];
    struct iop_space space;
    struct iop_incidents incidents; /* marked by their rule's number, and owned by 1 + a slot */
    struct iop_buffer incident_key;
    bool has_rules;
    struct iop_rule rule[IOP_RULES];
    IOP_VECTOR(struct iop_rule) own_rules;
};

/* Reads the rules as they are for this file system, and resolves the alerts of those that are gone.
 */
void iop_fs_state_prepare(struct iop_fs_state *fs_state, const struct iop_processor_host *host);

/* Adds it if it is not there. */
struct iop_job_activity *iop_job_activity_of(struct iop_side_state *side_state, uint32_t slot);

/* NULL if there is none. */
static inline struct iop_job_activity *iop_job_activity_at(const struct iop_side_state *side_state,
                                                           uint32_t slot) {
    return iop_sparse_get(&side_state->job_activity_by_slot, slot);
}

/* The run has changed, so the next step must look at it anew. */
void iop_side_state_review(struct iop_side_state *side_state, uint32_t slot);

/* The run has ended for this side. */
void iop_fs_state_end_run(struct iop_fs_state *fs_state, const struct iop_processor_host *host,
                          enum iop_side side, uint32_t slot, iop_time time);

/* Nothing would ever resolve what still fires. */
void iop_fs_state_end_archive(struct iop_fs_state *fs_state, const struct iop_processor_host *host);

void iop_fs_state_persist(void *item, struct iop_state *state);
void iop_fs_state_free(void *item);

#endif
