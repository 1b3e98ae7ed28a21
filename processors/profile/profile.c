/* Keeps a window for each job on each file system, and says when its profile goes out.
 *
 * A file system's sweep takes only samples whose jobs are known. While a job feed is behind, a copy
 * of it, the draft, goes ahead with the provisional samples, and the profiles come from there until
 * the sweep itself has caught up and replaces them. */
#include "processors/profile/report.h"
#include "processors/profile/sweep_state.h"
#include "runtime/base/calendar.h"

/* Of the watermark's time, unless a profile is due sooner. */
#define SWEEP_EVERY (10 * IOP_SECOND)

/* A long job's profile changes slowly and is large, so it goes out less often. */
enum { YOUNG_PERIODS = 60, OLD_STRIDE = 6 };
/* However many jobs run, each one's timeline goes out once in MOST_TURNS strides. An old job sends
 * at most so many profiles for each whole one. */
enum { MOST_TURNS = 15, PROFILES_PER_WHOLE = 5 };

/* Coverage needs a file system's traffic at a job's start, so on so many file systems of each side
 * every job has a window from its start. On any others it gets one with its first sample. */
static const size_t with_every_run[] = { [IOP_CLIENT] = 8, [IOP_SERVER] = 16 };

struct profile {
    uint64_t threshold, small;
    iop_time period;
    uint64_t timelines;
    bool has_timelines;               /* someone reads them, or may after a restart */
    const struct iop_run_table *runs; /* the host's */
    struct iop_fs_sides fs_sides;
    iop_time tended; /* when the forgotten file systems were last moved on */
};

static const struct iop_option options[] = {
    { IOP_OPTION(profile, threshold, SIZE), .fallback = "1MiB",
      .help = "A node is active while it moves more than this per second." },
    { IOP_OPTION(profile, small, SIZE), .fallback = "4KiB",
      .help = "Requests of at most this size are small." },
    { IOP_OPTION(profile, period, DURATION), .fallback = "10s", .min = 1000, .max = IOP_DAY,
      .help = "How often a running job's profile is sent; after 60 periods, every sixth." },
    { IOP_OPTION(profile, timelines, COUNT), .fallback = "200", .min = 1, .max = 1000000000,
      .help = "If more jobs than this run on a file system, they take turns to send their "
              "timelines and to be stored, each at least once in 90 periods." },
    { 0 },
};

static void use_host(struct profile *self, const struct iop_processor_host *host) {
    self->runs = host->runs;
    self->has_timelines = host->detail || !host->is_replay;
}

static struct iop_window *update_window(const struct profile *self, struct iop_sweep *sweep,
                                        uint32_t slot) {
    const struct iop_run_row *run = iop_run_at(self->runs, slot);
    struct iop_window *window = iop_sweep_window(sweep, slot);
    if (!window) {
        window = iop_sweep_add_window(sweep, slot);
        window->terms.has_timeline = self->has_timelines;
        window->terms.threshold = self->threshold;
        window->small = self->small;
        window->start = window->end = IOP_NO_TIME;
    }
    if (sweep->key.side == IOP_CLIENT)
        iop_window_set_width(window, run->nodes.count);
    iop_sweep_schedule(sweep, window, run->facts.start, run->facts.end);
    return window;
}

/* The draft has each window of the sweep that is not final, and no other. */
static void update_windows(const struct profile *self, struct iop_sweep *sweep, uint32_t slot) {
    if (!update_window(self, sweep, slot)->final && sweep->draft)
        update_window(self, sweep->draft, slot);
}

static struct iop_sweep *sweep_of(struct profile *self, const struct iop_name *fs,
                                  enum iop_side side) {
    struct iop_sweep *sweep = iop_fs_sides_find(&self->fs_sides, fs, side);
    size_t others = 0;
    if (sweep)
        return sweep;
    IOP_EACH (fs_side, self->fs_sides)
        others += ((struct iop_sweep *)*fs_side)->has_every_run &&
                  ((struct iop_fs_side *)*fs_side)->side == side;
    sweep = iop_fs_sides_get(&self->fs_sides, fs, side, sizeof *sweep);
    sweep->has_every_run = others < with_every_run[side];
    for (uint32_t slot = 0; sweep->has_every_run && slot < self->runs->count; slot++)
        if (iop_run_at(self->runs, slot)->facts.job)
            update_window(self, sweep, slot);
    return sweep;
}

static void begin_draft(struct iop_sweep *sweep) {
    if (sweep->draft)
        return;
    struct iop_sweep *draft = iop_alloc(sizeof *draft);
    draft->key = sweep->key;
    iop_state_copy(iop_sweep_persist, IOP_PROFILE_STATE_VERSION, sweep, draft);
    sweep->draft = draft;
}

/* A job whose bytes may be under another's id must not be told that it did no I/O. */
static bool is_empty(const struct iop_window *window) {
    return !(iop_counters_nonzero(&window->totals) & ~IOP_TIME_COUNTERS) &&
           !(window->doubts & IOP_DOUBT_AMBIGUOUS_ID);
}

/* `sweep` may be a draft. The window of the sweep itself keeps track of what has gone out. Returns
 * whether there was anything to tell. */
static bool report(const struct profile *self, const struct iop_processor_host *host,
                   const struct iop_sweep *sweep, struct iop_window *window, iop_time interim,
                   bool is_whole) {
    const struct iop_run_row *run = iop_run_at(self->runs, window->slot);
    struct iop_window *own = iop_sweep_window(
        iop_fs_sides_find(&self->fs_sides, sweep->key.fs, sweep->key.side), window->slot);
    window->revised = false;
    if (!own || (own != window && own->final) || (is_empty(window) && !own->published))
        return false;
    own->published |= !interim;
    iop_report(host,
               &(struct iop_report_subject){
                   .fs_side = &sweep->key,
                   .run = &run->facts,
                   .nodes = window->terms.is_server ? &sweep->context.targets.name_index.names
                                                    : &run->nodes,
                   .strategy = self->runs->strategy,
                   .shared_nodes = run->shared_nodes,
                   .interim = interim,
                   .is_whole = is_whole,
                   .revision = interim ? 0 : iop_next_revision(host, &own->revision) },
               window);
    return true;
}

static void drop_window(struct iop_sweep *sweep, uint32_t slot) {
    struct iop_window *window = sweep ? iop_sweep_window(sweep, slot) : NULL;
    if (window)
        iop_sweep_remove_window(sweep, window);
}

static int compare_slots(const void *a, const void *b, void *context) {
    const struct iop_run_facts *x = &iop_run_at(context, *(const uint32_t *)a)->facts,
                               *y = &iop_run_at(context, *(const uint32_t *)b)->facts;
    int order = x->end != y->end ? IOP_COMPARE(x->end, y->end) : IOP_COMPARE(x->start, y->start);
    return order ? order : iop_compare_text(x->job, y->job);
}

/* Rules compare a run with those before it, so jobs that end together must come in one order. */
static void report_closed(const struct profile *self, const struct iop_processor_host *host,
                          struct iop_sweep *sweep) {
    if (sweep->closed.count > 1)
        qsort_r(sweep->closed.item, sweep->closed.count, sizeof *sweep->closed.item, compare_slots,
                (void *)self->runs);
    IOP_EACH (slot, sweep->closed) {
        struct iop_window *window = iop_sweep_window(sweep, *slot);
        if (window && window->revised && window->final) {
            report(self, host, sweep, window, 0, true);
            drop_window(sweep->draft, *slot);
            if (sweep != iop_fs_sides_find(&self->fs_sides, sweep->key.fs, sweep->key.side))
                continue;
            /* Or each job would keep one for a day on each of a node's idle file systems. */
            if (!sweep->has_every_run && !window->published && !iop_window_has_segments(window))
                drop_window(sweep, *slot);
            else
                iop_sweep_pack(sweep, window);
        } else if (window) {
            window->revised = false;
        }
    }
    sweep->closed.count = 0;
}

/* The strides over which the running jobs' timelines are spread. */
static iop_time count_turns(const struct profile *self, const struct iop_sweep *sweep) {
    uint64_t running = 0;
    IOP_EACH (window, sweep->windows)
        running += (*window)->opened && !(*window)->final && !is_empty(*window);
    return (iop_time)IOP_MIN((running + self->timelines - 1) / self->timelines, MOST_TURNS);
}

/* A timeline is most of a profile, so among many jobs it goes out only in turns. A job's first
 * profile is whole, and a young one waits no longer than it has run. */
static void report_running(const struct profile *self, const struct iop_processor_host *host,
                           struct iop_sweep *sweep, iop_time time, bool all) {
    iop_time stride = OLD_STRIDE * self->period, turns = count_turns(self, sweep);
    iop_time next = iop_round_down(time, stride) + (1 + (turns - 1) / PROFILES_PER_WHOLE) * stride;
    iop_sweep_pack_all(sweep);
    IOP_EACH (item, sweep->windows) {
        struct iop_window *window = *item;
        if (!window->opened || window->final || (!all && time < window->next_report))
            continue;
        /* A job known only from its samples may have ended with the last of them. */
        if (!iop_run_at(self->runs, window->slot)->inferred)
            iop_sweep_catch_up(sweep, window, time);
        iop_time age = time - window->start;
        bool is_whole = all || turns <= 1 || time >= window->next_whole;
        if (report(self, host, sweep, window, 0, is_whole) && is_whole)
            window->next_whole =
                iop_round_down(time + IOP_MIN(IOP_MAX(age, stride), turns * stride), stride);
        if (age >= YOUNG_PERIODS * self->period)
            window->next_report =
                window->next_whole > time ? IOP_MIN(next, window->next_whole) : next;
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
        iop_sweep_to(sweep, self->runs, time);
        report_closed(self, host, sweep);
        IOP_EACH (item, sweep->windows) {
            struct iop_window *window = *item;
            if (!window->opened || window->final)
                continue;
            if (!iop_run_at(self->runs, window->slot)->inferred)
                iop_sweep_catch_up(sweep, window, time);
            report(self, host, sweep, window, time, false);
        }
    }
}

static void forget_run(struct profile *self, const struct iop_processor_host *host, uint32_t slot) {
    IOP_EACH (fs_side, self->fs_sides) {
        struct iop_sweep *sweep = *fs_side;
        iop_finished_drop(&sweep->finished, slot);
        struct iop_window *window = iop_sweep_window(sweep, slot);
        if (!window)
            continue;
        /* A file system without a watermark has not been swept this far. */
        if (!window->final)
            iop_sweep_to(sweep, self->runs, window->end);
        iop_sweep_detach(sweep, window);
        report_closed(self, host, sweep);
        drop_window(sweep->draft, slot);
        drop_window(sweep, slot);
    }
}

static void take_change(struct profile *self, const struct iop_processor_host *host,
                        const struct iop_run_change *change) {
    if (change->forgotten) {
        forget_run(self, host, change->slot);
        return;
    }
    IOP_EACH (fs_side, self->fs_sides) {
        struct iop_sweep *sweep = *fs_side;
        if (sweep->has_every_run || iop_sweep_window(sweep, change->slot))
            update_windows(self, sweep, change->slot);
    }
}

/* Most samples need none of this. */
__attribute__((noinline)) static struct iop_sweep *
prepare_for(struct profile *self, const struct iop_processor_host *host,
            const struct iop_attribution *attribution) {
    use_host(self, host);
    struct iop_sweep *sweep = sweep_of(self, attribution->sample->fs, attribution->sample->side);
    sweep->is_forgotten = false;
    if (attribution->provisional)
        begin_draft(sweep);
    for (size_t i = 0; i < attribution->share_count && !sweep->has_every_run; i++)
        if (!iop_sweep_window(sweep, attribution->shares[i].slot))
            update_windows(self, sweep, attribution->shares[i].slot);
    if (sweep->draft && !attribution->repeated)
        iop_sweep_add(sweep->draft, attribution);
    return sweep;
}

static void take_attribution(void *instance, const struct iop_processor_host *host,
                             const struct iop_attribution *attribution) {
    struct profile *self = instance;
    const struct iop_sample *sample = attribution->sample;
    struct iop_sweep *sweep = iop_fs_sides_find(&self->fs_sides, sample->fs, sample->side);
    if (!sweep || !sweep->has_every_run || sweep->draft || attribution->provisional)
        sweep = prepare_for(self, host, attribution);
    if (!attribution->provisional)
        iop_sweep_add(sweep, attribution);
}

/* With `is_watched`, running jobs' profiles go out on the way. */
static void advance(const struct profile *self, const struct iop_processor_host *host,
                    struct iop_sweep *sweep, iop_time time, bool is_watched) {
    iop_time mark = iop_round_down(time, self->period);
    iop_sweep_apply_late(sweep, time, false);
    if (is_watched && mark > sweep->last_mark && mark >= sweep->swept) {
        sweep->last_mark = mark;
        iop_sweep_to(sweep, self->runs, mark);
        report_running(self, host, sweep, mark, false);
    }
    if (time >= IOP_MIN(sweep->next_result, sweep->swept + SWEEP_EVERY))
        iop_sweep_to(sweep, self->runs, time);
    report_closed(self, host, sweep);
}

/* They have no watermarks any more, but the jobs that used them must still get a final profile. */
static void tend_forgotten(struct profile *self, const struct iop_processor_host *host,
                           iop_time time) {
    self->tended = time;
    for (size_t i = self->fs_sides.count; i-- > 0;) {
        struct iop_sweep *sweep = self->fs_sides.item[i];
        bool is_needed = false;
        if (!sweep->is_forgotten)
            continue;
        advance(self, host, sweep, time, false);
        IOP_EACH (window, sweep->windows)
            is_needed |= (*window)->published || !is_empty(*window);
        for (uint32_t slot = 0; slot < sweep->finished.slots && !is_needed; slot++) {
            const struct iop_packed_window *packed = iop_finished_at(&sweep->finished, slot);
            is_needed = packed && packed->published;
        }
        if (!is_needed)
            iop_fs_sides_remove(&self->fs_sides, sweep, iop_sweep_free);
    }
}

static void take_watermark(struct profile *self, const struct iop_processor_host *host,
                           const struct iop_watermark *watermark) {
    struct iop_sweep *sweep = sweep_of(self, watermark->fs, watermark->side);
    sweep->context.revisable = watermark->revisable;
    if (watermark->settled < watermark->time)
        begin_draft(sweep);
    else
        iop_sweep_drop_draft(sweep);
    report_interim(self, host, sweep, watermark->settled);
    advance(self, host, sweep, watermark->settled, watermark->paced && !sweep->draft);
    if (sweep->draft) {
        sweep->draft->context.revisable =
            watermark->time - (watermark->settled - watermark->revisable);
        advance(self, host, sweep->draft, watermark->time, watermark->paced);
    }
    sweep->is_forgotten = watermark->forgotten;
    sweep->has_every_run &= !watermark->forgotten;
    if (!host->is_replay && watermark->revisable >= self->tended + IOP_MINUTE)
        tend_forgotten(self, host, watermark->revisable);
}

static void finish(struct profile *self, const struct iop_processor_host *host) {
    IOP_EACH (fs_side, self->fs_sides) {
        struct iop_sweep *sweep = *fs_side;
        iop_sweep_drop_draft(sweep);
        iop_sweep_apply_late(sweep, sweep->swept, true);
        sweep->context.revisable = IOP_TIME_LIMIT;
        report_interim(self, host, sweep, sweep->latest);
        iop_sweep_to(sweep, self->runs, IOP_TIME_LIMIT + 1);
        report_closed(self, host, sweep);
        /* A job's own nodes have said how far it came. Servers say nothing of an idle job. */
        report_running(self, host, sweep, sweep->key.side == IOP_SERVER ? sweep->latest : 0, true);
    }
}

static void process(void *instance, const struct iop_processor_host *host,
                    const struct iop_record *record) {
    struct profile *self = instance;
    use_host(self, host);
    switch (record->type) {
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

static void prefetch(const void *instance, struct iop_upcoming *upcoming) {
    const struct profile *self = instance;
    const struct iop_sweep *sweep =
        iop_fs_sides_find(&self->fs_sides, upcoming->fs, upcoming->side);
    const struct iop_window *window =
        sweep ? iop_sparse_get(&sweep->window_by_slot, upcoming->slot) : NULL;
    const struct iop_window_node *node =
        window ? iop_window_node(window, upcoming->run_node) : NULL;
    if (!node)
        return;
    iop_prefetch(window, offsetof(struct iop_window, sums));
    iop_prefetch(node->last, offsetof(struct iop_segment, flows));
    iop_prefetch(window->segments.runs.item, 1);
}

/* Version 3 began with the name of the strategy, and its own copy of the runs. */
static void skip_old_runs(struct iop_state *state) {
    const char *strategy = NULL;
    iop_state_text(state, &strategy);
    free((char *)strategy);
    for (size_t runs = iop_state_count(state, 0); runs > 0; runs--)
        iop_run_copy_skip(state, true, 2);
}

/* In version 3 every run had a window on every file system. */
static void adopt_old_sweeps(struct profile *self) {
    size_t count[IOP_COUNT_OF(with_every_run)] = { 0 };
    IOP_EACH (fs_side, self->fs_sides) {
        struct iop_sweep *sweep = *fs_side;
        sweep->has_every_run = count[sweep->key.side]++ < with_every_run[sweep->key.side];
    }
}

static void persist(void *instance, struct iop_state *state) {
    struct profile *self = instance;
    if (state->version < 4)
        skip_old_runs(state);
    iop_fs_sides_persist(&self->fs_sides, state, sizeof(struct iop_sweep), iop_sweep_persist);
    if (state->version >= 4)
        iop_state_i64(state, &self->tended);
    else
        adopt_old_sweeps(self);
}

static void release(void *instance) {
    struct profile *self = instance;
    iop_fs_sides_free(&self->fs_sides, iop_sweep_free);
}

const struct iop_processor iop_processor_profile = {
    .plugin = { .name = "profile",
                .summary =
                    "Computes each job's volumes, rates, intensity, burstiness and timeline.",
                .options = options,
                .size = sizeof(struct profile),
                .release = release },
    .takes = IOP_BIT(IOP_RUN_CHANGE) | IOP_BIT(IOP_ATTRIBUTION) | IOP_BIT(IOP_WATERMARK) |
             IOP_BIT(IOP_END),
    .gives = IOP_BIT(IOP_PROFILE),
    .process = process,
    .prefetch = prefetch,
    .take_attribution = take_attribution,
    .persist = persist,
    .state_version = IOP_PROFILE_STATE_VERSION,
    .oldest_state = 3,
};
