/* These are the records that sources give: readings, samples, gauges, jobs and progress. A record's
 * pointers are valid only during the call that passes it on. */
#ifndef IOP_SCHEMAS_RECORDS_INPUT_H
#define IOP_SCHEMAS_RECORDS_INPUT_H

#include "schemas/records/counters.h"

#include <stddef.h>
#include <string.h>

/* Microseconds: since the epoch, or a duration. */
typedef int64_t iop_time;

#define IOP_SECOND INT64_C(1000000)
#define IOP_MINUTE (60 * IOP_SECOND)
#define IOP_HOUR (60 * IOP_MINUTE)
#define IOP_DAY (24 * IOP_HOUR)
/* Not known; also earlier than any time. */
#define IOP_NO_TIME INT64_MIN
#define IOP_FOREVER INT64_MAX
/* The year 2200. Input stays below it, so that sums of times cannot overflow. */
#define IOP_TIME_LIMIT (INT64_C(7258118400) * IOP_SECOND)

/* The most bytes in a name, and in the job id of a reading. */
enum { IOP_NAME_LIMIT = 255, IOP_JOB_ID_LIMIT = 63 };

/* The name of a node, file system or reporter. There is one of these per text, so names compare
 * as pointers, and `id` indexes tables. */
struct iop_name {
    uint32_t id, length;
    char text[];
};

/* NULL `items` is a list that is unknown or left out. */
struct iop_list {
    const void *items;
    size_t count;
};

/* One that is known, even if it is empty and so has no memory. */
static inline struct iop_list iop_known_list(const void *items, size_t count) {
    static const max_align_t nothing;
    return (struct iop_list){ count ? items : &nothing, count };
}

enum iop_side { IOP_CLIENT, IOP_SERVER };

/* What a reading is, in the order in which readings of one instant took place. */
enum iop_reading_kind {
    /* One job id's own counters. The id is part of the series' key. */
    IOP_READING_ENTRY,
    /* Follows the entries of one node and file system, even if there are none, and says that they
     * are all. One that the last listing lacked counts from zero. Its counters are zeros, one for
     * each that the source has. A plain reading of the same time is the total of which the entries
     * are a part. */
    IOP_READING_LISTING,
    IOP_READING_JOB_END,
    IOP_READING_PLAIN,
    IOP_READING_JOB_BEGIN,
    IOP_READING_RESET, /* all counters of the node went to zero; has no `fs` */
    IOP_READING_GAUGE, /* only inside a replay: a gauge that waits, with its server for `part` */
};

/* The file system of mmpmon's io_s, which is the sum of all of a node's. */
#define IOP_ALL_GPFS "all-gpfs"

/* The cumulative counters of one series at one time. */
struct iop_reading {
    const struct iop_name *node, *fs;
    const struct iop_name *part;    /* one of several series that add up to the node's, or NULL */
    const struct iop_name *cluster; /* the GPFS cluster that owns `fs`, or NULL */
    const char
        *job; /* an entry's id; else the job on the node at that time, NULL or "0" for none */
    iop_time time;
    uint64_t epoch;  /* names the counters' start: another one is a restart. 0 if there is none. */
    iop_time age;    /* since the counters' start: a lower one is a restart. 0 if it is unknown. */
    uint64_t narrow; /* the counters that wrap at 32 bits */
    uint32_t time_step; /* microseconds per count in the source's own time counters */
    enum iop_side side;
    enum iop_reading_kind kind;
    bool unsure;          /* the text may have been cut short */
    bool undated;         /* `time` is worth showing, but is not when the counters were read */
    bool lasting;         /* an entry that has not ended just because a listing lacks it */
    bool metadata_target; /* from a server target that holds no file data */
    bool lower_bound;     /* the source is known to have missed some bytes */
    struct iop_counters counters;
    struct iop_counters sizes; /* the source's own histogram, by IOP_SIZE_BUCKET; only of entries */
};

/* Makes it an empty, plain reading on the client side, without the cost of clearing the values. */
static inline void iop_reading_init(struct iop_reading *reading, bool unsure) {
    memset(reading, 0, offsetof(struct iop_reading, counters));
    reading->time = IOP_NO_TIME;
    reading->kind = IOP_READING_PLAIN;
    reading->unsure = unsure;
    reading->time_step = 1;
    reading->counters.present = reading->sizes.present = 0;
}

static inline void iop_reading_copy(struct iop_reading *to, const struct iop_reading *from) {
    memcpy(to, from, offsetof(struct iop_reading, counters));
    iop_counters_copy(&to->counters, &from->counters);
    iop_counters_copy(&to->sizes, &from->sizes);
}

/* Over (t0, t1], this node's counters on this file system rose by so much. */
struct iop_sample {
    const struct iop_name *node, *fs;
    const char *job; /* the raw job id, if the source gives one */
    iop_time t0, t1;
    iop_time interval; /* the usual time between this series' readings */
    iop_time booted;   /* when the node booted, in an agent's first samples; else 0 */
    enum iop_side side;
    bool reset;           /* the counters restarted, so the values are a lower bound */
    bool metadata_target; /* from a server target that holds no file data */
    bool lower_bound;     /* the source is known to have missed some bytes */
    struct iop_counters counters;
    struct iop_counters sizes; /* the source's own histogram, by IOP_SIZE_BUCKET */
};

/* A level's place in this list is its number in messages, so new ones go at the end. What is
 * available to users can be less than the total less what is used. */
/* clang-format off */
#define IOP_GAUGE_LIST(X)               \
    X(BYTES_TOTAL, bytes_total)         \
    X(BYTES_USED, bytes_used)           \
    X(BYTES_AVAILABLE, bytes_available) \
    X(FILES_TOTAL, files_total)         \
    X(FILES_USED, files_used)
/* clang-format on */

enum { IOP_GAUGE_LIST(IOP_COUNTER_ENUM) IOP_GAUGE_COUNT };

/* A level that is not of fullness: how busy the server's CPUs were since its last gauge, in
 * millionths. */
enum { IOP_CPU_PPM = 16 };

#define IOP_FULLNESS_LEVELS (IOP_BIT(IOP_GAUGE_COUNT) - 1)

/* How full one target or disk of a file system is, or how busy its server. */
struct iop_gauge {
    const struct iop_name *node, *fs;
    iop_time time;
    bool metadata_target;
    struct iop_counters levels;    /* by IOP_GAUGE_LIST, and IOP_CPU_PPM */
    const struct iop_name *server; /* the host that serves it now, or NULL */
};

/* A prolog can put a job's id on samples this long before the scheduler's start. */
#define IOP_EARLY_JOB_ID (5 * IOP_MINUTE)

/* A run of a job: it started, is running, or ended. Unknown texts are NULL. */
struct iop_job {
    const char *cluster, *id, *user, *account, *name, *state;
    const char *alias; /* the id as users know it, if that differs: 70060_1 for an array's task */
    const char *partition, *qos;
    uint64_t gpus; /* of all its nodes together, or IOP_NO_COUNT: 0 says that it has none */
    iop_time start, end;
    struct iop_list nodes; /* of const struct iop_name * */
    bool partial;          /* speaks only for `nodes`, as a node's own prolog or epilog does */
    iop_time seen;         /* when the scheduler listed it in this state, or 0 */
    iop_time clock_error;  /* by which its times have been moved back */
};

/* The state of a run that keeps its nodes, but gives way to another. */
#define IOP_SUSPENDED "SUSPENDED"

/* The state of a run whose end is a guess, which the true one replaces. */
#define IOP_END_UNKNOWN "END_UNKNOWN"

static inline const struct iop_name *iop_job_node(const struct iop_job *job, size_t index) {
    return ((const struct iop_name *const *)job->nodes.items)[index];
}

enum iop_reporter_state { IOP_REPORTER_UP, IOP_REPORTER_DOWN, IOP_REPORTER_LEAVING };

/* No later sample of this reporter on this file system begins before `time`. Without `fs` it
 * comes from a job feed, which has told every start and end up to `time`. */
struct iop_progress {
    const struct iop_name *reporter, *fs;
    enum iop_side side;
    enum iop_reporter_state state;
    iop_time time;
    iop_time interval;    /* until the next one; 0 from a replay that is not paced */
    const char *reason;   /* why it is down */
    iop_time clock_error; /* by which its time has been moved back */
};

#endif
