/* All that the rules keep of one file system: their settings there, its open episodes, and for
 * each side the samples that wait, the baselines and what each job has been doing. It is saved in
 * checkpoints, so that a restart fires no alert twice. */
#ifndef IOP_PROCESSORS_DETECT_FS_STATE_H
#define IOP_PROCESSORS_DETECT_FS_STATE_H

#include "processors/detect/baseline.h"
#include "processors/detect/job_activity.h"
#include "processors/detect/load_sources.h"
#include "processors/detect/rules.h"
#include "processors/detect/run_flags.h"
#include "runtime/alerts/episodes.h"
#include "runtime/plugin/contract.h"
#include "runtime/plugin/fs_side.h"
#include "runtime/trends/forecast.h"

/* When each node or target of a side was heard, so that silence is not taken for
 * calm. */

struct iop_heard_span {
    iop_time first, until;
    iop_time gap_from, gap_to; /* the last span between those without a rate */
    bool is_metadata_target;
};

/* Starts out zeroed. */
struct iop_presence {
    IOP_VECTOR(struct iop_heard_span) places;
    struct iop_name_index name_index;
};

/* Returns the number of the sample's place. Nobody will ask about a time before `clock`. */
uint32_t iop_presence_note(struct iop_presence *presence, const struct iop_attribution *attribution,
                           iop_time clock);

static inline bool iop_heard_span_covers(const struct iop_heard_span *place, iop_time time) {
    return place->first <= time && time < place->until &&
           (time >= place->gap_to || time < place->gap_from);
}

/* NULL if it has never been heard. */
const struct iop_heard_span *iop_presence_find(const struct iop_presence *presence,
                                               const struct iop_name *name);

/* Of the places that were heard in the day before; 0 if there are none. */
double iop_presence_share(const struct iop_presence *presence, iop_time time);

/* Of the whole side, or of one target. */
struct iop_baselines {
    struct iop_baseline load[IOP_LOADS], latency[IOP_TIMED_MEASURES];
};

/* One side. */
struct iop_side_state {
    enum iop_side side;
    iop_time clock;  /* all steps before it have been judged; 0 before the first */
    iop_time latest; /* the end of the latest sample */
    struct iop_load_sources sources;
    struct iop_presence presence;
    IOP_VECTOR(struct iop_job_activity *) activities;
    struct iop_sparse activity_by_slot;
    struct iop_baselines baselines;
    IOP_VECTOR(struct iop_baselines) target_baselines;
};

struct iop_target_space {
    iop_time time;
    bool is_metadata_target;
    struct iop_counters levels;
};

/* The latest gauge of each target, and the history of their sums. */
struct iop_space {
    IOP_VECTOR(struct iop_target_space) targets;
    struct iop_name_index name_index;
    iop_time due; /* the time of gauges that have not been judged, or 0 */
    struct iop_usage_history history;
};

struct iop_fs_state {
    struct iop_fs_side key; /* its side is not used */
    struct iop_side_state side_state[2];
    struct iop_space space;
    struct iop_episodes episodes; /* marked by their rule's number, and owned by 1 + a slot */
    struct iop_buffer episode_key;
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
    return iop_sparse_get(&side_state->activity_by_slot, slot);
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
