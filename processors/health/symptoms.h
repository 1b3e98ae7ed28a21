/* What each rule makes of a watch, and how its alerts put it. */
#ifndef IOP_PROCESSORS_HEALTH_SYMPTOMS_H
#define IOP_PROCESSORS_HEALTH_SYMPTOMS_H

#include "processors/health/watches.h"
#include "runtime/alerts/incidents.h"

struct iop_symptom {
    enum iop_health_rule kind;
    const struct iop_rule *rule;
    const struct iop_watched_node *node;
    struct iop_watch *watch;
    enum iop_verdict verdict; /* IOP_TROUBLE only once it has lasted for the limit */
    struct iop_spell spell;
    iop_time limit;
};

/* `latest` is the node's latest watch. */
struct iop_symptom iop_symptom_of(const struct iop_processor_host *host, enum iop_health_rule kind,
                                  const struct iop_watched_node *node,
                                  const struct iop_watch *latest, struct iop_watch *watch);

/* Sets the evidence, the advice and the summary, which lies in `text`, from the leading symptom. */
void iop_symptom_describe(const struct iop_symptom *lead, struct iop_list nodes,
                          struct iop_alert *alert, struct iop_buffer *text);

/* If so, none of its symptoms is trouble or on the way to it. It is much quicker to tell. */
bool iop_is_plainly_well(const struct iop_watched_node *node);

#endif
