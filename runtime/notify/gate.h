/* A gate applies the silences to one sink that tells people of alerts. It holds back a firing that
 * a silence matches, and with it its resolution. If the silence ends first, the firing goes on to
 * the sink then. A firing that has passed is never held afterwards, so it is always resolved.
 *
 * What is held is noted in the store, to tell it from what was sent after a restart. If the store
 * fails, the gate says so and goes by what it last knew, since alerts must get through. */
#ifndef IOP_RUNTIME_NOTIFY_GATE_H
#define IOP_RUNTIME_NOTIFY_GATE_H

#include "runtime/notify/store.h"
#include "schemas/records/record.h"

struct iop_gate;

/* `sink` is the sink's identity. `since` is when this instance of it was opened. */
struct iop_gate *iop_gate_create(struct iop_notify_store *store, const char *sink, iop_time since);
void iop_gate_destroy(struct iop_gate *gate); /* accepts NULL */

/* Whether the sink gets a new change of an alert. `arrival` is when it first reached the feed. */
bool iop_gate_admits(struct iop_gate *gate, const struct iop_alert *alert, iop_time arrival);

/* The same for one that was dealt with before a restart. */
bool iop_gate_admitted(struct iop_gate *gate, const struct iop_alert *alert);

/* Gives the firings whose silence has ended. Call it before each commit. */
void iop_gate_release(struct iop_gate *gate, const struct iop_output *out);

/* The sink has delivered all that it was given. */
void iop_gate_settle(struct iop_gate *gate);

#endif
