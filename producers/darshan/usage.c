#include "producers/darshan/usage.h"

#include "runtime/parsing/benchmarks.h"

#include <math.h>

static void raise_count(uint64_t *sum, uint64_t more) {
    *sum = IOP_MIN(*sum + more, (uint64_t)INT64_MAX);
}

/* Darshan does not say which direction the other time was spent for, so each gets its share. */
static double seconds_of(const struct iop_darshan_record *record, enum iop_direction direction) {
    double both = record->spent[IOP_READ] + record->spent[IOP_WRITE];
    double all = record->rank < 0 ? record->slowest_rank : both + record->meta_spent;
    return both > 0 ? all * record->spent[direction] / both : 0;
}

static void add_flow(struct iop_darshan_flow *flow, const struct iop_darshan_record *record,
                     enum iop_direction direction) {
    size_t length = strlen(record->id);
    flow->first =
        flow->bytes ? fmin(flow->first, record->first[direction]) : record->first[direction];
    flow->last = fmax(flow->last, record->last[direction]);
    raise_count(&flow->bytes, record->bytes[direction]);
    if (record->rank < 0 || iop_map_get(&flow->files, record->id, length))
        raise_count(&flow->shared_bytes, record->bytes[direction]);
    iop_map_put(&flow->files, record->id, length, flow);
    if (record->rank < 0)
        flow->shared_seconds += seconds_of(record, direction);
    else
        IOP_AT(flow->rank_seconds, (size_t)record->rank) += seconds_of(record, direction);
}

void iop_darshan_add(struct iop_darshan_usage *usage, const struct iop_darshan_record *record) {
    raise_count(&usage->opens, record->opens);
    raise_count(&usage->stats, record->stats);
    for (enum iop_direction direction = 0; direction < IOP_DIRECTIONS; direction++) {
        raise_count(&usage->flow[direction].ops, record->ops[direction]);
        if (record->bytes[direction] > 0)
            add_flow(&usage->flow[direction], record, direction);
    }
}

/* By bytes, in such a way that the two parts add up. */
static uint64_t part_of(const struct iop_darshan_usage *usage, uint64_t count,
                        enum iop_direction direction) {
    double read = (double)usage->flow[IOP_READ].bytes;
    double share = read / (read + (double)usage->flow[IOP_WRITE].bytes);
    uint64_t of_reads = IOP_MIN(count, (uint64_t)round((double)count * share));
    return direction == IOP_READ ? of_reads : count - of_reads;
}

/* The rate is Darshan's own estimate: the bytes over the I/O time of the slowest rank. */
void iop_darshan_describe(const struct iop_darshan_usage *usage, enum iop_direction direction,
                          iop_time job_start, struct iop_probe *probe) {
    const struct iop_darshan_flow *flow = &usage->flow[direction];
    double slowest = 0;
    IOP_EACH (seconds, flow->rank_seconds)
        slowest = fmax(slowest, *seconds);
    probe->op = direction == IOP_READ ? "read" : "write";
    probe->start = job_start + llround(flow->first * 1e6);
    probe->end = job_start + llround(fmax(flow->first, flow->last) * 1e6);
    probe->rate = (double)flow->bytes / (flow->shared_seconds + slowest);
    probe->bytes = flow->bytes;
    probe->ops = flow->ops;
    probe->opens = part_of(usage, usage->opens, direction);
    probe->stats = part_of(usage, usage->stats, direction);
    probe->transfer = flow->bytes / IOP_MAX(flow->ops, 1);
    probe->motif = iop_motif_name(flow->shared_bytes >= (flow->bytes + 1) / 2, probe->transfer);
}

void iop_darshan_free(struct iop_darshan_usage *usage) {
    free(usage->mount);
    free(usage->fs);
    for (size_t i = 0; i < IOP_DIRECTIONS; i++) {
        free(usage->flow[i].rank_seconds.item);
        iop_map_free(&usage->flow[i].files);
    }
}
