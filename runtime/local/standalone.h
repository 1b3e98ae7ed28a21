/* This is `iopulse run` without brokers: an agent whose spool is read by the processors in the
 * same process. The spool stands in for the input topic, and is processed by the same code as a
 * partition of it. A record leaves the spool once a checkpoint includes it, so a start after a
 * kill computes the same results again and goes on. */
#ifndef IOP_RUNTIME_LOCAL_STANDALONE_H
#define IOP_RUNTIME_LOCAL_STANDALONE_H

#include "runtime/host/sink_instance.h"

/* Returned in place of -1 if the settings give it no source to read. */
enum { IOP_NO_SOURCES = -2 };

/* Opens the sinks, and runs until a stop is requested. */
int iop_standalone_run(const struct iop_plugins *plugins, const struct iop_config *config,
                       struct iop_sink_instances *instances, struct iop_error *err);

#endif
