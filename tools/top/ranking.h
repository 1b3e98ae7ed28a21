/* Turns one load record into the rows of `top`, grouped and sorted as the user chose. What the
 * named rows leave over gets rows too, so that they add up to the whole. */
#ifndef IOP_TOOLS_TOP_RANKING_H
#define IOP_TOOLS_TOP_RANKING_H

#include "runtime/base/memory.h"
#include "schemas/records/record.h"

/* The first six are what one can group by. */
enum iop_top_kind {
    IOP_TOP_JOB,
    IOP_TOP_USER,
    IOP_TOP_ACCOUNT,
    IOP_TOP_PROGRAM,
    IOP_TOP_TARGET,
    IOP_TOP_NODE,
    IOP_TOP_GROUPS,
    IOP_TOP_UNKNOWN_ID = IOP_TOP_GROUPS,
    IOP_TOP_OTHERS,
    IOP_TOP_UNATTRIBUTED,
    IOP_TOP_TOTAL,
};

/* The sorts are those of enum iop_ranking, and then this one, which only targets have. */
enum { IOP_TOP_BY_LATENCY = IOP_RANKINGS };

/* Both end with NULL. */
extern const char *const iop_top_groups[], *const iop_top_sorts[];

struct iop_top_choice {
    unsigned sort, group;
    uint64_t limit; /* of the named rows; 0 is none */
};

/* Its texts are the load's. */
struct iop_top_row {
    enum iop_top_kind kind;
    const char *id; /* of the job, user, account, program, target or node */
    struct iop_contributor who;
    enum iop_side side;
    double rate[IOP_COUNTER_COUNT]; /* by counter; NAN if it is not counted. A client's getxattr is
                                       0. */
    double amount[IOP_RANKINGS], share;
    double latency[3]; /* of reads, writes and metadata operations; of the total and of targets */
};

struct iop_top_ranking {
    struct iop_top_row *item;
    size_t count, capacity;
};

/* The total, then the named rows, then others and unattributed unless they are nothing. Free `item`
 * when done. */
struct iop_top_ranking iop_top_rank(const struct iop_load *load, struct iop_top_choice choice);

/* The most frequent metadata operation and its share of them. NULL and NAN without any. */
const char *iop_top_main_operation(const struct iop_top_row *row, double *share);

#endif
