#include "processors/health/faults.h"

#include "runtime/base/units.h"

#include <math.h>

enum { NODES_NAMED = 3 };

static bool applies(const struct iop_processor_host *host, enum iop_health_rule kind,
                    const struct iop_reporter_status *status) {
    if (!status->fs_side->key.fs) /* every partition hears the feeds */
        return kind != IOP_NODE_SILENT && kind != IOP_SOURCE_DOWN && host->partition == 0;
    return kind == IOP_NODE_SILENT || (kind != IOP_JOB_FEED_SILENT && !host->is_replay);
}

/* Returns whether all is well. */
static bool examine(struct iop_fault *fault, const struct iop_reporter_status *latest) {
    const struct iop_reporter_status *status = fault->status;
    if (fault->kind == IOP_NODE_SILENT) {
        fault->fault_span = latest->unheard;
        return latest->unheard.lasted <= 2 * status->interval;
    }
    if (fault->kind == IOP_CLOCK_SKEW) {
        fault->fault_span = status->skewed;
        return !iop_is_off_by(status, fault->rule->threshold / 2);
    }
    if (fault->kind == IOP_REPORTER_BEHIND) {
        fault->fault_span = status->behind;
        return !status->behind.since;
    }
    fault->fault_span = status->down.since ? status->down : status->unheard;
    if (status->down.since && iop_is_overdue(status))
        fault->fault_span.lasted += status->unheard.lasted;
    return !status->down.since && !iop_is_overdue(status);
}

/* Whether the node has been heard since this source was due, so that only the source is missing. */
static bool is_node_heard(const struct iop_reporter_status *status,
                          const struct iop_reporter_status *latest) {
    return !iop_is_overdue(latest) &&
           (!iop_is_overdue(status) ||
            latest->unheard.since > status->unheard.since + 2 * status->interval);
}

struct iop_fault iop_fault_of(const struct iop_processor_host *host, enum iop_health_rule kind,
                              const struct iop_known_node *node,
                              const struct iop_reporter_status *latest,
                              struct iop_reporter_status *status) {
    struct iop_fault fault = { kind, iop_rule_on(status->fs_side, host, kind), node, status,
                               .verdict = IOP_CALM };
    fault.limit = iop_limit_of(fault.rule, kind == IOP_REPORTER_BEHIND ? 0 : status->interval);
    if (status->gone || !applies(host, kind, status))
        return fault;
    if ((kind == IOP_SOURCE_DOWN || kind == IOP_CLOCK_SKEW) &&
        !is_node_heard(status, status->fs_side->key.fs ? latest : status))
        fault.verdict = IOP_UNSEEN;
    else if (!examine(&fault, latest))
        fault.verdict = fault.fault_span.since && fault.fault_span.lasted >= fault.limit
                            ? IOP_TROUBLE
                            : IOP_LINGERING;
    return fault;
}

bool iop_is_plainly_well(const struct iop_known_node *node) {
    iop_time unheard = 0, interval = IOP_FOREVER;
    IOP_EACH (status, node->statuses) {
        if (status->gone)
            continue;
        if (status->down.since || status->skewed.since || status->behind.since)
            return false;
        unheard = IOP_MAX(unheard, status->unheard.lasted);
        interval = IOP_MIN(interval, status->interval);
    }
    return unheard - interval <= interval;
}

static void name_nodes(struct iop_buffer *text, struct iop_list nodes) {
    const char *const *names = nodes.items;
    if (nodes.count > 1)
        iop_buffer_printf(text, "%zu nodes (", nodes.count);
    for (size_t i = 0; i < IOP_MIN(nodes.count, NODES_NAMED); i++)
        iop_buffer_printf(text, "%s%s", i ? ", " : "", names[i]);
    if (nodes.count > 1)
        iop_buffer_puts(text, nodes.count > NODES_NAMED ? ", ...)" : ")");
}

void iop_fault_describe(const struct iop_fault *lead, struct iop_list nodes,
                        struct iop_alert *alert, struct iop_buffer *text) {
    static const char *const advice[IOP_REPORTER_RULES] = {
        [IOP_NODE_SILENT] = "Check that the node is up, and that iopulse-agent runs there and "
                            "reaches the brokers.",
        [IOP_SOURCE_DOWN] = "Read the log of iopulse-agent there; until the source is back, its "
                            "I/O is not seen.",
        [IOP_CLOCK_SKEW] = "Check the time service there, or on the brokers if all nodes are off.",
        [IOP_JOB_FEED_SILENT] = "Check the scheduler and the agent that reads it; until it is "
                                "back, the jobs' figures are estimates.",
        [IOP_REPORTER_BEHIND] = "Check its interval, its clock and its link to the brokers. "
                                "Results that need its data come late or are estimates until then.",
    };
    const struct iop_reporter_status *status = lead->status;
    const char *slash = strrchr(status->reporter->text, '/');
    bool is_clock = lead->kind == IOP_CLOCK_SKEW, is_lag = lead->kind == IOP_REPORTER_BEHIND;
    alert->value = iop_seconds(is_clock ? status->offset
                               : is_lag ? status->lag
                                        : lead->fault_span.lasted);
    alert->threshold = is_clock || is_lag ? lead->rule->threshold : iop_seconds(lead->limit);
    alert->unit = "s";
    alert->advice = alert->advice ? alert->advice : advice[lead->kind];
    struct iop_label amount = iop_duration_label(fabs(alert->value));
    if (lead->kind == IOP_SOURCE_DOWN || (is_lag && status->fs_side->key.fs))
        iop_buffer_printf(text, "The source %s on ", slash ? slash + 1 : status->reporter->text);
    else
        iop_buffer_puts(text, is_clock                        ? "The clock of "
                              : lead->kind == IOP_NODE_SILENT ? "Nothing has come from "
                                                              : "The job feed on ");
    name_nodes(text, nodes);
    if (is_clock)
        iop_buffer_printf(text, " is %s %s", amount.text, alert->value > 0 ? "ahead" : "behind");
    else if (is_lag)
        iop_buffer_printf(text, " is %s behind the others, and reports every %s", amount.text,
                          iop_duration_label(iop_seconds(status->interval)).text);
    else if (lead->kind == IOP_NODE_SILENT)
        iop_buffer_printf(text, " for %s", amount.text);
    else if (status->down.since)
        iop_buffer_printf(text, " has been down for %s: %.500s", amount.text,
                          status->reason ? status->reason : "it gives no reason");
    else
        iop_buffer_printf(text, " has been silent for %s", amount.text);
    alert->summary = iop_buffer_text(text);
}
