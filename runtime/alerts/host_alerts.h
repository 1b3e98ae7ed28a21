/* The alerts that `iopulse run` raises about its own sinks and topics. No processor could, since
 * they follow from clocks and disks and not from the input. Their rules are set and exempted like
 * any other, and each names its host in `node`. */
#ifndef IOP_RUNTIME_ALERTS_HOST_ALERTS_H
#define IOP_RUNTIME_ALERTS_HOST_ALERTS_H

#include "runtime/alerts/episodes.h"
#include "runtime/host/sink_instance.h"

enum iop_host_rule { IOP_SINK_LAG, IOP_SINK_DISK_FULL, IOP_MESSAGES_LOST, IOP_HOST_RULES };

/* For the list of the health rules, in the order above. */
/* clang-format off */
#define IOP_HOST_RULE_KINDS                                                                     \
    IOP_RULE_KIND("sink_lag", "threshold=1h share=0.5",                                                     \
      "A sink falls behind by threshold, or by this share of its topic's retention."),         \
    IOP_RULE_KIND("sink_disk_full", "share=0.9 floor=10GiB",                                                \
      "The disk under a sink's file is fuller than share, with less than floor left."),        \
    IOP_RULE_KIND("messages_lost", "severity=critical calm=1h",                                             \
      "Kafka lost or removed messages that a processor or a sink may not have read.")
/* clang-format on */

/* Set the first two, and leave the rest zero. */
struct iop_host_alerts {
    const struct iop_config *config;
    struct iop_output out;
    struct iop_episodes episodes; /* all that must outlast a restart */
};

struct iop_rule iop_host_rule(const struct iop_config *config, enum iop_host_rule rule);

/* Whether an alert with this id, which need not end with a NUL, is of one of these rules. */
bool iop_is_host_alert(const char *id, size_t length);

/* Takes note of a change that was given earlier, by this process or another. */
void iop_host_alerts_recall(struct iop_host_alerts *alerts, const struct iop_alert *alert);

/* Unless it fires already, or is exempt or off. `subject` tells it from the rule's others. */
void iop_host_alerts_fire(struct iop_host_alerts *alerts, const struct iop_rule *rule,
                          const char *subject, struct iop_alert alert);

/* If it fires. */
void iop_host_alerts_resolve(struct iop_host_alerts *alerts, const struct iop_rule *rule,
                             const char *subject);

/* Fires or resolves `sink_disk_full`, if the sink writes to a file or folder on this host. */
void iop_host_alerts_check_disk(struct iop_host_alerts *alerts,
                                const struct iop_sink_instance *sink_instance);

/* Resolves `messages_lost` after its `calm`. With `sink_instances`, also this host's alerts about
 * sinks that are not among them. */
void iop_host_alerts_sweep(struct iop_host_alerts *alerts,
                           const struct iop_sink_instances *sink_instances);

void iop_host_alerts_free(struct iop_host_alerts *alerts);

#endif
