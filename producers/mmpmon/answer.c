#include "producers/mmpmon/answer.h"

#include "runtime/base/scan.h"

static const enum iop_counter counters[IOP_MMPMON_KEYS - IOP_MMPMON_FIRST_COUNTER] = {
    IOP_READ_BYTES, IOP_WRITE_BYTES, IOP_OPENS,   IOP_CLOSES,
    IOP_READ_OPS,   IOP_WRITE_OPS,   IOP_READDIR, IOP_INODE_UPDATE,
};

enum { RC_OK, RC_NOTHING_MOUNTED };

static const char *meaning_of(uint64_t code) {
    static const struct {
        uint64_t code;
        const char *meaning;
    } codes[] = {
        { 2, "it does not know a node of the node list" },
        { 13, "a node of the node list is in another cluster" },
        { 16, "the histograms are busy" },
        { 17, "a node is in the node list already" },
        { 22, "the histogram's ranges are wrong" },
        { 233, "a node of the node list has not joined the cluster" },
        { 668, "the cluster has lost its quorum" },
    };
    for (size_t i = 0; i < IOP_COUNT_OF(codes); i++)
        if (codes[i].code == code)
            return codes[i].meaning;
    return "its meaning is not documented";
}

static int missing(const struct iop_mmpmon_answer *answer, size_t key, struct iop_error *err) {
    return iop_fail(err, "%s is missing, as if the line had been cut short", answer->names[key]);
}

static int take_number(const struct iop_mmpmon_answer *answer, size_t key, uint64_t limit,
                       uint64_t *number, struct iop_error *err) {
    const char *text = answer->value[key];
    if (!text)
        return missing(answer, key, err);
    if (!iop_scan_count(text, number))
        return iop_fail(err, "%s is not a count: \"%.40s\"", answer->names[key], text);
    if (*number >= limit)
        return iop_fail(err, "%s is out of range: %s", answer->names[key], text);
    return 0;
}

static int take_name(const struct iop_mmpmon_answer *answer, size_t key, struct iop_names *names,
                     const struct iop_name **name, struct iop_error *err) {
    return answer->value[key] ? iop_intern_checked(names, answer->value[key], name, err)
                              : missing(answer, key, err);
}

static int take_counters(const struct iop_mmpmon_answer *answer, struct iop_reading *reading,
                         struct iop_error *err) {
    for (size_t key = IOP_MMPMON_FIRST_COUNTER; key < IOP_MMPMON_KEYS; key++) {
        uint64_t count = 0;
        if (take_number(answer, key, UINT64_MAX, &count, err) != 0)
            return -1;
        iop_counters_set(&reading->counters, counters[key - IOP_MMPMON_FIRST_COUNTER], count);
    }
    return 0;
}

static int take_fs(const struct iop_mmpmon_answer *answer, struct iop_names *names,
                   struct iop_reading *reading, struct iop_error *err) {
    if (answer->is_sum) {
        reading->fs = iop_intern_text(names, IOP_ALL_GPFS);
        return 0;
    }
    if (answer->value[IOP_MMPMON_CLUSTER] &&
        take_name(answer, IOP_MMPMON_CLUSTER, names, &reading->cluster, err) != 0)
        return -1;
    return take_name(answer, IOP_MMPMON_FS, names, &reading->fs, err);
}

int iop_mmpmon_check_code(const struct iop_mmpmon_answer *answer, struct iop_error *err) {
    uint64_t code = 0;
    if (take_number(answer, IOP_MMPMON_RC, UINT64_MAX, &code, err) != 0)
        return -1;
    if (code == RC_OK || code == RC_NOTHING_MOUNTED)
        return code == RC_OK;
    return iop_fail(err, "mmpmon answered with error code %s: %s", answer->value[IOP_MMPMON_RC],
                    meaning_of(code));
}

int iop_mmpmon_give(const struct iop_mmpmon_answer *answer, const struct iop_producer_host *host,
                    struct iop_reading *reading, struct iop_error *err) {
    uint64_t seconds = 0, microseconds = 0;
    if (take_number(answer, IOP_MMPMON_SECONDS, IOP_TIME_LIMIT / IOP_SECOND, &seconds, err) != 0 ||
        take_number(answer, IOP_MMPMON_MICROSECONDS, IOP_SECOND, &microseconds, err) != 0)
        return -1;
    reading->time = (iop_time)seconds * IOP_SECOND + (iop_time)microseconds;
    if (reading->kind != IOP_READING_RESET && (take_counters(answer, reading, err) != 0 ||
                                               take_fs(answer, host->names, reading, err) != 0))
        return -1;
    if (take_name(answer, IOP_MMPMON_NODE, host->names, &reading->node, err) != 0)
        return -1;
    iop_emit(&host->out, IOP_READING, reading);
    return 0;
}
