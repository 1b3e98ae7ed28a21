/* Without Kafka, these queues stand in for the results topic. Each sink has one, from which a
 * sink runner feeds it, so that a sink that waits holds up neither the readings nor the other
 * sinks. What a queue holds goes into the checkpoint, and a bookmark on disk says how far its
 * sink has come, so that results that are computed again after a kill are not given twice. */
#ifndef IOP_RUNTIME_LOCAL_SINK_QUEUES_H
#define IOP_RUNTIME_LOCAL_SINK_QUEUES_H

#include "runtime/consume/result_topic.h"
#include "runtime/host/sink_instance.h"

struct iop_sink_queues;

/* The sink instances are open. */
struct iop_sink_queues *iop_sink_queues_create(struct iop_sink_instances *instances,
                                               const char *folder);
void iop_sink_queues_destroy(struct iop_sink_queues *queues);

/* Before the start, sets *offset to the highest that any sink has had results of, or 0. `log` names
 * the input in which the offsets count. */
int iop_sink_queues_reached(struct iop_sink_queues *queues, const char *log, int64_t *offset,
                            struct iop_error *err);

/* Before the start, drops all that they hold. */
void iop_sink_queues_clear(struct iop_sink_queues *queues);

/* `log` must last until the stop. */
void iop_sink_queues_start(struct iop_sink_queues *queues, const char *log);

/* Waits for the sinks. Fails if one did not take all. */
int iop_sink_queues_stop(struct iop_sink_queues *queues, struct iop_error *err);

void iop_sink_queues_add(struct iop_sink_queues *queues, struct iop_ordinal ordinal,
                         const struct iop_record *record);

/* Lets the sinks have what was added. */
void iop_sink_queues_offer(struct iop_sink_queues *queues);

bool iop_sink_queues_have_room(struct iop_sink_queues *queues);

/* Loads only before the start. */
void iop_sink_queues_persist(struct iop_sink_queues *queues, struct iop_state *state);

#endif
