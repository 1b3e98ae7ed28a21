/* One answer of mmpmon about one file system, whichever form it was printed in. */
#ifndef IOP_PRODUCERS_MMPMON_ANSWER_H
#define IOP_PRODUCERS_MMPMON_ANSWER_H

#include "runtime/plugin/contract.h"

/* In the order in which mmpmon prints them. */
enum iop_mmpmon_key {
    IOP_MMPMON_ADDRESS,
    IOP_MMPMON_NODE,
    IOP_MMPMON_RC,
    IOP_MMPMON_SECONDS,
    IOP_MMPMON_MICROSECONDS,
    IOP_MMPMON_CLUSTER,
    IOP_MMPMON_FS,
    IOP_MMPMON_DISKS,
    IOP_MMPMON_FIRST_COUNTER,
    IOP_MMPMON_KEYS = 16
};

struct iop_mmpmon_answer {
    const char *const *names;           /* of the keys, as this form spells them */
    const char *value[IOP_MMPMON_KEYS]; /* NULL where it is missing */
    bool is_sum;                        /* to io_s, which names no file system */
};

static inline void iop_mmpmon_start_reading(struct iop_reading *reading, bool unsure) {
    iop_reading_init(reading, unsure);
    reading->narrow = ~(IOP_BIT(IOP_READ_BYTES) | IOP_BIT(IOP_WRITE_BYTES));
}

/* 1 if the return code promises values, 0 if nothing is mounted, or -1 with the code's meaning. */
int iop_mmpmon_check_code(const struct iop_mmpmon_answer *answer, struct iop_error *err);

/* Completes the reading, which may be a reset, and emits it. */
int iop_mmpmon_give(const struct iop_mmpmon_answer *answer, const struct iop_producer_host *host,
                    struct iop_reading *reading, struct iop_error *err);

#endif
