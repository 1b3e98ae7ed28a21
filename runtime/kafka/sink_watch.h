/* Watches the sinks of `iopulse run` from a thread of its own, since a sink in trouble may hang.
 * Its alerts go to the topics like the processors', and it reads there which of them still fire. */
#ifndef IOP_RUNTIME_KAFKA_SINK_WATCH_H
#define IOP_RUNTIME_KAFKA_SINK_WATCH_H

#include "runtime/plugin/outlet.h"

struct iop_sink_watch;

/* The first check comes after one interval. */
struct iop_sink_watch *iop_sink_watch_start(const struct iop_outlets *outlets,
                                            const struct iop_config *config, iop_time interval);

/* Takes NULL too. */
void iop_sink_watch_stop(struct iop_sink_watch *watch);

/* Raises `messages_lost`, which any watch resolves later. One `subject` and `since` make one alert,
 * however often it is raised. */
int iop_report_lost_messages(const struct iop_config *config, const char *subject, iop_time since,
                             const char *summary, struct iop_error *err);

#endif
