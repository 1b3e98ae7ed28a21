/* Holds a target's entries against its total. What the total has beyond them is nobody's. But a
 * listing can skip an entry, and so the total also has two other uses: its surplus waits for a
 * while for an entry that has gone too early, and it shows whether an entry that comes with large
 * values has really done all that since the last listing. */
#ifndef IOP_RUNTIME_SERIES_TARGET_BALANCE_H
#define IOP_RUNTIME_SERIES_TARGET_BALANCE_H

#include "runtime/base/memory.h"
#include "schemas/records/input.h"

/* For how many listings in a row an entry may be skipped. */
enum { IOP_MOST_SKIPS = 3 };

/* A sample that is given later than the reading that it comes from. */
struct iop_deferred {
    struct iop_sample sample;
    char job[IOP_JOB_ID_LIMIT + 1];
    bool has_job;
    bool is_likely;  /* of a claim: it is granted unless the total rules it out */
    bool was_denied; /* by one total, which may just have been read before the entry */
};

struct iop_deferred_list {
    struct iop_deferred *item;
    size_t count, capacity;
};

/* Starts out zeroed. */
struct iop_balance {
    /* What entries have given, less what the total has shown and has not passed on. Values that
     * are negative as signed numbers are withheld. */
    struct iop_counters told;
    struct iop_deferred_list claims;
    struct iop_deferred_list withheld; /* at most one, for the names and the span */
    unsigned waits;                    /* totals in a row that were withheld */
};

/* An entry has done this much more only if its counters began anew. Returns false if there are too
 * many claims already. */
bool iop_balance_claim(struct iop_balance *balance, const struct iop_sample *sample,
                       bool is_likely);

/* Leaves of the total's increase what no entry has given or may yet give, and adds to `due` the
 * claims that this decides. */
void iop_balance_deduct(struct iop_balance *balance, struct iop_sample *total, bool awaits_entry,
                        struct iop_deferred_list *due);

/* No total will follow: adds to `due` all that was waiting for one. */
void iop_balance_conclude(struct iop_balance *balance, struct iop_deferred_list *due);

/* As iop_series_earliest. */
iop_time iop_balance_earliest(const struct iop_balance *balance, iop_time from, iop_time to);

void iop_balance_free(struct iop_balance *balance);

#endif
