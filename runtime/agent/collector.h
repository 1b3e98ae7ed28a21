/* The collector is the agent's event loop. It reads every source at each tick, and once more
 * when a scheduler's hook tells of a job's start or end.
 *
 * A sample's way from /proc to Kafka begins here. At a tick, the source's poller (poller.h)
 * starts a read job (read_job.h), whose thread reads the files. The source (source.h) has its
 * producer parse the text, and subtracts the last reading to get a sample. The tick packer
 * (tick_packer.h) packs the samples into messages. The publisher's thread
 * (runtime/publish/publisher_thread.h) appends those to the spool on disk
 * (runtime/spool/spool.h), and the spool sender (runtime/publish/spool_sender.h) takes them from
 * there to the input topic. */
#ifndef IOP_RUNTIME_AGENT_COLLECTOR_H
#define IOP_RUNTIME_AGENT_COLLECTOR_H

#include "runtime/agent/settings.h"
#include "runtime/agent/sources.h"

struct iop_collector;

/* Chooses the sources, and touches nothing else yet. */
struct iop_collector *iop_collector_create(const struct iop_config *config,
                                           const struct iop_producer *const *producers,
                                           struct iop_names *names,
                                           struct iop_collector_output output,
                                           struct iop_error *err);
void iop_collector_destroy(struct iop_collector *collector);

/* Makes it take the hooks' events, by the socket and the hook backlog in this folder, which must
 * outlast it. One that runs beside the node's agent does not call this, and so leaves them
 * alone. */
void iop_collector_use_folder(struct iop_collector *collector, const char *folder);

/* Runs until a signal asks for something. For a stop it takes a last reading, says that it is
 * leaving, and returns false. For a reload it returns true, and may be run again. */
bool iop_collector_run(struct iop_collector *collector);

/* For saving and loading their baselines. */
struct iop_sources *iop_collector_sources(struct iop_collector *collector);

#endif
