/* The counters are declared here once, and their enum and names are made from the list. A counter's
 * place in this list is its number in messages and saved state, so new ones go at the end. */
#ifndef IOP_SCHEMAS_RECORDS_COUNTERS_H
#define IOP_SCHEMAS_RECORDS_COUNTERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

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

/* What can have a time of its own. */
#define IOP_OPERATION_LIST(X) \
    X(OPENS, open) X(CLOSES, close) IOP_COUNTER_LIST(IOP_COUNTER_SKIP, IOP_COUNTER_SKIP, X)

enum iop_counter {
    IOP_COUNTER_LIST(IOP_COUNTER_ENUM, IOP_COUNTER_ENUM, IOP_COUNTER_ENUM) IOP_COUNTER_COUNT
};

/* The counter of the microseconds spent in opens, closes, or one metadata operation. */
#define IOP_TIME_OF(operation) ((operation) + 32)

#define IOP_META_COUNTERS (0 IOP_COUNTER_LIST(IOP_COUNTER_SKIP, IOP_COUNTER_SKIP, IOP_COUNTER_BIT))
#define IOP_OPERATIONS (IOP_BIT(IOP_OPENS) | IOP_BIT(IOP_CLOSES) | IOP_META_COUNTERS)
#define IOP_OPERATION_TIMES (IOP_OPERATIONS << IOP_TIME_OF(0))
#define IOP_TIME_COUNTERS \
    (IOP_OPERATION_TIMES IOP_COUNTER_LIST(IOP_COUNTER_SKIP, IOP_COUNTER_BIT, IOP_COUNTER_SKIP))
#define IOP_ALL_COUNTERS ((IOP_BIT(IOP_COUNTER_COUNT) - 1) | IOP_OPERATION_TIMES)

enum { IOP_COUNTER_LIMIT = IOP_TIME_OF(IOP_COUNTER_COUNT) }; /* above every counter's number */
_Static_assert(IOP_COUNTER_LIMIT <= 64, "a mask has 64 bits");

/* Such as "open" or "stat"; NULL for a counter that is no operation. */
static inline const char *iop_operation_name(uint64_t counter) {
#define IOP_OPERATION_NAME(id, name) [IOP_##id] = #name,
    static const char *const names[IOP_COUNTER_COUNT] = { IOP_OPERATION_LIST(IOP_OPERATION_NAME) };
    return names[counter];
}

/* A histogram of request sizes is a set of counters too. Bucket k of a direction has the requests
 * of more than 2^(k-1) and at most 2^k bytes. */
enum { IOP_SIZE_BUCKETS = 32 };
#define IOP_SIZE_BUCKET(direction, k) ((direction) * IOP_SIZE_BUCKETS + (k))

/* clang-format off */
#define IOP_SIZE_LIST(X, d) \
    X(d, 0, 1) X(d, 1, 2) X(d, 2, 4) X(d, 3, 8) X(d, 4, 16) X(d, 5, 32) X(d, 6, 64) X(d, 7, 128) \
    X(d, 8, 256) X(d, 9, 512) X(d, 10, 1024) X(d, 11, 2048) X(d, 12, 4096) X(d, 13, 8192) \
    X(d, 14, 16384) X(d, 15, 32768) X(d, 16, 65536) X(d, 17, 131072) X(d, 18, 262144) \
    X(d, 19, 524288) X(d, 20, 1048576) X(d, 21, 2097152) X(d, 22, 4194304) X(d, 23, 8388608) \
    X(d, 24, 16777216) X(d, 25, 33554432) X(d, 26, 67108864) X(d, 27, 134217728) \
    X(d, 28, 268435456) X(d, 29, 536870912) X(d, 30, 1073741824) X(d, 31, 2147483648)
/* clang-format on */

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

/* Adds to a counter that may not be there yet. The sum stops at the largest count. */
static inline void iop_counters_raise(struct iop_counters *counters, uint64_t counter,
                                      uint64_t amount) {
    uint64_t sum = iop_counters_get(counters, counter, 0) + amount;
    iop_counters_set(counters, counter, sum < amount || sum > INT64_MAX ? INT64_MAX : sum);
}

/* Adds to the time of one of IOP_OPERATIONS, and so to that of all metadata operations. */
static inline void iop_counters_spend(struct iop_counters *counters, uint64_t operation,
                                      uint64_t microseconds) {
    iop_counters_raise(counters, IOP_TIME_OF(operation), microseconds);
    if (IOP_BIT(operation) & IOP_META_COUNTERS)
        iop_counters_raise(counters, IOP_META_TIME, microseconds);
}

/* Nearly every source has the first counters, so they are moved as a block and not bit by bit. */
enum { IOP_COMMON_COUNT = IOP_CLOSES + 1 };
#define IOP_COMMON_COUNTERS (IOP_BIT(IOP_COMMON_COUNT) - 1)

static inline bool iop_has_common_counters(uint64_t present) {
    return (present & IOP_COMMON_COUNTERS) == IOP_COMMON_COUNTERS;
}

static inline void iop_counters_copy(struct iop_counters *to, const struct iop_counters *from) {
    uint64_t rest = to->present = from->present;
    if (iop_has_common_counters(rest)) {
        memcpy(to->value, from->value, IOP_COMMON_COUNT * sizeof *to->value);
        rest -= IOP_COMMON_COUNTERS;
    }
    IOP_EACH_BIT (i, rest)
        to->value[i] = from->value[i];
}

static inline size_t iop_bit_count(uint64_t mask) {
    return mask ? (size_t)__builtin_popcountll(mask) : 0;
}

/* Puts the values side by side, for keeping many sets. Both return the place after the last. */
static inline uint64_t *iop_counters_store(const struct iop_counters *counters, uint64_t *values) {
    uint64_t rest = counters->present;
    if (iop_has_common_counters(rest)) {
        memcpy(values, counters->value, IOP_COMMON_COUNT * sizeof *values);
        values += IOP_COMMON_COUNT;
        rest -= IOP_COMMON_COUNTERS;
    }
    IOP_EACH_BIT (i, rest)
        *values++ = counters->value[i];
    return values;
}

static inline const uint64_t *iop_counters_load(struct iop_counters *counters, uint64_t present,
                                                const uint64_t *values) {
    uint64_t rest = counters->present = present;
    if (iop_has_common_counters(rest)) {
        memcpy(counters->value, values, IOP_COMMON_COUNT * sizeof *values);
        values += IOP_COMMON_COUNT;
        rest -= IOP_COMMON_COUNTERS;
    }
    IOP_EACH_BIT (i, rest)
        counters->value[i] = *values++;
    return values;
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
    uint64_t mask = 0, rest = counters->present;
    if ((rest & IOP_COMMON_COUNTERS) == IOP_COMMON_COUNTERS) {
        for (size_t i = IOP_COMMON_COUNT; i-- > 0;)
            mask = 2 * mask + (counters->value[i] != 0);
        rest -= IOP_COMMON_COUNTERS;
    }
    IOP_EACH_BIT (i, rest)
        mask |= (uint64_t)(counters->value[i] != 0) << i;
    return mask;
}

/* Or 0 if there is none. */
static inline uint64_t iop_counters_highest(const struct iop_counters *counters) {
    uint64_t highest = 0;
    IOP_EACH_BIT (i, counters->present)
        highest = counters->value[i] > highest ? counters->value[i] : highest;
    return highest;
}

/* All metadata operations, or `absent` if the source counts none. */
static inline uint64_t iop_counters_meta(const struct iop_counters *counters, uint64_t absent) {
    uint64_t mask = counters->present & IOP_META_COUNTERS, sum = 0;
    IOP_EACH_BIT (i, mask)
        sum += counters->value[i];
    return mask ? sum : absent;
}

#endif
