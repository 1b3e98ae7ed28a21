/* A source is one producer as the agent runs it on this node. It has the producer parse the text
 * of each read, and keeps the last value of each counter, which is called its baseline. The
 * increase since then is a sample, which it gives to the collector's output. After each read it
 * reports its progress, or that it is down and why. */
#ifndef IOP_RUNTIME_AGENT_SOURCE_H
#define IOP_RUNTIME_AGENT_SOURCE_H

#include "runtime/agent/job_feed.h"
#include "runtime/agent/read_job.h"
#include "runtime/series/series.h"

/* The read under way. */
struct iop_source_read {
    void *parser;
    iop_time time;
    const char *path;
    uint64_t inode, line, records;
    bool is_cut;
    bool is_superseded; /* another source has counted the same I/O, and for each job */
    struct iop_error first_problem;
};

struct iop_source {
    const struct iop_agent_context *agent;
    const struct iop_producer *producer;
    const struct iop_name *reporter;
    void *planner; /* the instance that locates and plans */
    bool is_found;
    const struct iop_source *superseder; /* or NULL */
    iop_time first_read;                 /* since it was started, whether good or not; or 0 */
    bool has_read;                       /* well, since it was started */
    struct iop_series_set *series;
    struct iop_fs_sides fs_sides;
    struct iop_feed feed;
    iop_time last_read;      /* the time of the baselines, or 0 */
    iop_time rebooted_after; /* if they are of another boot: just after that time */
    iop_time interval;       /* until the next read */
    struct iop_source_read read;
    struct iop_repeated_error trouble;
};

void iop_source_init(struct iop_source *source, const struct iop_agent_context *agent,
                     const struct iop_producer *producer);
void iop_source_release(struct iop_source *source);

/* Fails if it is not on this node, or not yet. */
int iop_source_locate(struct iop_source *source, struct iop_error *err);

/* Begins a read whose samples end at `time`. */
void iop_source_plan(struct iop_source *source, iop_time time, struct iop_plan *plan);

/* Reports the chunk's samples; after the last one, also progress or that it is down. */
void iop_source_take(struct iop_source *source, struct iop_chunk *chunk);

/* Reports that it is down, and why. Baselines that were not reached stay where they are. */
void iop_source_fail(struct iop_source *source, const char *reason);

void iop_source_leave(struct iop_source *source);

/* The wall clock has jumped by so much. */
void iop_source_shift(struct iop_source *source, iop_time jump);

void iop_source_persist(struct iop_source *source, struct iop_state *state);

#endif
