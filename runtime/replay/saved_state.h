/* Saves and loads what the reading side of a replay hands over to the replay of the following
 * hours: baselines, the readings that were held back, and the jobs and probes that are not over.
 * With the processors' state of the same moment, it lets two replays give what one of all their
 * files would give. */
#ifndef IOP_RUNTIME_REPLAY_SAVED_STATE_H
#define IOP_RUNTIME_REPLAY_SAVED_STATE_H

#include "runtime/input/merge.h"
#include "runtime/plugin/fs_side.h"
#include "runtime/replay/holdback.h"
#include "runtime/replay/known_jobs.h"
#include "runtime/replay/probe_list.h"
#include "runtime/series/series.h"

/* Replays that lie further apart are of separate archives. */
#define IOP_SAME_ARCHIVE_WITHIN (30 * IOP_DAY)

/* How far a pass has come. Each time is IOP_NO_TIME before it has begun. */
struct iop_pass_times {
    iop_time first;     /* of the first reading, in this replay or one that it follows */
    iop_time jobs_told; /* all that start by then */
    iop_time complete;  /* the progress that was told last */
    iop_time step_end;  /* after which it is told again */
};

/* What has been taken over. Starts out zeroed. */
struct iop_saved_state {
    bool is_loaded;
    struct iop_pass_times times;
    iop_time cut, horizon; /* as in the holdback */
    struct iop_known_jobs known;
    struct iop_buffer baselines;
};

/* The parts of a replay that saved state is made from, and is loaded into. */
struct iop_replay_parts {
    struct iop_job_table *jobs;
    struct iop_probe_list *probes;
    struct iop_holdback *held;
    struct iop_series_set *series;
    struct iop_fs_sides *fs_sides;
};

/* `earlier` is what this replay has itself taken over. */
void iop_saved_state_save(const struct iop_saved_state *earlier, struct iop_replay_parts parts,
                          struct iop_pass_times times, struct iop_state *state);

/* Adds to the jobs and probes of the new input, and fills `held`. Fails if the new jobs contradict
 * what has been computed, or lack one that was running. `follows_gap` says that hours are missing
 * between the two replays, and `last` is the end of the new one. A state that cannot be read shows
 * in `state`. */
int iop_saved_state_load(struct iop_saved_state *saved, struct iop_replay_parts parts,
                         bool follows_gap, iop_time last, struct iop_state *state,
                         struct iop_error *err);

/* Before each pass: fills its new series and file system sides. Returns whether they could be
 * read. */
bool iop_saved_state_restore(const struct iop_saved_state *saved, struct iop_replay_parts parts,
                             struct iop_names *names);

void iop_saved_state_free(struct iop_saved_state *saved);

#endif
