/* Lists the fields of an incident. Names are public: add, but never rename or remove. */
#include "schemas/fields/field_macros.h"

static const struct iop_field text_item = { .type = IOP_FIELD_TEXT };

#define SELF struct iop_culprit
static const struct iop_field culprit[] = {
    { FIELD("cluster", TEXT, cluster) },
    { FIELD("job", TEXT, job) },
    { FIELD("user", TEXT, user) },
    { FIELD("account", TEXT, account) },
    { FIELD("node", TEXT, node) },
    { FIELD("start", TIME, start) },
    { FIELD("share", REAL, share) },
    { LIST("candidates", candidates, &text_item, const char *) },
    { FIELD("lustre_id", TEXT, lustre_id) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_affected_job
static const struct iop_field affected_job[] = {
    { FIELD("cluster", TEXT, cluster) },
    { FIELD("job", TEXT, job) },
    { FIELD("user", TEXT, user) },
    { FIELD("account", TEXT, account) },
    { FIELD("start", TIME, start) },
    { FIELD("nodes", COUNT, nodes) },
    { FIELD("gpus", COUNT, gpus) },
    { FIELD("delay_seconds", REAL, delay_seconds) },
    { FIELD("lost_seconds", REAL, lost_seconds) },
    { FIELD("certainty", TEXT, certainty) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_incident
const struct iop_field iop_incident_fields[] = {
    { FIELD("id", TEXT, id) },
    { FIELD("fs", TEXT, fs) },
    { FIELD("start", TIME, start) },
    { FIELD("end", TIME, end) },
    { FIELD("final", BOOL, final) },
    { FIELD("replayed", BOOL, replayed) },
    { FIELD("revision", COUNT, revision) },
    { FIELD("summary", TEXT, summary) },
    { LIST("alerts", alerts, &text_item, const char *) },
    { LIST("rules", rules, &text_item, const char *) },
    { LIST("culprits", culprits, ITEM(culprit), struct iop_culprit) },
    { LIST("affected", affected, ITEM(affected_job), struct iop_affected_job) },
    { FIELD("lost_node_hours", REAL, lost_node_hours) },
    { FIELD("lost_gpu_hours", REAL, lost_gpu_hours) },
    { FIELD("certainty", TEXT, certainty) },
    IOP_FIELDS_END,
};
#undef SELF
