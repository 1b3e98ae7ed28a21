/* All that the database can tell of one run of a job. */
#ifndef IOP_TOOLS_JOB_QUERY_H
#define IOP_TOOLS_JOB_QUERY_H

#include "runtime/database/load_query.h"
#include "runtime/database/record_list.h"

/* Another job, with what it did while this one ran. */
struct iop_neighbour {
    const char *job, *user, *name;
    iop_time start;
    double seconds, bytes[IOP_DIRECTIONS], metadata;
    bool is_shared; /* its figures are shares of nodes */
};

/* One view of one file system. */
struct iop_fs_view {
    const struct iop_profile *profile;
    /* Seconds per operation: the job's, and the median of the file system's intervals from a day
     * before the run to its end. */
    double latency[IOP_TIMED_KINDS], usual_latency[IOP_TIMED_KINDS];
    struct iop_record_list earlier; /* profiles of the same user and job name, the latest first */
    IOP_VECTOR(struct iop_neighbour) neighbours;
    bool neighbours_lag; /* the profile of a running one ends well before this one */
    const char *fs;      /* for a trace, the name that counters have for its file system */
    bool repeats;        /* the views before have a better view of this I/O */
    bool is_left_out;    /* it repeats, but it is not known what */
};

/* Set the first three, and leave the rest zero. */
struct iop_job_data {
    const struct iop_run_result *run;
    const char *fs;                          /* NULL for all */
    bool for_owner;                          /* tell nothing of other users' jobs */
    struct iop_record_list profiles, alerts; /* the profiles of its traces too */
    struct iop_record_list traces;           /* and the advice that follows from them */
    struct iop_record_list involvements;     /* incidents, and alerts that list it among others */
    IOP_VECTOR(struct iop_fs_view) fs_views; /* the file system with the most bytes first */
    iop_time stale_since; /* the end of live data that stopped while the job ran, or 0 */
};

extern const char *const iop_timed_names[IOP_TIMED_KINDS];

/* Chooses the profiles of this run, and not of another with its id. */
struct iop_query iop_query_of_run(const struct iop_run_facts *run);

/* Without `in_full`, it reads only the run's own profiles and alerts. Free it either way. */
int iop_job_data_read(struct iop_job_data *job_data, const struct iop_database *db, bool in_full,
                      struct iop_error *err);
void iop_job_data_free(struct iop_job_data *job_data);

bool iop_has_latency(const struct iop_fs_view *fs_view);

/* Read and written; what is unknown adds nothing. */
double iop_volume_of(const uint64_t bytes[IOP_DIRECTIONS]);

/* A profile of release 0.1 has only `meta_ops` in its timeline, and no `metadata` for its nodes. */
enum iop_series iop_metadata_series(const struct iop_timeline *timeline);
double iop_node_metadata(const struct iop_node_totals *node);

/* A copy of a profile's nodes, those with the most bytes first. The caller frees it. */
struct iop_node_totals *iop_busiest_nodes(const struct iop_profile *profile);

#endif
