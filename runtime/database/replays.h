/* The table `replays`: what each replay covered and the state in which it ended, and the removal of
 * the rows that a new replay supersedes.
 *
 * A replay's rows have the stream "replay-ID". Those that it made after saving its state have
 * "replay-ID-end": they are provisional, and the replay that goes on from that state makes them
 * again or not. Rows to be superseded are first renamed to the new replay's "replay-ID-old". A new
 * row then overwrites its old one, which keeps a site's own columns, and the rest are deleted. */
#ifndef IOP_RUNTIME_DATABASE_REPLAYS_H
#define IOP_RUNTIME_DATABASE_REPLAYS_H

#include "runtime/database/connection.h"
#include "runtime/replay/supersede.h"

/* Whether there are any whose results a new one could meet. */
int iop_replays_exist(const struct iop_database *db, bool *exist, struct iop_error *err);

/* Those that can matter to a replay of this coverage. */
int iop_replays_read(const struct iop_database *db, const struct iop_replay_coverage *coverage,
                     struct iop_stored_replays *stored, struct iop_error *err);

/* Leaves `state` empty if it is gone or damaged. */
int iop_replays_read_state(const struct iop_database *db, const char *stream,
                           struct iop_buffer *state, struct iop_error *err);

/* Sets the end of a running job if the job table of a superseded replay had it, and its state to a
 * text in `state`. */
int iop_replays_find_end(const struct iop_database *db, const struct iop_stored_replays *stored,
                         struct iop_job *job, struct iop_buffer *state, struct iop_error *err);

/* Fails if live totals cover some of the same hours, since only one of the two would count. With
 * `replace`, it deletes those that lie wholly within the replay's hours instead. */
int iop_replays_meet_live(const struct iop_database *db, const struct iop_replay_coverage *coverage,
                          bool replace, struct iop_error *err);

/* Before the new rows: renames those of the superseded replays, and the provisional ones of `base`,
 * which may be NULL. Sets *earliest to a time that none of them is before, or IOP_NO_TIME. */
int iop_replays_supersede(const struct iop_database *db, const struct iop_stored_replays *stored,
                          const struct iop_stored_replay *base, const char *stream,
                          iop_time *earliest, struct iop_error *err);

/* After the new rows: deletes those of the renamed ones that were not overwritten. */
int iop_replays_delete_superseded(const struct iop_database *db, const char *stream,
                                  iop_time earliest, struct iop_error *err);

/* Deletes the runs and profiles that Darshan's logs gave for this run's id, user and time. The user
 * may also have been stored as `uid`. */
int iop_replays_delete_darshan_run(const struct iop_database *db, const struct iop_run_facts *run,
                                   const char *uid, struct iop_error *err);

/* `state` may be NULL. Of the replays that this one goes on from, only the latest keep theirs,
 * and those after which more than `max_gap` is missing. */
int iop_replays_write(const struct iop_database *db, const struct iop_stored_replays *stored,
                      struct iop_stored_replay *replay, const char *state, iop_time max_gap,
                      struct iop_error *err);

/* A state as iop_replays_write takes it. The caller frees it. Any thread may call this. */
char *iop_replays_state_text(const struct iop_buffer *state);

#endif
