/* A replay's dealings with the database that it stores in: it finds the earlier replay to go on
 * from and takes over its state, supersedes those that it covers, and leaves its own state for the
 * next. All changes are in the transaction of the replay's rows. */
#ifndef IOP_TOOLS_REPLAY_STORE_H
#define IOP_TOOLS_REPLAY_STORE_H

#include "runtime/host/sink_instance.h"
#include "runtime/plugin/pipeline.h"
#include "runtime/replay/replay.h"
#include "runtime/replay/supersede.h"

struct iop_replay_store;

/* `instance` is the open database sink. Before any pass: fails if the replay is to be
 * refused. */
int iop_replay_store_open(struct iop_replay_store **opened, struct iop_sink_instance *instance,
                          struct iop_replay *replay, const struct iop_pipeline_plan *plan,
                          const char *stream, struct iop_supersede_choice choice,
                          struct iop_error *err);
void iop_replay_store_close(struct iop_replay_store *store);

/* Gives a new pipeline the state that was taken over, if there is one. */
int iop_replay_store_load(struct iop_replay_store *store, struct iop_pipeline *pipeline,
                          struct iop_error *err);

/* At a pass's checkpoint, while nothing else uses the pipeline. */
void iop_replay_store_save(struct iop_replay_store *store, struct iop_pipeline *pipeline,
                           const struct iop_pass_checkpoint *checkpoint);

/* After a pass, and before the first row. It can still refuse the replay. */
int iop_replay_store_begin(struct iop_replay_store *store, struct iop_error *err);

/* The same for one who commits only after iop_replay_store_end. That is faster. */
int iop_replay_store_begin_bulk(struct iop_replay_store *store, struct iop_error *err);

/* A provisional result is one that came after the checkpoint. */
void iop_replay_store_write(struct iop_replay_store *store, const struct iop_record *record,
                            bool is_provisional);

/* After the last row, and before the sink's commit. */
int iop_replay_store_end(struct iop_replay_store *store, struct iop_error *err);

/* After the commit. False if the rows went to a draft that could not get its name. Then reopen,
 * which gives an ordinary database, and begin again. */
bool iop_replay_store_publish(const struct iop_replay_store *store);
int iop_replay_store_reopen(struct iop_replay_store *store, struct iop_error *err);

#endif
