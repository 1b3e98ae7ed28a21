#include "processors/health/symptoms.h"

#include "runtime/util/units.h"

#include <math.h>

enum { NODES_NAMED = 3 };

static bool applies(const struct iop_processor_host *host, enum iop_health_rule kind,
                    const struct iop_watch *watch) {
    if (!watch->lane->key.fs) /* every partition hears the feeds */
        return kind != IOP_NODE_SILENT && kind != IOP_SOURCE_DOWN && host->partition == 0;
    return kind == IOP_NODE_SILENT || (kind != IOP_JOB_FEED_SILENT && !host->is_replay);
}

/* Returns whether all is well. */
static bool examine(struct iop_symptom *symptom, const struct iop_watch *latest) {
    const struct iop_watch *watch = symptom->watch;
    if (symptom->kind == IOP_NODE_SILENT) {
        symptom->spell = latest->unheard;
        return latest->unheard.lasted <= 2 * watch->interval;
    }
    if (symptom->kind == IOP_CLOCK_SKEW) {
        symptom->spell = watch->skewed;
        return !iop_is_off_by(watch, symptom->rule->threshold / 2);
    }
    if (symptom->kind == IOP_REPORTER_BEHIND) {
        symptom->spell = watch->behind;
        return !watch->behind.since;
    }
    symptom->spell = watch->down.since ? watch->down : watch->unheard;
    if (watch->down.since && iop_is_overdue(watch))
        symptom->spell.lasted += watch->unheard.lasted;
    return !watch->down.since && !iop_is_overdue(watch);
}

/* Whether the node has been heard since this source was due, so that only the source is missing. */
static bool is_node_heard(const struct iop_watch *watch, const struct iop_watch *latest) {
    return !iop_is_overdue(latest) &&
           (!iop_is_overdue(watch) ||
            latest->unheard.since > watch->unheard.since + 2 * watch->interval);
}

struct iop_symptom iop_symptom_of(const struct iop_processor_host *host, enum iop_health_rule kind,
                                  const struct iop_watched_node *node,
                                  const struct iop_watch *latest, struct iop_watch *watch) {
    struct iop_symptom symptom = { kind, iop_rule_on(watch->lane, host, kind), node, watch,
                                   .verdict = IOP_CALM };
    symptom.limit = iop_limit_of(symptom.rule, kind == IOP_REPORTER_BEHIND ? 0 : watch->interval);
    if (watch->gone || !applies(host, kind, watch))
        return symptom;
    if ((kind == IOP_SOURCE_DOWN || kind == IOP_CLOCK_SKEW) &&
        !is_node_heard(watch, watch->lane->key.fs ? latest : watch))
        symptom.verdict = IOP_UNSEEN;
    else if (!examine(&symptom, latest))
        symptom.verdict = symptom.spell.since && symptom.spell.lasted >= symptom.limit
                              ? IOP_TROUBLE
                              : IOP_LINGERING;
    return symptom;
}

bool iop_is_plainly_well(const struct iop_watched_node *node) {
    iop_time unheard = 0, interval = IOP_FOREVER;
    IOP_EACH (watch, node->watches) {
        if (watch->gone)
            continue;
        if (watch->down.since || watch->skewed.since || watch->behind.since)
            return false;
        unheard = IOP_MAX(unheard, watch->unheard.lasted);
        interval = IOP_MIN(interval, watch->interval);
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

void iop_symptom_describe(const struct iop_symptom *lead, struct iop_list nodes,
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
    const struct iop_watch *watch = lead->watch;
    const char *slash = strrchr(watch->reporter->text, '/');
    bool is_clock = lead->kind == IOP_CLOCK_SKEW, is_lag = lead->kind == IOP_REPORTER_BEHIND;
    alert->value = iop_seconds(is_clock ? watch->offset : is_lag ? watch->lag : lead->spell.lasted);
    alert->threshold = is_clock || is_lag ? lead->rule->threshold : iop_seconds(lead->limit);
    alert->unit = "s";
    alert->advice = alert->advice ? alert->advice : advice[lead->kind];
    struct iop_label amount = iop_duration_label(fabs(alert->value));
    if (lead->kind == IOP_SOURCE_DOWN || (is_lag && watch->lane->key.fs))
        iop_buffer_printf(text, "The source %s on ", slash ? slash + 1 : watch->reporter->text);
    else
        iop_buffer_puts(text, is_clock                        ? "The clock of "
                              : lead->kind == IOP_NODE_SILENT ? "Nothing has come from "
                                                              : "The job feed on ");
    name_nodes(text, nodes);
    if (is_clock)
        iop_buffer_printf(text, " is %s %s", amount.text, alert->value > 0 ? "ahead" : "behind");
    else if (is_lag)
        iop_buffer_printf(text, " is %s behind the others, and reports every %s", amount.text,
                          iop_duration_label(iop_seconds(watch->interval)).text);
    else if (lead->kind == IOP_NODE_SILENT)
        iop_buffer_printf(text, " for %s", amount.text);
    else if (watch->down.since)
        iop_buffer_printf(text, " has been down for %s: %.500s", amount.text,
                          watch->reason ? watch->reason : "it gives no reason");
    else
        iop_buffer_printf(text, " has been silent for %s", amount.text);
    alert->summary = iop_buffer_text(text);
}
