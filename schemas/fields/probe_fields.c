/* Lists the fields of probes and observations. Names are public: add, but never rename or
 * remove. */
#include "schemas/fields/field_macros.h"

#define SELF struct iop_attribute
static const struct iop_field attribute[] = {
    { FIELD("name", TEXT, name) },
    { FIELD("value", REAL, value) },
    { FIELD("min", REAL, min) },
    { FIELD("max", REAL, max) },
    { FIELD("low_is_bad", BOOL, low_is_bad) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_versions
static const struct iop_field versions[] = {
    { FIELD("kernel", TEXT, kernel) },
    { FIELD("os", TEXT, os) },
    { FIELD("fs", TEXT, fs) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_probe
const struct iop_field iop_probe_fields[] = {
    { FIELD("fs", TEXT, fs) },
    { FIELD("motif", TEXT, motif) },
    { FIELD("op", TEXT, op) },
    { FIELD("benchmark", TEXT, benchmark) },
    { FIELD("start", TIME, start) },
    { FIELD("end", TIME, end) },
    { FIELD("rate", REAL, rate) },
    { FIELD("bytes", COUNT, bytes) },
    { FIELD("ops", COUNT, ops) },
    { FIELD("opens", COUNT, opens) },
    { FIELD("stats", COUNT, stats) },
    { FIELD("transfer", COUNT, transfer) },
    { FIELD("processes", COUNT, processes) },
    { FIELD("nodes", COUNT, nodes) },
    { FIELD("cluster", TEXT, cluster) },
    { FIELD("job", TEXT, job) },
    { FIELD("node", TEXT, node) },
    { OBJECT("versions", versions, versions) },
    { LIST("attributes", attributes, ITEM(attribute), struct iop_attribute) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_competitor
static const struct iop_field competitor[] = {
    { FIELD("cluster", TEXT, cluster) },
    { FIELD("job", TEXT, job) },
    { FIELD("user", TEXT, user) },
    { FIELD("name", TEXT, name) },
    { FIELD("bytes_share", REAL, bytes_share) },
    { FIELD("meta_share", REAL, meta_share) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_observed_probe
const struct iop_field iop_observation_fields[] = {
    { IN_LINE(probe, iop_probe_fields) },
    { FIELD("revision", COUNT, revision) },
    { FIELD("side", TEXT, side) },
    { LIST("competitors", competitors, ITEM(competitor), struct iop_competitor) },
    IOP_FIELDS_END,
};
#undef SELF
