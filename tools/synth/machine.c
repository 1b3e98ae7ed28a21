#include "tools/synth/machine.h"

#include "tools/synth/archive.h"

/* Chances per reading. */
enum { MISSED_ONE_IN = 500, RESET_ONE_IN = 4000, BACKGROUND_ONE_IN = 10 };

struct machine_node {
    struct iop_synth_job *job[2]; /* the previous one, and the latest */
    iop_time free_at, last_read;
    bool missed;
    struct iop_counters counters;
};

struct machine {
    struct iop_synth *synth;
    struct iop_random random;
    struct iop_synth_archive archive;
    struct machine_node *nodes;
    iop_time last_tick;
    struct iop_counters all, outside_jobs;
};

static void let_go(struct machine *machine, struct iop_synth_job *job) {
    if (job && --job->holders == 0) {
        iop_archive_job(&machine->archive, job);
        free(job);
    }
}

static void start_job(struct machine *machine, size_t first, size_t count, iop_time tick) {
    struct iop_random *random = &machine->random;
    int64_t interval = machine->synth->interval / IOP_SECOND + 1;
    int64_t start = tick / IOP_SECOND + iop_random_between(random, 1, interval - 1);
    int64_t seconds = iop_random_scale(random, 900, 7);
    seconds = IOP_MIN(IOP_MAX(seconds, 4 * interval), machine->last_tick / IOP_SECOND - start);
    if (seconds < 4 * interval)
        return;
    struct iop_synth_job *job = iop_alloc(sizeof *job);
    job->id = 100000 + ++machine->synth->jobs;
    job->user = iop_random_scale(random, 1, 6);
    job->start = start * IOP_SECOND;
    job->end = job->start + seconds * IOP_SECOND;
    job->first_node = first;
    job->nodes = job->holders = count;
    job->workload =
        iop_workload_draw(random, (int64_t)count, seconds, interval, machine->synth->busy);
    job->exact = true;
    int64_t pause = iop_random_one_in(random, 3) ? 0 : iop_random_scale(random, interval, 3);
    for (struct machine_node *node = machine->nodes + first; count-- > 0; node++) {
        let_go(machine, node->job[0]);
        node->job[0] = node->job[1];
        node->job[1] = job;
        node->free_at = job->end + pause * IOP_SECOND;
    }
}

/* Fills runs of free neighbours with jobs whose widths are powers of two. A lone free node often
 * waits for its neighbours, or the machine would crumble into one-node jobs. */
static void schedule(struct machine *machine, iop_time tick) {
    for (size_t first = 0, total = machine->synth->nodes; first < total;) {
        size_t free_nodes = 0;
        if (machine->nodes[first].free_at > tick) {
            first++;
            continue;
        }
        size_t wanted = (size_t)1 << iop_random_between(&machine->random, 0, 6);
        while (free_nodes < wanted && first + free_nodes < total &&
               machine->nodes[first + free_nodes].free_at <= tick)
            free_nodes++;
        if ((free_nodes == wanted && wanted > 2) || iop_random_one_in(&machine->random, 12))
            start_job(machine, first, free_nodes, tick);
        first += free_nodes;
    }
}

static bool overlaps(const struct iop_synth_job *job, const struct machine_node *node,
                     iop_time time) {
    return job && job->start < time && job->end > node->last_read;
}

static void add_job_work(struct iop_synth_job *job, size_t index, iop_time from, iop_time to,
                         struct iop_counters *work) {
    struct iop_counters before, after;
    before.present = after.present = 0;
    bool is_first = index == job->first_node;
    iop_workload_counters(&job->workload, is_first, IOP_MAX(from - job->start, 0), &before);
    iop_workload_counters(&job->workload, is_first, IOP_MIN(to, job->end) - job->start, &after);
    IOP_EACH_BIT (i, after.present)
        after.value[i] -= before.value[i];
    iop_counters_add(&job->done, &after);
    iop_counters_add(work, &after);
}

static void work_since_last_reading(struct machine *machine, size_t index, iop_time time,
                                    struct iop_counters *work) {
    struct machine_node *node = &machine->nodes[index];
    size_t jobs = 0;
    work->present = 0;
    for (size_t i = 0; i < IOP_COUNT_OF(node->job); i++) {
        if (overlaps(node->job[i], node, time)) {
            add_job_work(node->job[i], index, node->last_read, time, work);
            jobs++;
        }
    }
    if (jobs == 2 && iop_counters_nonzero(work))
        node->job[0]->exact = node->job[1]->exact = false;
    if (jobs == 0 && iop_random_one_in(&machine->random, BACKGROUND_ONE_IN)) {
        uint64_t requests = (uint64_t)iop_random_scale(&machine->random, 4, 6);
        iop_counters_set(work, IOP_READ_OPS, requests);
        iop_counters_set(work, IOP_READ_BYTES, requests << 16);
        iop_counters_add(&machine->outside_jobs, work);
    }
    iop_counters_add(&machine->all, work);
}

static void zero(struct iop_counters *counters) {
    memset(counters->value, 0, sizeof counters->value);
    counters->present = IOP_BIT(IOP_COUNTER_COUNT) - 1;
}

/* Faults are placed where they lose no bytes, so that the truth can be met exactly. */
static void read_node(struct machine *machine, size_t index, iop_time time) {
    struct machine_node *node = &machine->nodes[index];
    const struct iop_synth_job *job = node->job[1];
    bool mid_job =
        job && job->start < node->last_read && time + 2 * machine->synth->interval < job->end;
    node->missed = !node->missed && mid_job && iop_random_one_in(&machine->random, MISSED_ONE_IN);
    if (node->missed)
        return;
    struct iop_counters work;
    work_since_last_reading(machine, index, time, &work);
    bool shows = iop_counters_get(&work, IOP_READ_BYTES, 0) < node->counters.value[IOP_READ_BYTES];
    if (shows && iop_random_one_in(&machine->random, RESET_ONE_IN))
        zero(&node->counters); /* the daemon restarted */
    iop_counters_add(&node->counters, &work);
    iop_archive_reading(&machine->archive, index, time, &node->counters);
    if (iop_random_one_in(&machine->random, RESET_ONE_IN)) {
        zero(&node->counters);
        iop_archive_reading(&machine->archive, index, time, NULL);
    }
    node->last_read = time;
    machine->synth->readings++;
}

/* Some start just short of where their 32-bit counters wrap. */
static void boot_node(struct machine *machine, size_t index, iop_time time) {
    struct machine_node *node = &machine->nodes[index];
    zero(&node->counters);
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        uint64_t ops = (uint64_t)iop_random_scale(&machine->random, 1000, 10);
        node->counters.value[IOP_READ_BYTES + d] = ops << 20;
        node->counters.value[IOP_READ_OPS + d] = index % 4 ? ops : UINT32_MAX - ops;
    }
    iop_archive_reading(&machine->archive, index, time, &node->counters);
    node->last_read = time;
    machine->synth->readings++;
}

static void simulate(struct machine *machine, struct iop_meter meter) {
    const struct iop_synth *synth = machine->synth;
    for (iop_time tick = synth->start; tick <= machine->last_tick; tick += synth->interval) {
        if (tick > synth->start)
            schedule(machine, tick);
        /* Each node reads at a moment of its own in the interval. */
        for (size_t i = 0; i < synth->nodes; i++)
            (tick == synth->start ? boot_node : read_node)(
                machine, i, tick + synth->interval * (iop_time)i / (iop_time)synth->nodes);
        meter.show(meter.context, "writing", (uint64_t)(tick - synth->start),
                   (uint64_t)synth->duration);
    }
    for (size_t i = 0; i < 2 * synth->nodes; i++)
        let_go(machine, machine->nodes[i % synth->nodes].job[i / synth->nodes]);
    iop_archive_totals(&machine->archive, &machine->all, &machine->outside_jobs);
}

int iop_synthesise(struct iop_synth *synth, struct iop_meter meter, struct iop_error *err) {
    struct machine machine = {
        .synth = synth,
        .random = { synth->seed },
        .nodes = iop_alloc(synth->nodes * sizeof(struct machine_node)),
        .last_tick = synth->start + (synth->duration / synth->interval - 1) * synth->interval,
    };
    int rc = iop_archive_open(&machine.archive, synth, err);
    if (rc == 0)
        simulate(&machine, meter);
    free(machine.nodes);
    return iop_archive_close(&machine.archive, err) | rc;
}
