/* The agent's loop: reads every source at each tick and at each job's start and end. */
#ifndef IOP_RUNTIME_LIVE_COLLECTOR_H
#define IOP_RUNTIME_LIVE_COLLECTOR_H

#include "runtime/live/settings.h"
#include "runtime/live/sources.h"

struct iop_collector;

/* Chooses the sources, and touches nothing else yet. */
struct iop_collector *iop_collector_create(const struct iop_config *config,
                                           const struct iop_producer *const *producers,
                                           struct iop_names *names, struct iop_audience audience,
                                           struct iop_error *err);
void iop_collector_destroy(struct iop_collector *collector);

/* For one that runs beside the node's agent: it leaves the hooks' socket and mail alone. */
void iop_collector_stand_aside(struct iop_collector *collector);

/* Runs until a signal asks for something. For a stop it takes a last reading, says that it is
 * leaving, and returns false. For a reload it returns true, and may be run again. */
bool iop_collector_run(struct iop_collector *collector);

/* For saving and loading their baselines. */
struct iop_sources *iop_collector_sources(struct iop_collector *collector);

#endif
