#include "tools/synth/workload.h"

#include "runtime/base/memory.h"

static struct iop_stream_plan steady(struct iop_random *random, int64_t low, int doublings,
                                     int64_t request) {
    return (struct iop_stream_plan){ iop_random_scale(random, low, doublings), request, 1, 1,
                                     false };
}

static struct iop_stream_plan input(struct iop_random *random, int64_t duration) {
    int64_t rate = iop_random_scale(random, 2 * IOP_MIB, 6);
    return (struct iop_stream_plan){ rate, IOP_MIB, iop_random_between(random, 5, 60), duration + 1,
                                     false };
}

static struct iop_stream_plan checkpoints(struct iop_random *random, int64_t duration,
                                          int64_t interval) {
    int64_t period = duration / iop_random_between(random, 3, 12);
    int64_t rate = iop_random_scale(random, 30 * IOP_MIB, 4);
    period = IOP_MAX(period, 5 * interval);
    return (struct iop_stream_plan){ rate, 4 * IOP_MIB, IOP_MIN(period / 10 + 1, 90), period,
                                     true };
}

struct iop_synth_workload iop_workload_draw(struct iop_random *random, int64_t nodes,
                                            int64_t duration, int64_t interval, bool busy) {
    struct iop_synth_workload job = { .kind = "idle", .requests_per_file = 2000 };
    int64_t draw = iop_random_between(random, 0, 99);
    if (draw < 5)
        return job;
    job.plan[IOP_READ] = busy ? steady(random, 256 * IOP_KIB, 4, IOP_MIB) : input(random, duration);
    if (draw < 50) {
        job.one_writer = nodes > 1 && draw >= 35;
        job.kind = job.one_writer ? "one_writer" : "checkpointer";
        job.plan[IOP_WRITE] = checkpoints(random, duration, interval);
    } else if (draw < 65) {
        job.kind = "streamer";
        job.plan[draw % 2] = steady(random, 2 * IOP_MIB, 4, IOP_MIB);
    } else if (draw < 75) {
        job.kind = "small_io";
        job.plan[draw % 2] = steady(random, 64 * IOP_KIB, 4, 256L << draw % 4);
        job.requests_per_file = 50;
    } else {
        job.kind = "quiet";
        job.plan[IOP_WRITE] = steady(random, 16, 6, 16 * IOP_KIB);
    }
    return job;
}

static int64_t bytes_by(const struct iop_stream_plan *plan, iop_time elapsed) {
    if (plan->rate == 0)
        return 0;
    int64_t ms = elapsed / 1000, period = plan->period * 1000, burst = plan->seconds * 1000;
    int64_t into = ms % period - (plan->at_end ? period - burst : 0);
    int64_t busy = ms / period * burst + IOP_MIN(IOP_MAX(into, 0), burst);
    return (busy / 1000 * plan->rate + busy % 1000 * plan->rate / 1000) / plan->request *
           plan->request;
}

void iop_workload_counters(const struct iop_synth_workload *workload, bool is_first_node,
                           iop_time elapsed, struct iop_counters *counters) {
    uint64_t files[IOP_DIRECTIONS];
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        const struct iop_stream_plan *plan = &workload->plan[d];
        bool takes_part = is_first_node || d == IOP_READ || !workload->one_writer;
        int64_t bytes = takes_part ? bytes_by(plan, elapsed) : 0;
        int64_t requests = bytes ? bytes / plan->request : 0;
        iop_counters_set(counters, IOP_READ_BYTES + d, (uint64_t)bytes);
        iop_counters_set(counters, IOP_READ_OPS + d, (uint64_t)requests);
        files[d] =
            (uint64_t)((requests + workload->requests_per_file - 1) / workload->requests_per_file);
    }
    iop_counters_set(counters, IOP_OPENS, files[IOP_READ] + files[IOP_WRITE]);
    iop_counters_set(counters, IOP_CLOSES, files[IOP_READ] + files[IOP_WRITE]);
    iop_counters_set(counters, IOP_READDIR, (files[IOP_READ] + 9) / 10);
    iop_counters_set(counters, IOP_INODE_UPDATE, files[IOP_WRITE]);
}
