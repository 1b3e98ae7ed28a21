/* Turns the readings of each series into samples: the one place that knows about baselines, wraps
 * and restarts, for the agent and for replay alike. */
#ifndef IOP_RUNTIME_SERIES_SERIES_H
#define IOP_RUNTIME_SERIES_SERIES_H

#include "runtime/plugin/state.h"
#include "runtime/series/baseline_table.h"

struct iop_series_set;

enum iop_step {
    IOP_STEP_SAMPLE,
    IOP_STEP_NOTHING,  /* a baseline, a reset, or the same reading again */
    IOP_STEP_CONFLICT, /* the same time as the last reading, with lower values: dropped */
    IOP_STEP_CUT,      /* a counter fell, and a text that was cut short explains it: dropped */
    IOP_STEP_COVERED,  /* a total whose entries were read at other times: dropped */
    IOP_STEP_DISORDER, /* it should have come earlier: nothing was changed */
};

struct iop_series_set *iop_series_create(void);
void iop_series_destroy(struct iop_series_set *set);

/* A sample's `job` lies in the reading. */
enum iop_step iop_series_step(struct iop_series_set *set, const struct iop_reading *reading,
                              struct iop_sample *sample);

/* A short cut for the usual reading: one of a known series, whose counters have risen a little or
 * not at all, without a job, a restart or samples that become due. For any other it returns false,
 * and changes nothing. Else it has done what iop_series_step does, and the sample is plausible. */
bool iop_series_step_steady(struct iop_series_set *set, const struct iop_reading *reading,
                            struct iop_sample *sample, bool *has_risen);

/* A step can also give samples that had to wait for it. Call this after each, until it returns
 * false. The sample's `job` lasts until the next call. */
bool iop_series_next(struct iop_series_set *set, struct iop_sample *sample);

/* No reading follows, so the samples that wait for one become due. */
void iop_series_conclude(struct iop_series_set *set);

/* The node has been read, even if that gave no reading. */
void iop_series_note_read(struct iop_series_set *set, const struct iop_name *node, iop_time time);

void iop_series_begin_read(struct iop_series_set *set);

/* The live read that began last was faultless. So a target that it lacked is not mounted on this
 * server, and counts from zero when it comes. */
void iop_series_note_targets(struct iop_series_set *set, iop_time time);

/* The sum of the values, which tells the later of two readings of one time. Below 2^61. */
uint64_t iop_counters_weight(const struct iop_counters *counters);

/* The order that iop_series_step needs among readings of one time: the lower rank comes first. */
uint64_t iop_reading_rank(const struct iop_reading *reading);

/* The earliest time in [from, to] at which a later sample could begin, or `to`. */
iop_time iop_series_earliest(const struct iop_series_set *set, iop_time from, iop_time to);

/* The clock was set: moves all baselines by as much. */
void iop_series_shift(struct iop_series_set *set, iop_time jump);

/* The machine has restarted, at `time`: the next reading of each series counts from zero. */
void iop_series_restart(struct iop_series_set *set, iop_time time);

/* Drops the plain series that were last read before `time`. */
void iop_series_forget(struct iop_series_set *set, iop_time time);

/* All but the baselines of entries, which are too many to save at every step. */
void iop_series_persist(struct iop_series_set *set, struct iop_state *state);

/* All that later samples depend on, for a replay that another goes on from. */
void iop_series_persist_whole(struct iop_series_set *set, struct iop_state *state);

/* Moves the changes to those baselines to `journal`, or with `slice` all that are in it. Changes
 * are noted from the first call on. */
void iop_series_drain(struct iop_series_set *set, const struct iop_slice *slice,
                      struct iop_buffer *journal);

/* To a set that was loaded from what `from` saved. */
void iop_series_move_entries(struct iop_series_set *to, struct iop_series_set *from);

/* About the size of the whole. */
size_t iop_series_journal_size(const struct iop_series_set *set);

/* After iop_series_persist has loaded the rest. Returns false if the journal makes no sense. */
bool iop_series_redo(struct iop_series_set *set, const char *journal, size_t size);

/* The journal is lost, so the next listings are baselines only. */
void iop_series_drop_entries(struct iop_series_set *set);

#endif
