/* Tells whether a reporter's status breaks one of the health rules, and words the alert. */
#ifndef IOP_PROCESSORS_HEALTH_FAULTS_H
#define IOP_PROCESSORS_HEALTH_FAULTS_H

#include "processors/health/reporter_status.h"
#include "runtime/alerts/episodes.h"

struct iop_fault {
    enum iop_health_rule kind;
    const struct iop_rule *rule;
    const struct iop_known_node *node;
    struct iop_reporter_status *status;
    enum iop_verdict verdict; /* IOP_TROUBLE only once it has lasted for the limit */
    struct iop_fault_span fault_span;
    iop_time limit;
};

/* `latest` is the node's latest status. */
struct iop_fault iop_fault_of(const struct iop_processor_host *host, enum iop_health_rule kind,
                              const struct iop_known_node *node,
                              const struct iop_reporter_status *latest,
                              struct iop_reporter_status *status);

/* Sets the evidence, the advice and the summary, which lies in `text`, from the leading fault. */
void iop_fault_describe(const struct iop_fault *lead, struct iop_list nodes,
                        struct iop_alert *alert, struct iop_buffer *text);

/* If so, none of its faults is trouble or on the way to it. It is much quicker to tell. */
bool iop_is_plainly_well(const struct iop_known_node *node);

#endif
