/* The counters, declared once. A counter's place in this list is its number in messages and
 * saved state, so new ones go at the end. */
#ifndef IOP_SCHEMAS_COUNTERS_H
#define IOP_SCHEMAS_COUNTERS_H

#include <stdbool.h>
#include <stdint.h>

/* DATA counters are totals of their own, TIME is microseconds spent, META adds to meta_ops. */
#define IOP_COUNTER_LIST(DATA, TIME, META) \
    DATA(READ_BYTES, read_bytes)           \
    DATA(WRITE_BYTES, write_bytes)         \
    DATA(READ_OPS, read_ops)               \
    DATA(WRITE_OPS, write_ops)             \
    DATA(OPENS, opens)                     \
    DATA(CLOSES, closes)                   \
    TIME(READ_TIME, read_time_us)          \
    TIME(WRITE_TIME, write_time_us)        \
    TIME(META_TIME, meta_time_us)          \
    META(STAT, stat)                       \
    META(SETATTR, setattr)                 \
    META(CREATE, create)                   \
    META(UNLINK, unlink)                   \
    META(MKDIR, mkdir)                     \
    META(RMDIR, rmdir)                     \
    META(RENAME, rename)                   \
    META(LINK, link)                       \
    META(LOOKUP, lookup)                   \
    META(READDIR, readdir)                 \
    META(SYNC, sync)                       \
    META(TRUNCATE, truncate)               \
    META(STATFS, statfs)                   \
    META(GETXATTR, getxattr)               \
    META(SETXATTR, setxattr)               \
    META(INODE_UPDATE, inode_update)

#define IOP_BIT(number) (UINT64_C(1) << (number))
#define IOP_COUNTER_SKIP(id, name)
#define IOP_COUNTER_ENUM(id, name) IOP_##id,
#define IOP_COUNTER_BIT(id, name) | IOP_BIT(IOP_##id)

enum iop_counter {
    IOP_COUNTER_LIST(IOP_COUNTER_ENUM, IOP_COUNTER_ENUM, IOP_COUNTER_ENUM) IOP_COUNTER_COUNT
};

#define IOP_ALL_COUNTERS (IOP_BIT(IOP_COUNTER_COUNT) - 1)
#define IOP_TIME_COUNTERS (0 IOP_COUNTER_LIST(IOP_COUNTER_SKIP, IOP_COUNTER_BIT, IOP_COUNTER_SKIP))
#define IOP_META_COUNTERS (0 IOP_COUNTER_LIST(IOP_COUNTER_SKIP, IOP_COUNTER_SKIP, IOP_COUNTER_BIT))

/* A count that is not known. */
#define IOP_NO_COUNT UINT64_MAX

/* Runs the statement for the number `i` of each bit that is set in `mask`. */
#define IOP_EACH_BIT(i, mask)                 \
    for (uint64_t i##_rest = (mask), (i) = 0; \
         i##_rest && ((i) = (uint64_t)__builtin_ctzll(i##_rest), true); i##_rest &= i##_rest - 1)

/* Only the values whose bit is in `present` mean anything; the others need not be initialised. */
struct iop_counters {
    uint64_t present;
    uint64_t value[64];
};

static inline bool iop_counters_has(const struct iop_counters *counters, uint64_t counter) {
    return counters->present & IOP_BIT(counter);
}

/* The value, or `absent`. */
static inline uint64_t iop_counters_get(const struct iop_counters *counters, uint64_t counter,
                                        uint64_t absent) {
    return iop_counters_has(counters, counter) ? counters->value[counter] : absent;
}

static inline void iop_counters_set(struct iop_counters *counters, uint64_t counter,
                                    uint64_t value) {
    counters->present |= IOP_BIT(counter);
    counters->value[counter] = value;
}

static inline void iop_counters_copy(struct iop_counters *to, const struct iop_counters *from) {
    to->present = from->present;
    IOP_EACH_BIT (i, from->present)
        to->value[i] = from->value[i];
}

static inline void iop_counters_add(struct iop_counters *sum, const struct iop_counters *more) {
    IOP_EACH_BIT (i, more->present & ~sum->present)
        sum->value[i] = 0;
    sum->present |= more->present;
    IOP_EACH_BIT (i, more->present)
        sum->value[i] += more->value[i];
}

/* The bits of the counters that are above zero. */
static inline uint64_t iop_counters_nonzero(const struct iop_counters *counters) {
    uint64_t mask = 0;
    IOP_EACH_BIT (i, counters->present)
        mask |= (uint64_t)(counters->value[i] != 0) << i;
    return mask;
}

/* All metadata operations, or `absent` if the source counts none. */
static inline uint64_t iop_counters_meta(const struct iop_counters *counters, uint64_t absent) {
    uint64_t mask = counters->present & IOP_META_COUNTERS, sum = 0;
    IOP_EACH_BIT (i, mask)
        sum += counters->value[i];
    return mask ? sum : absent;
}

#endif
