/* Makes archived files into the records that live agents and a job feed would have sent. */
#ifndef IOP_RUNTIME_REPLAY_REPLAY_H
#define IOP_RUNTIME_REPLAY_REPLAY_H

#include "runtime/files/collection.h"
#include "runtime/plugin/node_names.h"

struct iop_replay_settings {
    iop_time max_gap;
    struct iop_node_names *nodes;
    enum iop_layer layer;       /* of traces */
    struct iop_output accesses; /* gets each traced operation as it is read; may be zero */
};

/* Where one pass over the files goes. */
struct iop_replay_target {
    struct iop_output out;
    const struct iop_error *failure; /* the pass stops once this has a text; may be NULL */
    double speed;                    /* a multiple of real time, or 0 for as fast as it can */
};

struct iop_replay;

struct iop_replay *iop_replay_create(struct iop_reading_room *room,
                                     struct iop_replay_settings settings, struct iop_meter meter);
void iop_replay_destroy(struct iop_replay *replay);

/* A file or folder. With `jobs_only`, it must hold a job table and nothing else. */
int iop_replay_add(struct iop_replay *replay, const char *path, bool jobs_only,
                   struct iop_error *err);

bool iop_replay_is_empty(const struct iop_replay *replay);

/* Gives jobs, probes, samples and progress, and then an end. After IOP_DISORDER, throw away all
 * that it gave and call again. A pass after one that succeeded never finds disorder. */
int iop_replay_pass(struct iop_replay *replay, const struct iop_replay_target *target,
                    struct iop_error *err);

/* After a pass: how many it gave. */
size_t iop_replay_probes(const struct iop_replay *replay);

/* After a pass: the samples with I/O that no job could get, because they were too long. */
uint64_t iop_replay_overlong(const struct iop_replay *replay);

/* After a pass: fails, with the likely cause, if jobs and counters have nothing in common.
 * Lesser doubts are only said. */
int iop_replay_check(struct iop_replay *replay, struct iop_error *err);

#endif
