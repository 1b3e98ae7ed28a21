/* Keeps a window for each job on each file system, and says when its profile goes out. */
#include "processors/profile/report.h"
#include "processors/profile/sweep.h"
#include "runtime/plugin/facts.h"
#include "runtime/util/calendar.h"

/* A long job's profile changes slowly and is large, so it goes out less often. */
enum { YOUNG_PERIODS = 60, OLD_STRIDE = 6 };

struct run {
    struct iop_run_facts facts; /* without `job` if the slot is free */
    struct iop_hosts nodes;
    bool inferred, shared_nodes;
};

struct profile {
    uint64_t threshold, small;
    iop_time period;
    const char *strategy; /* its name, for the profiles */
    bool has_timelines;   /* someone reads them, or may after a restart */
    IOP_VECTOR(struct run) runs;
    struct iop_lanes lanes;
};

static const struct iop_option options[] = {
    { IOP_OPTION(profile, threshold, SIZE), .fallback = "1MiB",
      .help = "A node is active while it moves more than this per second." },
    { IOP_OPTION(profile, small, SIZE), .fallback = "4KiB",
      .help = "Requests of at most this size are small." },
    { IOP_OPTION(profile, period, DURATION), .fallback = "10s", .min = 1000, .max = IOP_DAY,
      .help = "How often a running job's profile is sent; after 60 periods, every sixth." },
    { 0 },
};

static void update_window(struct profile *self, struct iop_sweep *sweep, uint32_t slot) {
    const struct run *run = &self->runs.item[slot];
    struct iop_window **window = &IOP_AT(sweep->windows, slot);
    if (!*window) {
        *window = iop_alloc(sizeof **window);
        (*window)->slot = slot;
        (*window)->is_server = sweep->key.side == IOP_SERVER;
        (*window)->has_timeline = self->has_timelines;
        (*window)->threshold = self->threshold;
        (*window)->small = self->small;
        (*window)->start = (*window)->end = IOP_NO_TIME;
    }
    if (sweep->key.side == IOP_CLIENT)
        iop_window_set_width(*window, run->nodes.count);
    iop_sweep_schedule(sweep, *window, run->facts.start, run->facts.end);
}

/* Every job gets a window at once, because coverage needs the traffic at its start. */
static struct iop_sweep *sweep_of(struct profile *self, const struct iop_name *fs,
                                  enum iop_side side) {
    struct iop_sweep *sweep = iop_lanes_find(&self->lanes, fs, side);
    if (sweep)
        return sweep;
    sweep = iop_lanes_get(&self->lanes, fs, side, sizeof *sweep);
    for (uint32_t slot = 0; slot < self->runs.count; slot++)
        if (self->runs.item[slot].facts.job)
            update_window(self, sweep, slot);
    return sweep;
}

static void report(const struct profile *self, const struct iop_processor_host *host,
                   const struct iop_sweep *sweep, struct iop_window *window, iop_time interim) {
    const struct run *run = &self->runs.item[window->slot];
    iop_report(host,
               &(struct iop_report_subject){ .lane = &sweep->key,
                                             .run = &run->facts,
                                             .nodes = window->is_server ? &sweep->roster.names
                                                                        : &run->nodes,
                                             .strategy = self->strategy,
                                             .shared_nodes = run->shared_nodes,
                                             .interim = interim },
               window);
}

static int compare_slots(const void *a, const void *b, void *context) {
    const struct run *runs = context;
    const struct iop_run_facts *x = &runs[*(const uint32_t *)a].facts,
                               *y = &runs[*(const uint32_t *)b].facts;
    int order = x->end != y->end ? IOP_COMPARE(x->end, y->end) : IOP_COMPARE(x->start, y->start);
    return order ? order : iop_compare_text(x->job, y->job);
}

/* Rules compare a run with those before it, so jobs that end together must come in one order. */
static void report_closed(const struct profile *self, const struct iop_processor_host *host,
                          struct iop_sweep *sweep) {
    if (sweep->closed.count > 1)
        qsort_r(sweep->closed.item, sweep->closed.count, sizeof *sweep->closed.item, compare_slots,
                self->runs.item);
    IOP_EACH (slot, sweep->closed) {
        struct iop_window *window = sweep->windows.item[*slot];
        if (window && window->revised && window->final)
            report(self, host, sweep, window, 0);
        else if (window)
            window->revised = false;
    }
    sweep->closed.count = 0;
}

static void report_running(const struct profile *self, const struct iop_processor_host *host,
                           struct iop_sweep *sweep, iop_time time, bool all) {
    IOP_EACH (item, sweep->windows) {
        struct iop_window *window = *item;
        if (!window || !window->opened || window->final || (!all && time < window->next_report))
            continue;
        /* A job known only from its samples may have ended with the last of them. */
        if (!self->runs.item[window->slot].inferred)
            iop_sweep_catch_up(sweep, window, time);
        report(self, host, sweep, window, 0);
        if (time - window->start >= YOUNG_PERIODS * self->period)
            window->next_report =
                iop_round_down(time, OLD_STRIDE * self->period) + OLD_STRIDE * self->period;
    }
}

/* At every one of their times, so that they are the same however the watermark jumps. */
static void report_interim(const struct profile *self, const struct iop_processor_host *host,
                           struct iop_sweep *sweep, iop_time until) {
    iop_time stride = OLD_STRIDE * self->period;
    for (iop_time time = 0; host->interim;) {
        time = iop_round_down(IOP_MAX(sweep->swept, iop_sweep_first_busy(sweep)), stride) + stride;
        if (time > until)
            return;
        iop_sweep_to(sweep, time);
        report_closed(self, host, sweep);
        IOP_EACH (item, sweep->windows) {
            struct iop_window *window = *item;
            if (!window || !window->opened || window->final)
                continue;
            if (!self->runs.item[window->slot].inferred)
                iop_sweep_catch_up(sweep, window, time);
            report(self, host, sweep, window, time);
        }
    }
}

static void free_run(struct run *run) {
    iop_facts_free(&run->facts);
    free(run->nodes.item);
    *run = (struct run){ 0 };
}

static void forget_run(struct profile *self, const struct iop_processor_host *host, uint32_t slot) {
    IOP_EACH (lane, self->lanes) {
        struct iop_sweep *sweep = *lane;
        struct iop_window *window = IOP_AT(sweep->windows, slot);
        if (!window)
            continue;
        /* A file system without a watermark has not been swept this far. */
        if (!window->final)
            iop_sweep_to(sweep, window->end);
        iop_sweep_detach(sweep, window);
        report_closed(self, host, sweep);
        iop_window_destroy(window);
        sweep->windows.item[slot] = NULL;
    }
    free_run(&IOP_AT(self->runs, slot));
}

static void take_change(struct profile *self, const struct iop_processor_host *host,
                        const struct iop_run_change *change) {
    if (change->forgotten) {
        forget_run(self, host, change->slot);
        return;
    }
    struct run *run = &IOP_AT(self->runs, change->slot);
    iop_facts_copy(&run->facts, &change->facts);
    iop_update_text(&self->strategy, change->strategy);
    run->inferred = change->inferred;
    run->shared_nodes = change->shared_nodes;
    for (size_t i = run->nodes.count; i < change->facts.nodes; i++)
        *IOP_PUSH(run->nodes) = change->nodes[i];
    IOP_EACH (sweep, self->lanes)
        update_window(self, *sweep, change->slot);
}

static void take_watermark(struct profile *self, const struct iop_processor_host *host,
                           const struct iop_watermark *watermark) {
    struct iop_sweep *sweep = sweep_of(self, watermark->fs, watermark->side);
    iop_time mark = iop_round_down(watermark->time, self->period);
    report_interim(self, host, sweep, watermark->time);
    if (watermark->paced && mark > sweep->last_mark && mark >= sweep->swept) {
        sweep->last_mark = mark;
        iop_sweep_to(sweep, mark);
        report_running(self, host, sweep, mark, false);
    }
    iop_sweep_to(sweep, watermark->time);
    report_closed(self, host, sweep);
}

static void finish(struct profile *self, const struct iop_processor_host *host) {
    IOP_EACH (lane, self->lanes) {
        struct iop_sweep *sweep = *lane;
        report_interim(self, host, sweep, sweep->latest);
        iop_sweep_to(sweep, IOP_TIME_LIMIT + 1);
        report_closed(self, host, sweep);
        /* A job's own nodes have said how far it came. Servers say nothing of an idle job. */
        report_running(self, host, sweep, sweep->key.side == IOP_SERVER ? sweep->latest : 0, true);
    }
}

static void process(void *instance, const struct iop_processor_host *host,
                    const struct iop_record *record) {
    struct profile *self = instance;
    self->has_timelines = host->detail || !host->is_replay;
    switch (record->type) {
    case IOP_ATTRIBUTION: {
        const struct iop_sample *sample = record->attribution->sample;
        iop_sweep_add(sweep_of(self, sample->fs, sample->side), record->attribution);
        break;
    }
    case IOP_RUN_CHANGE:
        take_change(self, host, record->run_change);
        break;
    case IOP_WATERMARK:
        take_watermark(self, host, record->watermark);
        break;
    default:
        finish(self, host);
    }
}

static void persist(void *instance, struct iop_state *state) {
    struct profile *self = instance;
    iop_state_text(state, &self->strategy);
    IOP_STATE_LENGTH(state, self->runs);
    IOP_EACH (run, self->runs) {
        iop_facts_persist(&run->facts, state);
        iop_state_hosts(state, &run->nodes);
        iop_state_bool(state, &run->inferred);
        iop_state_bool(state, &run->shared_nodes);
    }
    iop_lanes_persist(&self->lanes, state, sizeof(struct iop_sweep), iop_sweep_persist);
}

static void release(void *instance) {
    struct profile *self = instance;
    IOP_EACH (run, self->runs)
        free_run(run);
    free(self->runs.item);
    free((char *)self->strategy);
    iop_lanes_free(&self->lanes, iop_sweep_free);
}

const struct iop_processor iop_processor_profile = {
    .plugin = { .abi = IOP_PLUGIN_ABI,
                .name = "profile",
                .summary =
                    "Computes each job's volumes, rates, intensity, burstiness and timeline.",
                .options = options,
                .size = sizeof(struct profile),
                .release = release },
    .takes = IOP_BIT(IOP_RUN_CHANGE) | IOP_BIT(IOP_ATTRIBUTION) | IOP_BIT(IOP_WATERMARK) |
             IOP_BIT(IOP_END),
    .gives = IOP_BIT(IOP_PROFILE),
    .process = process,
    .persist = persist,
    .state_version = 4,
};
