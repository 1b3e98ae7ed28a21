/* A probe is a benchmark's result, and an observation adds what was going on while it ran.
 * schemas/analyses.md has the fields. An unknown text is NULL, a count IOP_NO_COUNT, a real NAN and
 * a time IOP_NO_TIME. */
#ifndef IOP_SCHEMAS_RECORDS_PROBE_H
#define IOP_SCHEMAS_RECORDS_PROBE_H

#include "schemas/records/input.h"

/* With the longest texts, a probe still fits in half a message. */
enum { IOP_PROBE_ATTRIBUTE_LIMIT = 512 };

/* Something that may explain a probe's rate. One that was not measured is left out, or is NAN. */
struct iop_attribute {
    const char *name;
    double value;    /* of one that varies in time, the mean */
    double min, max; /* only of one that varies in time */
    bool low_is_bad; /* as of a coverage factor; otherwise a high value is */
};

struct iop_versions {
    const char *kernel, *os, *fs;
};

/* Only `fs`, `motif`, `op`, `start` and `rate` are required. The first three name its series. */
struct iop_probe {
    const char *fs, *motif;
    const char *op; /* "read", "write", or one on metadata such as "file_create" */
    const char *benchmark;
    iop_time start, end;
    double rate; /* bytes a second, or on metadata operations a second */
    uint64_t bytes, ops, opens, stats;
    uint64_t transfer; /* bytes a request */
    uint64_t processes, nodes;
    const char *cluster, *job;
    const char *node; /* of the first process */
    struct iop_versions versions;
    struct iop_list attributes; /* of struct iop_attribute */
};

/* Another job that used the file system while a probe ran. */
struct iop_competitor {
    const char *cluster, *job, *user, *name;
    double bytes_share, meta_share; /* of all that was done meanwhile, the probe's part included */
};

/* A probe's feature vector: its attributes are its own and those that the pipeline saw. */
struct iop_observed_probe {
    struct iop_probe probe;
    uint64_t revision;
    const char *side;            /* whose samples it was compared with; NULL if there were none */
    struct iop_list competitors; /* of struct iop_competitor, the heaviest first */
};

/* The probe's `op` that this text is in any case of letters, or NULL. */
const char *iop_probe_op_named(const char *text);

bool iop_is_metadata_op(const char *op);

/* Makes every field unknown. */
void iop_probe_clear(struct iop_probe *probe);

/* NULL for a probe that may be passed on, or else what is wrong with it. */
const char *iop_probe_fault(const struct iop_probe *probe);

/* NULL if it has no measured attribute of this name. */
const struct iop_attribute *iop_probe_attribute(const struct iop_probe *probe, const char *name);

/* With all that it points to, in one block for free(). */
struct iop_probe *iop_probe_copy(const struct iop_probe *probe);

#endif
