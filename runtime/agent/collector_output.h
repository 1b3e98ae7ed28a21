/* The sources give their records to a collector output. In an agent, that is the tick packer.
 * In `top`, `verify` and `doctor` it is the command itself, which stores nothing. */
#ifndef IOP_RUNTIME_AGENT_COLLECTOR_OUTPUT_H
#define IOP_RUNTIME_AGENT_COLLECTOR_OUTPUT_H

#include "runtime/plugin/fs_side.h"
#include "schemas/records/record.h"

/* How many commits were made, and how many of them would survive a kill. */
struct iop_commits {
    uint64_t made, stored;
};

struct iop_collector_output {
    struct iop_output out; /* its context is that of the callbacks too */
    /* Whether a reading may be taken now. NULL means always. */
    bool (*has_room)(void *context);
    /* The records that follow are this reporter's on this file system side, whose `fs` is NULL for
     * jobs. May be NULL. */
    void (*begin)(void *context, const struct iop_name *reporter,
                  const struct iop_fs_side *fs_side);
    /* The records so far and the present baselines belong together. */
    void (*commit)(void *context);
    /* In a long read, when a commit would be right: makes one if much has piled up. Returns false
     * while that is still in memory, and the read should pause. May be NULL. */
    bool (*keep_up)(void *context);
    /* NULL if nothing is stored. */
    struct iop_commits (*count_commits)(void *context);
};

static inline void iop_commit_nothing(void *context) {
    (void)context;
}

/* For a reader that keeps no baselines. */
static inline struct iop_collector_output iop_unstored_output(struct iop_output out) {
    return (struct iop_collector_output){ out, .commit = iop_commit_nothing };
}

static inline void iop_collector_output_tell(const struct iop_collector_output *output,
                                             const struct iop_name *reporter,
                                             const struct iop_fs_side *fs_side,
                                             enum iop_record_type type, const void *body) {
    if (output->begin)
        output->begin(output->out.context, reporter, fs_side);
    iop_emit(&output->out, type, body);
}

static inline bool iop_collector_output_has_room(const struct iop_collector_output *output) {
    return !output->has_room || output->has_room(output->out.context);
}

#endif
