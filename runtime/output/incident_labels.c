#include "runtime/output/incident_labels.h"

#include "runtime/base/memory.h"

#include <math.h>

char *iop_culprit_label(const struct iop_culprit *culprit) {
    const char *kind = culprit->start == IOP_NO_TIME ? "id" : "job";
    if (culprit->job && culprit->user)
        return iop_format("%s %s (%s)", kind, culprit->job, culprit->user);
    if (culprit->job)
        return iop_format("%s %s", kind, culprit->job);
    if (iop_compare_text(culprit->user, IOP_SOMEBODY_ELSE) == 0)
        return iop_strdup(IOP_SOMEBODY_ELSE);
    if (culprit->user)
        return iop_format("user %s", culprit->user);
    if (culprit->node)
        return iop_format("%s on node %s", culprit->candidates.count ? "a job" : "something",
                          culprit->node);
    return iop_strdup(culprit->candidates.count ? "a job on a shared node"
                                                : "someone without a job id");
}

char *iop_culprits_label(const struct iop_incident *incident) {
    if (incident->culprits.count == 0)
        return iop_strdup("none");
    char *first = iop_culprit_label(incident->culprits.items);
    if (incident->culprits.count == 1)
        return first;
    char *all = iop_format("%s and %zu more", first, incident->culprits.count - 1);
    free(first);
    return all;
}

char *iop_cost_label(const struct iop_incident *incident) {
    double hours = incident->lost_node_hours;
    if (isnan(hours))
        return NULL;
    return iop_format("%s%.*f",
                      iop_compare_text(incident->certainty, IOP_LOWER_BOUND) == 0 ? ">="
                      : iop_compare_text(incident->certainty, IOP_ESTIMATE) == 0  ? "~"
                                                                                  : "",
                      hours > 0 && hours < 0.01 ? 4
                      : hours > 0 && hours < 10 ? 2
                                                : 0,
                      hours);
}
