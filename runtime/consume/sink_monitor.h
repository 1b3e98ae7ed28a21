/* The sink monitor raises alerts when a sink of `iopulse run` falls behind or its disk fills. It
 * has a thread of its own, since a sink in trouble may hang. Its alerts go to the topics like
 * those of the processors, and it reads there which of them still fire. */
#ifndef IOP_RUNTIME_CONSUME_SINK_MONITOR_H
#define IOP_RUNTIME_CONSUME_SINK_MONITOR_H

#include "runtime/host/sink_instance.h"

struct iop_sink_monitor;

/* The first check comes after one interval. */
struct iop_sink_monitor *iop_sink_monitor_start(const struct iop_sink_instances *instances,
                                                const struct iop_config *config, iop_time interval);

/* Takes NULL too. */
void iop_sink_monitor_stop(struct iop_sink_monitor *monitor);

/* Raises `messages_lost`, which any monitor resolves later. One `subject` and `since` make one
 * alert, however often it is raised. */
int iop_report_lost_messages(const struct iop_config *config, const char *subject, iop_time since,
                             const char *summary, struct iop_error *err);

#endif
