/* The tick packer takes the samples of the agent's sources, and packs them into input messages.
 * At each commit it makes one spool record of those messages and the baselines that follow them,
 * and hands it to the publisher's thread (runtime/publish/publisher_thread.h). Since both are
 * stored in one step, a kill never counts a sample twice or loses one. At the start, it gives
 * the sources the baselines of the newest record. */
#ifndef IOP_RUNTIME_AGENT_TICK_PACKER_H
#define IOP_RUNTIME_AGENT_TICK_PACKER_H

#include "runtime/agent/collector.h"
#include "runtime/agent/state_folder.h"
#include "runtime/publish/input_batcher.h"
#include "runtime/publish/publisher_thread.h"

struct iop_tick_packer {
    struct iop_names *names;
    struct iop_sources *sources;
    struct iop_publisher *publisher; /* NULL until it is opened */
    struct iop_batcher batcher;
    uint64_t sequence;
    struct iop_spool_entry next;
    struct iop_buffer snapshot;
    struct iop_journal_place journal_end;
    struct iop_state_folders folders;
    iop_time boot_moment;  /* the wall clock less the steady one, at the last message */
    bool is_old_copy;      /* the folder lacks records that were stored in it since the boot */
    bool is_journal_stale; /* it may tell of other sources, so a new generation is due */
};

void iop_tick_packer_init(struct iop_tick_packer *packer, struct iop_names *names);
void iop_tick_packer_release(struct iop_tick_packer *packer);

struct iop_collector_output iop_tick_packer_input(struct iop_tick_packer *packer);

/* Opens the spool, and gives the collector its folder and the baselines in it. The caller then
 * starts the publisher. */
int iop_tick_packer_open(struct iop_tick_packer *packer, struct iop_collector *collector,
                         const struct iop_config *config, enum iop_destination destination,
                         struct iop_error *err);

/* Moves the baselines to another collector, which it serves from then on. */
void iop_tick_packer_hand_over(struct iop_tick_packer *packer, struct iop_collector *collector);

/* When a record of the spool was made, or 0 if it does not say. */
iop_time iop_spool_record_time(const struct iop_buffer *record);

/* Waits a little for deliveries. Returns the number of records left in the spool. */
size_t iop_tick_packer_stop(struct iop_tick_packer *packer);

#endif
