/* These are the records that processors compute. docs/metrics.md defines each field. An unknown
 * text is NULL, an unknown count IOP_NO_COUNT, an unknown real NAN and an unknown time
 * IOP_NO_TIME. */
#ifndef IOP_SCHEMAS_RECORDS_RESULTS_H
#define IOP_SCHEMAS_RECORDS_RESULTS_H

#include "schemas/records/input.h"

/* Who ran what, and when. */
struct iop_run_facts {
    const char *cluster, *job, *alias, *user, *account, *name, *state, *partition, *qos;
    iop_time start, end;
    uint64_t nodes, gpus;
};

struct iop_run_result {
    struct iop_run_facts run;
    uint64_t revision;
    uint64_t samples;
    struct iop_list hosts; /* of const char * */
};

struct iop_activity {
    double intensity, burstiness, parallel;
};

enum iop_level { IOP_LEVEL_ZERO, IOP_LEVEL_128KIB, IOP_LEVEL_1MIB, IOP_LEVEL_ANY_OP, IOP_LEVELS };

/* How I/O is spread over time: for reads, for writes, or for either. */
struct iop_pattern {
    struct iop_activity activity;
    uint64_t bursts;
    double burst_seconds, burst_bytes, burst_bytes_max;
    double period, period_confidence;
    struct iop_activity by_threshold[IOP_LEVELS];
};

struct iop_size_bucket {
    uint64_t upto, ops;
};

enum iop_direction { IOP_READ, IOP_WRITE, IOP_DIRECTIONS };

struct iop_transfer {
    uint64_t bytes, ops, bytes_low, bytes_high;
    double bandwidth_avg, bandwidth_max, iops_avg, iops_max;
    double small_fraction, ops_fraction, bytes_fraction;
    struct iop_pattern pattern;
    struct iop_list size_histogram; /* of struct iop_size_bucket */
};

struct iop_latency {
    double read, write, meta;
    double by_operation[IOP_COUNTER_COUNT]; /* by counter; only those of IOP_OPERATIONS are set */
};

/* The time that a job's threads spent inside calls. */
struct iop_wait {
    double read, write, meta; /* seconds */
    double threads;           /* the mean number that are waiting on each node */
    double gpu_hours;         /* those of the run, times `threads` up to 1 */
};

struct iop_coverage {
    double bytes, ops, opens;
};

/* clang-format off */
#define IOP_TIMELINE_SERIES(X)          \
    X(READ_BYTES, read_bytes)           \
    X(WRITE_BYTES, write_bytes)         \
    X(READ_OPS, read_ops)               \
    X(WRITE_OPS, write_ops)             \
    X(META_OPS, meta_ops)               \
    X(READ_LATENCY, read_latency)       \
    X(WRITE_LATENCY, write_latency)     \
    X(META_LATENCY, meta_latency)       \
    X(READ_SHARE, read_share)           \
    X(READ_NODE_MIN, read_node_min)     \
    X(WRITE_NODE_MIN, write_node_min)   \
    X(READ_NODE_MEAN, read_node_mean)   \
    X(WRITE_NODE_MEAN, write_node_mean) \
    X(READ_NODE_MAX, read_node_max)     \
    X(WRITE_NODE_MAX, write_node_max)   \
    X(ACTIVE, active)                   \
    X(OBSERVED, observed)               \
    X(METADATA, metadata)
/* clang-format on */
#define IOP_SERIES_ENUM(id, name) IOP_SERIES_##id,

enum iop_series { IOP_TIMELINE_SERIES(IOP_SERIES_ENUM) IOP_SERIES_COUNT };

struct iop_timeline {
    iop_time start;
    double bin_seconds;
    struct iop_list series[IOP_SERIES_COUNT]; /* of double */
};

struct iop_node_totals {
    const char *node;
    uint64_t bytes[IOP_DIRECTIONS], ops[IOP_DIRECTIONS], opens, closes, meta_ops, metadata;
};

struct iop_file_totals {
    const char *path;
    uint64_t bytes[IOP_DIRECTIONS], ops[IOP_DIRECTIONS], microseconds;
    bool estimate; /* more may have been done to it */
};

struct iop_profile {
    struct iop_run_facts run;
    const char *fs, *side;
    bool final, shared_nodes;
    bool exact;             /* its bytes are; false too if `doubts` is unknown */
    bool exact_sizes;       /* no request was taken to have the mean size of its sample */
    struct iop_list doubts; /* of const char *; unknown in what release 0.1 stored */
    uint64_t revision;
    double seconds, observed, interval;
    const char *attribution;
    uint64_t threshold, small;
    struct iop_counters counters; /* opens, closes and metadata operations */
    struct iop_pattern pattern;
    struct iop_latency latency;
    struct iop_coverage coverage;
    struct iop_wait wait;
    struct iop_list flags; /* of const char * */
    struct iop_transfer transfer[IOP_DIRECTIONS];
    struct iop_timeline timeline;
    struct iop_list by_node; /* of struct iop_node_totals */
    struct iop_list files; /* of struct iop_file_totals: the heaviest, if the source knows files */
    /* Only between processors. */
    uint32_t slot;
    iop_time interim; /* the time of a profile that is only for processors to see; else 0 */
};

struct iop_rates {
    double bytes[IOP_DIRECTIONS], ops[IOP_DIRECTIONS], opens, closes, meta_ops;
    double meta[IOP_COUNTER_COUNT]; /* by counter; only those of IOP_META_COUNTERS are set */
};

struct iop_target_load {
    const char *target;
    struct iop_rates rates;
    struct iop_latency latency;
};

enum iop_ranking { IOP_BY_BYTES, IOP_BY_OPS, IOP_BY_META, IOP_RANKINGS };

/* A job, user, account, program or unknown id that is among the top ones of any ranking. */
struct iop_contributor {
    const char *cluster, *job, *user;
    const char *alias, *account, *name;
    iop_time start;             /* only of a job */
    const char *host, *program; /* that an unknown id tells */
    bool estimate;              /* some of its part may be somebody else's */
    uint64_t rank[IOP_RANKINGS];
    struct iop_counters counters;
};

struct iop_load {
    const char *fs, *side;
    iop_time start, end;
    uint64_t revision;
    double heard, nodes;
    double seconds; /* from its first sample to its last; unknown in what release 0.1 stored */
    struct iop_rates rates;
    struct iop_latency latency;
    struct iop_list targets;                  /* of struct iop_target_load */
    struct iop_list jobs, users, unknown_ids; /* of struct iop_contributor */
    struct iop_list accounts, programs;       /* the same */
    struct iop_list
        by_node; /* of struct iop_node_totals: bytes, ops and `metadata` of the top ones */
    struct iop_rates unattributed; /* what neither a job nor an unknown id got */
    bool is_revised; /* only between processors: later intervals may have gone out before it */
};

/* The time over which its rates and counts were measured. */
static inline double iop_load_seconds(const struct iop_load *load) {
    return load->seconds > 0 ? load->seconds : (double)(load->end - load->start) / 1e6;
}

struct iop_target_fullness {
    const char *target;
    bool metadata_target;
    double bytes_share, files_share;
    struct iop_counters levels; /* by IOP_GAUGE_LIST */
};

struct iop_fullness {
    const char *fs;
    iop_time start, time; /* of the period, and of its latest gauge */
    uint64_t revision;
    double bytes_share, files_share;
    struct iop_counters levels; /* the bytes of data targets, and the files of metadata targets */
    struct iop_list targets;    /* of struct iop_target_fullness */
};

/* A job, or an unknown id, that has a part in what an alert is about. */
struct iop_party {
    const char *job, *user;
    double share;
};

/* One change of an alert: each fires once and resolves once. */
struct iop_alert {
    const char *id, *rule;
    const char *state;    /* "firing" or "resolved" */
    const char *severity; /* "info", "warning" or "critical" */
    iop_time time, since; /* of this change, and of the trouble's beginning */
    iop_time until;       /* when the trouble ended; unknown until the alert is resolved */
    uint64_t revision;
    bool replayed; /* history, which should wake nobody */
    const char *fs, *side;
    const char *cluster, *job, *user, *account, *name;
    const char *node; /* on the server side, the target */
    const char *operation;
    double value, threshold;
    const char *unit;
    double share; /* of the file system's */
    const char *summary, *advice;
    struct iop_list candidates;   /* of const char *: the jobs on a shared node */
    struct iop_list contributors; /* of struct iop_party */
    struct iop_list nodes;        /* of const char *, where it is about many */
    const char *motif;            /* of the probes that were slow */
    struct iop_list causes;       /* of const char *: what else was unusual then */
    const char *link;             /* to its page, if the dashboard's address is set */
    /* The job id by which Lustre's servers know who causes the load, such as "12:*". It is empty if
     * they know none, and unknown unless the file system is known to be Lustre. */
    const char *lustre_id;
};

/* The monitoring of one file system and side. All but `late_samples` count nodes. */
struct iop_fs_side_health {
    const char *fs, *side;
    iop_time watermark;
    double interval; /* the longest of its sources */
    uint64_t nodes, silent, down, skewed;
    uint64_t late_samples;
};

struct iop_alert_count {
    const char *rule, *severity, *fs;
    uint64_t count;
};

/* The whole present state of one partition's live stream, so only the latest one matters. */
struct iop_health {
    uint64_t partition;
    iop_time time; /* when the input that it has come to reached the broker */
    uint64_t revision;
    uint64_t rejects;
    struct iop_list file_systems; /* of struct iop_fs_side_health */
    struct iop_list firing;       /* of struct iop_alert_count */
    double interval;              /* health.interval, in seconds */
};

struct iop_totals {
    const char *fs, *side;
    iop_time day;         /* unknown in a sum of days */
    iop_time first, last; /* of the samples' ends */
    iop_time since;       /* the earliest of their beginnings */
    uint64_t revision;
    uint64_t samples, resets;
    struct iop_counters all, unattributed;
};

#endif
