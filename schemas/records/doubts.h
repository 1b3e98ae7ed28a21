/* A doubt is a reason why a figure is an estimate. docs/metrics.md explains each. */
#ifndef IOP_SCHEMAS_RECORDS_DOUBTS_H
#define IOP_SCHEMAS_RECORDS_DOUBTS_H

/* A doubt's place in this list is its bit in saved state, so new ones go at the end. */
/* clang-format off */
#define IOP_DOUBT_LIST(X)          \
    X(SHARED_NODE, shared_node)    \
    X(EDGE_SAMPLES, edge_samples)  \
    X(AMBIGUOUS_ID, ambiguous_id)  \
    X(JOB_FEED, job_feed_behind)   \
    X(NOT_OBSERVED, not_observed)  \
    X(RESET, reset)                \
    X(LOWER_BOUND, lower_bound)    \
    X(LATE_DATA, late_data)        \
    X(AFTER_END, after_end)        \
    X(SHARED_HEAT_MAP, shared_heat_map)
/* clang-format on */

#define IOP_DOUBT_NUMBER(id, name) IOP_DOUBT_NUMBER_##id,
#define IOP_DOUBT_BIT(id, name) IOP_DOUBT_##id = 1 << IOP_DOUBT_NUMBER_##id,

enum { IOP_DOUBT_LIST(IOP_DOUBT_NUMBER) IOP_DOUBTS };

enum iop_doubt {
    IOP_DOUBT_LIST(IOP_DOUBT_BIT)
    /* The bytes may be somebody else's, so they do not count toward `bytes_low`. */
    IOP_DOUBTS_OF_OWNER = IOP_DOUBT_SHARED_NODE | IOP_DOUBT_EDGE_SAMPLES | IOP_DOUBT_AMBIGUOUS_ID |
                          IOP_DOUBT_JOB_FEED | IOP_DOUBT_AFTER_END,
    /* Bytes may be missing, so there is no `bytes_high`. */
    IOP_DOUBTS_OF_AMOUNT = IOP_DOUBT_NOT_OBSERVED | IOP_DOUBT_RESET | IOP_DOUBT_LOWER_BOUND,
};

#endif
