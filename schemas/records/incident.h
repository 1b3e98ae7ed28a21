/* An incident is a file system's load and latency alerts that overlap in time, with who caused the
 * trouble and who lost time to it. docs/incidents.md defines each field. */
#ifndef IOP_SCHEMAS_RECORDS_INCIDENT_H
#define IOP_SCHEMAS_RECORDS_INCIDENT_H

#include "schemas/records/input.h"

/* A job, a user or a node whose load rose with the trouble. */
struct iop_culprit {
    const char *cluster, *job, *user, *account, *node;
    iop_time start;             /* of the job; unknown for an id that is no job */
    double share;               /* of the rise of the load */
    struct iop_list candidates; /* of const char *: the jobs on a shared node */
    const char *lustre_id;      /* as in an alert */
};

/* How far a delay can be trusted. */
#define IOP_MEASURED "measured"       /* from the job's own calls, as its nodes timed them */
#define IOP_ESTIMATE "estimate"       /* from calls that may be others', or against others' norm */
#define IOP_LOWER_BOUND "lower_bound" /* from the servers' times, or from a part of the calls */

struct iop_affected_job {
    const char *cluster, *job, *user, *account;
    iop_time start;
    uint64_t nodes, gpus;
    double delay_seconds, lost_seconds;
    const char *certainty;
};

struct iop_incident {
    const char *id, *fs;
    iop_time start, end; /* while it goes on, `end` is how far the figures reach */
    bool final, replayed;
    uint64_t revision;
    const char *summary;
    struct iop_list alerts;   /* of const char *: their ids, in the order in which they fired */
    struct iop_list rules;    /* of const char * */
    struct iop_list culprits; /* of struct iop_culprit, the largest share first */
    /* Of struct iop_affected_job, the greatest loss first. This and the rest are unknown if no
     * source counts the time that calls take. */
    struct iop_list affected;
    double lost_node_hours, lost_gpu_hours;
    const char *certainty; /* of those sums */
};

#endif
