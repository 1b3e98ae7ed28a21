/* Makes archived files into the records that live agents and a job feed would have sent. So the
 * same processors give the same results from an archive as they would have given live. */
#ifndef IOP_RUNTIME_REPLAY_REPLAY_H
#define IOP_RUNTIME_REPLAY_REPLAY_H

#include "runtime/hpc/node_names.h"
#include "runtime/input/job_table.h"
#include "runtime/input/merge.h"
#include "runtime/replay/coverage.h"

struct iop_replay_settings {
    iop_time max_gap;
    struct iop_node_names *nodes;
    enum iop_layer layer;           /* of traces */
    struct iop_output accesses;     /* gets each traced operation as it is read; may be zero */
    struct iop_output darshan_logs; /* the same for these, which go through no pass */
};

/* The moment, a little before the end of a pass, that the next replay can go on from. */
struct iop_pass_checkpoint {
    struct iop_buffer handover; /* for iop_replay_take_over */
    iop_time cut;               /* no reading or sample that was given lies after this */
    iop_time complete;          /* the progress that was told last */
};

/* Where one pass over the files goes. */
struct iop_replay_target {
    struct iop_output out;
    const struct iop_error *failure; /* the pass stops once this has a text; may be NULL */
    double speed;                    /* a multiple of real time, or 0 for as fast as it can */
    /* Of a replay that records its coverage. It may change `out` and `failure`, and be NULL. */
    void (*checkpoint)(void *context, const struct iop_pass_checkpoint *checkpoint);
    void *context;
};

struct iop_replay;

struct iop_replay *iop_replay_create(struct iop_input_context *input_context,
                                     struct iop_replay_settings settings, struct iop_meter meter);
void iop_replay_destroy(struct iop_replay *replay);

/* Files or folders. With `jobs_only`, the one path must hold a job table and nothing else. */
int iop_replay_add(struct iop_replay *replay, const char *const *paths, size_t count,
                   bool jobs_only, struct iop_error *err);

/* Whether it has no counters, probes or traces. */
bool iop_replay_is_empty(const struct iop_replay *replay);

/* For a replay into a database, after all files have been added. From now on a pass records what
 * it covers, and has a checkpoint unless it has only traces. */
int iop_replay_record_coverage(struct iop_replay *replay, struct iop_error *err);

/* Reads the input, to know its coverage before any pass. */
int iop_replay_survey(struct iop_replay *replay, struct iop_error *err);

const struct iop_replay_coverage *iop_replay_coverage(const struct iop_replay *replay);
struct iop_job_table *iop_replay_jobs(struct iop_replay *replay);
struct iop_names *iop_replay_names(const struct iop_replay *replay);

/* After the survey: makes each pass go on from the checkpoint of a replay that ended at `last`.
 * Fails if the job tables contradict each other. Saved state that is damaged shows in `state`. */
int iop_replay_take_over(struct iop_replay *replay, iop_time last, struct iop_state *state,
                         struct iop_error *err);

/* Gives jobs, probes, samples and progress, and then an end. After IOP_DISORDER, throw away all
 * that it gave and call again. A pass after one that succeeded never finds disorder. */
int iop_replay_pass(struct iop_replay *replay, const struct iop_replay_target *target,
                    struct iop_error *err);

/* After a pass: how many it gave. */
size_t iop_replay_probes(const struct iop_replay *replay);

/* After a pass: the samples with I/O that no job could get, because they were too long. */
uint64_t iop_replay_overlong(const struct iop_replay *replay);

/* After a pass: fails, with the likely cause, if its results are wrong because the jobs, the
 * counters and the settings of rules do not fit together. */
int iop_replay_check_fit(struct iop_replay *replay, bool applies_rules, struct iop_error *err);

/* After a pass: fails if its results are right, but hardly what was wanted, such as all I/O being
 * unattributed for lack of a job table. Lesser doubts are only said. */
int iop_replay_check(struct iop_replay *replay, struct iop_error *err);

#endif
