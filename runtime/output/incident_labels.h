/* Words for the parts of an incident, so that its row in a list and its report agree. The caller
 * frees each text. */
#ifndef IOP_RUNTIME_OUTPUT_INCIDENT_LABELS_H
#define IOP_RUNTIME_OUTPUT_INCIDENT_LABELS_H

#include "schemas/records/incident.h"

/* The `user` of a culprit or an affected job that the viewer may not see. No login has a blank. */
#define IOP_SOMEBODY_ELSE "somebody else"

/* Such as "job 7205 (eve)", "user eve" or "a job on node n1". */
char *iop_culprit_label(const struct iop_culprit *culprit);

/* The first, and how many more there are. */
char *iop_culprits_label(const struct iop_incident *incident);

/* The node-hours lost, after "~" for an estimate or ">=" for a lower bound. NULL if unknown. */
char *iop_cost_label(const struct iop_incident *incident);

#endif
