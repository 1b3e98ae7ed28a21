/* A record is anything that passes between plugins. It has a type and points to a body, so that one
 * callback can take them all. */
#ifndef IOP_SCHEMAS_RECORDS_RECORD_H
#define IOP_SCHEMAS_RECORDS_RECORD_H

#include "schemas/records/access.h"
#include "schemas/records/darshan.h"
#include "schemas/records/doubts.h"
#include "schemas/records/flows.h"
#include "schemas/records/incident.h"
#include "schemas/records/input.h"
#include "schemas/records/probe.h"
#include "schemas/records/results.h"
#include "schemas/records/signature.h"
#include "schemas/records/trends.h"

/* A run's row in the table of runs has changed. */
struct iop_run_change {
    const struct iop_run_row *run;
    uint32_t slot;
    bool forgotten; /* the row goes after this, and the slot may then stand for another run */
};

/* One run's part of a sample. */
struct iop_share {
    uint32_t slot;
    uint32_t node;       /* index into the run's nodes; unused on the server side */
    iop_time begin, end; /* what the share is spread over */
    double fraction;     /* the unrounded part of the sample */
    /* A counter's rate is the sample's value over this, exactly. 0 gives no rate. */
    iop_time divisor;
    uint32_t doubts;                     /* of enum iop_doubt */
    const struct iop_counters *counters; /* the rounded part */
};

/* What a sample's raw job id tells. An unknown text is NULL. */
struct iop_origin {
    const char *job, *user, *host, *program;
};

/* A sample, and who did it. */
struct iop_attribution {
    const struct iop_sample *sample;
    struct iop_origin origin;
    bool overlong; /* too long to give a rate or to count as observed */
    /* While a job feed is behind, a sample comes twice: first with the jobs that are known so far,
     * and again when they all are. */
    bool provisional, repeated;
    bool is_slow; /* its node is read so much less often than the others that it is always late */
    const struct iop_share *shares;
    size_t share_count;
    const struct iop_counters *unattributed; /* NULL if the runs got all of it */
    struct iop_flows flows;
};

/* No sample that is still expected on this file system and side begins before `time`. */
struct iop_watermark {
    const struct iop_name *fs;
    enum iop_side side;
    iop_time time;
    bool paced;         /* someone may be watching, so results for open windows are worth sending */
    bool deserted;      /* the last reporter has left, so it may not move again */
    bool forgotten;     /* the file system has been gone for long, so its state can go too */
    iop_time settled;   /* at most `time`; no provisional sample begins before it */
    iop_time revisable; /* rates from here on are kept so that late samples can change them */
};

/* What the host tells a live stream beside its input. It too comes from the log. */
struct iop_host_notice {
    enum { IOP_NOTICE_REJECT, IOP_NOTICE_QUIET } kind;
    /* Of a quiet partition: the latest progress that any partition has had. */
    iop_time heard; /* its arrival, or 0 */
    iop_time interval;
    bool has_left;
};

enum iop_record_type {
    /* from sources */
    IOP_READING,
    IOP_SAMPLE,
    IOP_JOB,
    IOP_PROGRESS,
    IOP_GAUGE,
    IOP_ACCESS,
    IOP_PROBE,
    /* between processors */
    IOP_RUN_CHANGE,
    IOP_ATTRIBUTION,
    IOP_WATERMARK,
    IOP_NOTICE,
    IOP_END, /* no more input: give results for whatever is open */
    /* results */
    IOP_RUN,
    IOP_PROFILE,
    IOP_LOAD,
    IOP_TOTALS,
    IOP_FULLNESS,
    IOP_ALERT,
    IOP_INCIDENT,
    IOP_HEALTH,
    IOP_OBSERVATION,
    IOP_TREND,
    IOP_SHIFT,
    IOP_REGION,
    IOP_CORRELATION,
    IOP_TRANSIENT,
    IOP_CAUSE,
    IOP_SIGNATURE,
    IOP_LAYOUT,
    IOP_TRACE,
    IOP_DARSHAN_LOG,
    IOP_RECORD_TYPES
};

#define IOP_INPUT_TYPES                                                                    \
    (IOP_BIT(IOP_SAMPLE) | IOP_BIT(IOP_JOB) | IOP_BIT(IOP_PROGRESS) | IOP_BIT(IOP_GAUGE) | \
     IOP_BIT(IOP_PROBE))
#define IOP_TREND_TYPES (IOP_BIT(IOP_CAUSE + 1) - IOP_BIT(IOP_TREND))
#define IOP_SIGNATURE_TYPES (IOP_BIT(IOP_SIGNATURE) | IOP_BIT(IOP_LAYOUT) | IOP_BIT(IOP_TRACE))
#define IOP_RESULT_TYPES (IOP_BIT(IOP_RECORD_TYPES) - IOP_BIT(IOP_RUN))

struct iop_record {
    enum iop_record_type type;
    union {
        const void *body;
        const struct iop_reading *reading;
        const struct iop_sample *sample;
        const struct iop_job *job;
        const struct iop_progress *progress;
        const struct iop_gauge *gauge;
        const struct iop_probe *probe;
        const struct iop_access *access;
        const struct iop_run_change *run_change;
        const struct iop_attribution *attribution;
        const struct iop_watermark *watermark;
        const struct iop_host_notice *notice;
        const struct iop_run_result *run;
        const struct iop_profile *profile;
        const struct iop_load *load;
        const struct iop_totals *totals;
        const struct iop_fullness *fullness;
        const struct iop_alert *alert;
        const struct iop_incident *incident;
        const struct iop_health *health;
        const struct iop_observed_probe *observation;
        const struct iop_trend *trend;
        const struct iop_shift *shift;
        const struct iop_region *region;
        const struct iop_correlation *correlation;
        const struct iop_transient *transient;
        const struct iop_cause *cause;
        const struct iop_signature *signature;
        const struct iop_layout_advice *layout;
        const struct iop_trace_summary *trace;
        const struct iop_darshan_log *darshan_log;
    };
    const char *stream; /* of a result: the replay that it came from, or NULL if it is live */
};

/* Where records go. */
struct iop_output {
    void (*take)(void *context, const struct iop_record *record);
    void *context;
};

static inline void iop_emit(const struct iop_output *out, enum iop_record_type type,
                            const void *body) {
    out->take(out->context, &(struct iop_record){ .type = type, .body = body });
}

static inline const char *iop_side_name(enum iop_side side) {
    return side == IOP_SERVER ? "server" : "client";
}

#endif
