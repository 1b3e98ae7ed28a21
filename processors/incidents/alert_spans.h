/* The load and latency alerts of one file system, each as the span of its trouble and whom it
 * names. Those that overlap are one incident. They are grouped anew each time, because an alert
 * tells only when it resolves that its trouble has been over for some minutes. */
#ifndef IOP_PROCESSORS_INCIDENTS_ALERT_SPANS_H
#define IOP_PROCESSORS_INCIDENTS_ALERT_SPANS_H

#include "runtime/plugin/contract.h"
#include "schemas/formats/msgpack_tree.h"

struct iop_alert_span {
    const char *id;
    uint32_t rule;
    iop_time since, fired;
    iop_time began;             /* earlier than `since` if it goes on from an earlier incident */
    iop_time until;             /* IOP_FOREVER while it fires */
    bool is_fault;              /* a server is slow under its usual load */
    struct iop_buffer culprits; /* as an encoded incident of this alert alone */
};

/* In the order of their beginnings. Starts out zeroed. */
struct iop_alert_spans {
    struct iop_alert_span *item;
    size_t count, capacity;
};

/* The spans of one incident. */
struct iop_span_group {
    const struct iop_alert_span *spans;
    size_t count;
    iop_time start, end;
};

bool iop_is_incident_rule(const char *rule);

/* Takes an alert of such a rule. No span begins before `least_since`, or ends before `least_until`.
 */
void iop_alert_spans_take(struct iop_alert_spans *spans, const struct iop_alert *alert,
                          const struct iop_run_table *runs, iop_time least_since,
                          iop_time least_until);

/* The group that begins with the span at `first`. */
struct iop_span_group iop_span_group_at(const struct iop_alert_spans *spans, size_t first);

/* Sets the incident's id, alerts, rules and culprits, and as its summary what went on, such as
 * "A metadata storm". Its start and end must be set. Two troubles that began within `leeway` began
 * together. All of it is allocated in `zone`. */
void iop_span_group_describe(struct iop_span_group group, iop_time leeway,
                             struct iop_incident *incident, msgpack_zone *zone);

/* Whether all that still fires is about load, and began by that time. */
bool iop_span_group_is_chronic(struct iop_span_group group, iop_time before);

/* Ends those that still fire. */
void iop_alert_spans_cut(struct iop_alert_spans *spans, iop_time time);

/* Ends the group that covers `time` there. Its spans that last longer go on in a new one. */
void iop_alert_spans_split(struct iop_alert_spans *spans, iop_time time);

void iop_alert_spans_drop(struct iop_alert_spans *spans, size_t count);
void iop_alert_spans_persist(struct iop_alert_spans *spans, struct iop_state *state);
void iop_alert_spans_free(struct iop_alert_spans *spans);

#endif
