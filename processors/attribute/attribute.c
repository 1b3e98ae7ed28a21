/* Gives each sample to the jobs that caused it, and says how far each file system's time is
 * complete. A sample waits here until the job feeds have told all jobs up to its end. While a feed
 * is away or behind, the sample also goes out at once as a provisional attribution, so that alerts
 * and windows go on, and is repeated when its jobs are known. */
#include "processors/attribute/job_feeds.h"
#include "processors/attribute/shares.h"
#include "processors/attribute/split.h"
#include "runtime/base/heap.h"
#include "runtime/hpc/job_id_templates.h"
#include "runtime/plugin/fs_side.h"
#include "runtime/plugin/node_clocks.h"

/* Samples that wait until the job feed has told of all jobs up to their end. */

struct held_sample {
    const struct iop_name *node;
    const char *job;
    iop_time t0, t1, interval;
    bool reset, metadata_target, lower_bound;
    uint64_t present, sizes;
    uint64_t value[]; /* one for each bit of `present`, and of `sizes` */
};

static struct held_sample *allocate(uint64_t present, uint64_t sizes) {
    size_t values = iop_bit_count(present) + iop_bit_count(sizes);
    struct held_sample *held = iop_alloc(sizeof *held + values * sizeof *held->value);
    held->present = present;
    held->sizes = sizes;
    return held;
}

/* The queue is ordered by `from`, so its least key is how far the watermark may go. */
static void held_add(struct iop_heap *held, const struct iop_sample *sample, iop_time from) {
    struct held_sample *copy = allocate(sample->counters.present, sample->sizes.present);
    copy->node = sample->node;
    copy->job = iop_strdup(sample->job);
    copy->t0 = sample->t0;
    copy->t1 = sample->t1;
    copy->lower_bound = sample->lower_bound;
    copy->interval = sample->interval;
    copy->reset = sample->reset;
    copy->metadata_target = sample->metadata_target;
    iop_counters_store(&sample->sizes, iop_counters_store(&sample->counters, copy->value));
    iop_heap_push(held, (struct iop_heap_entry){ from, .pointer = copy });
}

/* Takes the first sample out if it ends by `until`. The caller frees its `job`. */
static bool held_take(struct iop_heap *held, const struct iop_fs_side *fs_side, iop_time until,
                      struct iop_sample *sample) {
    struct held_sample *copy = held->count ? held->item[0].pointer : NULL;
    if (!copy || copy->t1 > until)
        return false;
    sample->fs = fs_side->fs;
    sample->side = fs_side->side;
    sample->node = copy->node;
    sample->job = copy->job;
    iop_heap_pop(held);
    sample->t0 = copy->t0;
    sample->booted = 0;
    sample->lower_bound = copy->lower_bound;
    sample->t1 = copy->t1;
    sample->interval = copy->interval;
    sample->reset = copy->reset;
    sample->metadata_target = copy->metadata_target;
    iop_counters_load(&sample->sizes, copy->sizes,
                      iop_counters_load(&sample->counters, copy->present, copy->value));
    free(copy);
    return true;
}

static void held_persist(struct iop_heap *held, struct iop_state *state) {
    IOP_STATE_LENGTH(state, *held);
    IOP_EACH (entry, *held) {
        struct held_sample *copy = entry->pointer;
        uint64_t present = copy ? copy->present : 0, sizes = copy ? copy->sizes : 0;
        iop_state_i64(state, &entry->key);
        iop_state_u64(state, &present);
        iop_state_u64(state, &sizes);
        if (!copy)
            entry->pointer = copy = allocate(present, sizes);
        iop_state_name(state, &copy->node);
        iop_state_text(state, &copy->job);
        iop_state_i64(state, &copy->t1);
        iop_state_i64(state, &copy->interval);
        iop_state_bool(state, &copy->reset);
        iop_state_bool(state, &copy->metadata_target);
        if (state->version >= 2) {
            iop_state_i64(state, &copy->t0);
            iop_state_bool(state, &copy->lower_bound);
        } else {
            copy->t0 = entry->key;
        }
        for (size_t i = 0; i < iop_bit_count(present) + iop_bit_count(sizes); i++)
            iop_state_u64(state, &copy->value[i]);
        iop_state_require(state, copy->node != NULL);
    }
}

static void held_free(struct iop_heap *held) {
    IOP_EACH (entry, *held) {
        struct held_sample *copy = entry->pointer;
        free((char *)copy->job);
        free(copy);
    }
    free(held->item);
}

/* So many samples of a file system are kept for a job feed even when they are older than max_lag.
 */
enum { PLENTY_OF_SAMPLES = 250000 };

/* Longer than the health rules expect a silent node. */
#define FORGOTTEN_AFTER (25 * IOP_HOUR)
/* Runs begin and end without waiting for a file system that is read less often than this. */
#define SLOW_INTERVAL (10 * IOP_MINUTE)

struct attribute_fs_side {
    struct iop_clocks clocks; /* with the key */
    struct iop_reporters reporters;
    struct iop_heap held;
    struct iop_heap guessed; /* also held, and have gone out as provisional */
    iop_time watermark, settled;
    iop_time heard; /* on the waiting clock */
    bool paced, deserted;
};

struct attribute {
    struct iop_lifecycle life;
    struct iop_wait_limits wait_limits;
    const char *templates;
    struct iop_origin_texts origin;
    struct iop_fs_sides fs_sides;
    struct iop_feeds feeds;
    iop_time archived_feed; /* in a replay: how far the archive's job feed had come, or 0 */
    iop_time last_review;   /* of all file systems, on the waiting clock */
    struct iop_shares shares;
};

#define OPTION(key, member, kind) \
    .name = (key), .type = IOP_OPT_##kind, .offset = offsetof(struct attribute, member)

static const struct iop_option options[] = {
    { OPTION("strategy", life.strategy, CHOICE), .choices = iop_strategies, .fallback = "weighted",
      .help = "How a sample is divided where a job starts or ends in it, or jobs share a node." },
    { OPTION("job_ids", templates, TEXT), .fallback = "%j, %j:%u:%h, %j.%u, %j.%u.%h, %e.%u",
      .check = iop_templates_check,
      .help =
          "The forms of the job ids in counters, as in Lustre's jobid_name, with commas between. "
          "The first that fits counts." },
    { OPTION("max_gap", life.max_gap, DURATION), .fallback = "1h", .min = 1000, .max = 30 * IOP_DAY,
      .help =
          "A longer sample gives no rate, and goes to a job only if it carries its id, or that job "
          "alone held its node throughout." },
    { OPTION("max_wait", wait_limits.max_wait, DURATION), .fallback = "60s",
      .help = "How long to wait for a silent reporter; at least three of its intervals." },
    { OPTION("max_lag", wait_limits.max_lag, DURATION), .fallback = "1h",
      .help = "How far a reporter that is catching up may be behind the others and still be waited "
              "for. Rates and load are revised for so long." },
    { OPTION("linger", life.linger, DURATION), .fallback = "1d", .min = IOP_SECOND,
      .help = "How long after its end a job still takes late samples." },
    { OPTION("max_runtime", life.max_runtime, DURATION), .fallback = "14d", .min = IOP_SECOND,
      .max = 3650 * IOP_DAY,
      .help = "A live job whose end has not been told after so long is closed as END_UNKNOWN. "
              "Set it a little above the scheduler's longest time limit." },
    { 0 },
};

static bool is_overlong(const struct attribute *self, const struct iop_sample *sample) {
    return sample->t1 - sample->t0 > self->life.max_gap;
}

static bool has_feed(const struct attribute *self) {
    return self->feeds.reporters.all.count > 0;
}

static iop_time jobs_known_until(const struct attribute *self) {
    return has_feed(self) ? self->feeds.known : IOP_FOREVER;
}

static iop_time jobs_awaited_until(const struct attribute *self) {
    return has_feed(self) ? self->feeds.awaited : IOP_FOREVER;
}

/* A number is taken for a job unless a scheduler would have told of it. */
static bool may_infer(const struct attribute *self, const struct iop_processor_host *host,
                      const struct iop_attribution *result) {
    if (host->is_replay)
        return !has_feed(self);
    return !self->feeds.tell_jobs ||
           (!result->provisional && result->sample->t1 > jobs_known_until(self));
}

/* Returns false if the id leaves it open whether the sample is a job's. */
__attribute__((noinline)) static bool share_by_id(struct attribute *self,
                                                  const struct iop_processor_host *host,
                                                  struct iop_attribution *result) {
    const struct iop_sample *sample = result->sample;
    if (sample->side == IOP_CLIENT &&
        iop_match_user_id(sample->job, &result->origin, &self->origin))
        return *sample->job != *IOP_MAY_BE_OF_A_JOB;
    result->origin = iop_templates_match(self->templates, sample->job, &self->origin);
    iop_share_by_id(&self->shares, &self->life, host, may_infer(self, host, result), result);
    return true;
}

enum turn { ONLY_TURN, PROVISIONAL, REPEATED };

static inline void attribute_sample(struct attribute *self, const struct iop_processor_host *host,
                                    const struct attribute_fs_side *fs_side,
                                    const struct iop_sample *sample, enum turn turn) {
    struct iop_attribution result; /* clearing all of it first would take as long as the rest */
    result.sample = sample;
    result.origin = (struct iop_origin){ 0 };
    result.provisional = turn == PROVISIONAL;
    result.repeated = turn == REPEATED;
    result.shares = NULL;
    result.share_count = 0;
    iop_flows_of(sample, &result.flows);
    result.overlong = is_overlong(self, sample);
    result.is_slow =
        iop_reporters_outpace(&fs_side->reporters, &self->wait_limits, sample->interval);
    result.unattributed = &sample->counters;
    if (!(sample->job && share_by_id(self, host, &result)) && sample->side == IOP_CLIENT) {
        iop_time vouched = has_feed(self) && !host->is_replay
                               ? IOP_MIN(self->feeds.known, self->feeds.lost)
                           : self->archived_feed ? self->archived_feed
                                                 : IOP_FOREVER;
        iop_share_by_time(&self->shares, &self->life, host, vouched, &result);
    }
    iop_emit(&host->out, IOP_ATTRIBUTION, &result);
}

static struct attribute_fs_side *hear_fs_side(struct attribute *self, const struct iop_name *fs,
                                              enum iop_side side) {
    struct attribute_fs_side *fs_side =
        iop_fs_sides_get(&self->fs_sides, fs, side, sizeof *fs_side);
    fs_side->heard = self->wait_limits.clock;
    return fs_side;
}

/* One that gives no rate need not hold the windows back. */
static void hold(const struct attribute *self, struct iop_heap *held,
                 const struct iop_sample *sample) {
    held_add(held, sample, is_overlong(self, sample) ? sample->t1 : sample->t0);
}

static void take_sample(struct attribute *self, const struct iop_processor_host *host,
                        const struct iop_sample *sample) {
    struct attribute_fs_side *fs_side = hear_fs_side(self, sample->fs, sample->side);
    struct iop_sample redated;
    if (!host->is_replay)
        sample = iop_clocks_date_sample(&fs_side->clocks, sample, host->arrival, &redated);
    if (sample->booted && sample->side == IOP_CLIENT)
        iop_lifecycle_reboot(&self->life, host, sample);
    if (sample->t1 <= jobs_known_until(self))
        attribute_sample(self, host, fs_side, sample, ONLY_TURN);
    else
        hold(self, &fs_side->held, sample);
}

static void take_job(struct attribute *self, const struct iop_processor_host *host,
                     struct iop_job job) {
    if (!host->is_replay) {
        iop_clocks_date_job(&self->fs_sides, &job, host->arrival);
        iop_feeds_note_job(&self->feeds, host, &job);
    }
    if (job.end != IOP_NO_TIME)
        job.start = IOP_MIN(job.start, job.end);
    iop_lifecycle_event(&self->life, host, &job);
}

static void release_held(struct attribute *self, const struct iop_processor_host *host,
                         struct attribute_fs_side *fs_side, iop_time until) {
    struct iop_sample sample;
    while (held_take(&fs_side->guessed, &fs_side->clocks.key, until, &sample)) {
        attribute_sample(self, host, fs_side, &sample, REPEATED);
        free((char *)sample.job);
    }
    while (held_take(&fs_side->held, &fs_side->clocks.key, until, &sample)) {
        attribute_sample(self, host, fs_side, &sample, ONLY_TURN);
        free((char *)sample.job);
    }
}

static void guess_held(struct attribute *self, const struct iop_processor_host *host,
                       struct attribute_fs_side *fs_side) {
    struct iop_sample sample;
    while (held_take(&fs_side->held, &fs_side->clocks.key, jobs_awaited_until(self), &sample)) {
        attribute_sample(self, host, fs_side, &sample, PROVISIONAL);
        hold(self, &fs_side->guessed, &sample);
        free((char *)sample.job);
    }
}

/* The minute is for a sample that is as long as max_lag. */
static struct iop_watermark watermark_of(const struct attribute *self,
                                         const struct iop_processor_host *host,
                                         const struct attribute_fs_side *fs_side) {
    iop_time span = host->is_replay ? 0 : self->wait_limits.max_lag + IOP_MINUTE;
    return (struct iop_watermark){ .fs = fs_side->clocks.key.fs,
                                   .side = fs_side->clocks.key.side,
                                   .time = fs_side->watermark,
                                   .settled = fs_side->settled,
                                   .revisable = fs_side->settled - span,
                                   .paced = fs_side->paced };
}

static void send_watermark(const struct iop_processor_host *host, struct iop_watermark watermark) {
    iop_emit(&host->out, IOP_WATERMARK, &watermark);
}

/* Returns whether the watermark moved. */
static bool advance_fs_side(struct attribute *self, const struct iop_processor_host *host,
                            struct attribute_fs_side *fs_side) {
    iop_time known = jobs_known_until(self);
    if (fs_side->guessed.count > PLENTY_OF_SAMPLES)
        known = IOP_MAX(known, fs_side->watermark - self->wait_limits.max_lag);
    release_held(self, host, fs_side, known);
    if (known < jobs_awaited_until(self))
        guess_held(self, host, fs_side);
    iop_time time =
        iop_reporters_least(&fs_side->reporters, &self->wait_limits, fs_side->watermark);
    fs_side->deserted = time == IOP_FOREVER;
    if (fs_side->deserted && (host->is_replay || fs_side->reporters.all.count == 0))
        return false;
    time = IOP_MIN(time, jobs_awaited_until(self));
    if (time == IOP_FOREVER) /* nobody is left, so follow the other file systems at a distance */
        time = self->life.front - self->wait_limits.max_lag;
    time = IOP_MAX(fs_side->watermark, IOP_MIN(time, iop_heap_least(&fs_side->held)));
    iop_time settled = IOP_MIN(time, IOP_MIN(known, iop_heap_least(&fs_side->guessed)));
    if (time == fs_side->watermark && settled <= fs_side->settled)
        return false;
    fs_side->watermark = time;
    fs_side->settled = IOP_MAX(fs_side->settled, settled);
    self->life.front = IOP_MAX(self->life.front, time);
    send_watermark(host, watermark_of(self, host, fs_side));
    return true;
}

/* The lowest watermark, but for odd file systems. A partition without samples follows the feed. */
static iop_time horizon_of(const struct attribute *self, const struct iop_processor_host *host) {
    iop_time horizon = IOP_FOREVER, of_usual = IOP_FOREVER;
    IOP_EACH (item, self->fs_sides) {
        const struct attribute_fs_side *fs_side = *item;
        if (fs_side->reporters.all.count == 0)
            continue;
        horizon = IOP_MIN(horizon, fs_side->watermark);
        if (host->is_replay ||
            (!fs_side->deserted && fs_side->reporters.pace.interval <= SLOW_INTERVAL))
            of_usual = IOP_MIN(of_usual, fs_side->watermark);
    }
    if (horizon != IOP_FOREVER)
        return of_usual == IOP_FOREVER ? horizon : of_usual;
    iop_time awaited = jobs_awaited_until(self);
    return awaited == IOP_FOREVER ? 0 : awaited - self->life.max_gap - self->wait_limits.max_lag;
}

static void measure_paces(struct attribute *self, struct attribute_fs_side *fs_side) {
    if (fs_side && fs_side->reporters.pace.until_count-- == 0)
        iop_pace_measure(&fs_side->reporters.pace,
                         (const struct iop_reporters *[]){ &fs_side->reporters }, 1,
                         &self->wait_limits);
    if (self->wait_limits.pace.until_count-- > 0)
        return;
    IOP_VECTOR(const struct iop_reporters *) sets = { 0 };
    *IOP_PUSH(sets) = &self->feeds.reporters;
    IOP_EACH (other, self->fs_sides)
        *IOP_PUSH(sets) = &((struct attribute_fs_side *)*other)->reporters;
    iop_pace_measure(&self->wait_limits.pace, sets.item, sets.count, &self->wait_limits);
    free(sets.item);
}

static void release_fs_side(void *item) {
    struct attribute_fs_side *fs_side = item;
    iop_reporters_free(&fs_side->reporters);
    iop_clocks_release(&fs_side->clocks);
    held_free(&fs_side->held);
    held_free(&fs_side->guessed);
}

static void forget_gone_fs_sides(struct attribute *self, const struct iop_processor_host *host) {
    for (size_t i = self->fs_sides.count; i-- > 0;) {
        struct attribute_fs_side *fs_side = self->fs_sides.item[i];
        if (!fs_side->deserted || fs_side->held.count + fs_side->guessed.count > 0 ||
            self->wait_limits.clock - fs_side->heard <= IOP_MAX(FORGOTTEN_AFTER, self->life.linger))
            continue;
        fs_side->watermark = fs_side->settled = self->life.front - self->wait_limits.max_lag;
        struct iop_watermark last = watermark_of(self, host, fs_side);
        last.deserted = last.forgotten = true;
        send_watermark(host, last);
        iop_fs_sides_remove(&self->fs_sides, fs_side, release_fs_side);
    }
}

/* Returns whether the time up to which jobs are known or awaited has changed. A feed is given up
 * while the runs of the samples that wait for it still linger. */
static bool review_feeds(struct attribute *self) {
    iop_time known = jobs_known_until(self), awaited = jobs_awaited_until(self);
    if (has_feed(self))
        iop_feeds_review(&self->feeds, &self->wait_limits, self->life.front, self->life.linger / 2);
    return known != jobs_known_until(self) || awaited != jobs_awaited_until(self);
}

static void take_progress(struct attribute *self, const struct iop_processor_host *host,
                          const struct iop_progress *progress) {
    struct attribute_fs_side *fs_side =
        progress->fs ? hear_fs_side(self, progress->fs, progress->side) : NULL;
    if (fs_side) {
        iop_reporters_hear(&fs_side->reporters, &self->wait_limits, host, progress);
        fs_side->heard = self->wait_limits.clock;
        fs_side->paced = progress->interval > 0;
    } else {
        iop_feeds_hear(&self->feeds, &self->wait_limits, host, progress);
    }
    if (!host->is_replay)
        measure_paces(self, fs_side);

    bool moved = !fs_side;
    if (review_feeds(self) || self->wait_limits.clock - self->last_review >= IOP_SECOND) {
        self->last_review = self->wait_limits.clock;
        IOP_EACH (other, self->fs_sides)
            moved |= advance_fs_side(self, host, *other);
        forget_gone_fs_sides(self, host);
    } else if (fs_side) {
        moved = advance_fs_side(self, host, fs_side);
    }
    if (moved)
        iop_lifecycle_advance(&self->life, host, horizon_of(self, host));
    if (fs_side && progress->state == IOP_REPORTER_LEAVING && fs_side->deserted) {
        struct iop_watermark watermark = watermark_of(self, host, fs_side);
        watermark.deserted = true;
        send_watermark(host, watermark);
    }
}

static void process(void *instance, const struct iop_processor_host *host,
                    const struct iop_record *record) {
    struct attribute *self = instance;
    switch (record->type) {
    case IOP_SAMPLE:
        take_sample(self, host, record->sample);
        break;
    case IOP_JOB:
        take_job(self, host, *record->job);
        break;
    case IOP_PROGRESS:
        if (host->is_replay && !record->progress->fs &&
            record->progress->state == IOP_REPORTER_DOWN) {
            self->archived_feed = record->progress->time;
            break;
        }
        /* First, so that the rules know how far a feed has come when its watermarks follow. */
        iop_emit(&host->out, IOP_PROGRESS, record->progress);
        take_progress(self, host, record->progress);
        break;
    default:
        IOP_EACH (fs_side, self->fs_sides)
            release_held(self, host, *fs_side, IOP_FOREVER);
        iop_lifecycle_finish(&self->life, host);
    }
}

static void prefetch(const void *instance, struct iop_upcoming *upcoming) {
    const struct attribute *self = instance;
    const struct attribute_fs_side *fs_side =
        iop_fs_sides_find(&self->fs_sides, upcoming->fs, upcoming->side);
    const struct iop_runs *runs = &self->life.runs;
    const struct iop_holds *holds =
        upcoming->node->id < runs->by_node.count ? &runs->by_node.item[upcoming->node->id] : NULL;
    if (holds && holds->steady_until && holds->sole) {
        upcoming->slot = holds->sole_slot;
        upcoming->run_node = holds->sole_node;
        iop_prefetch(holds->sole, sizeof *holds->sole);
    }
    if (!fs_side)
        return;
    IOP_PREFETCH_NAMED(fs_side->clocks.all, fs_side->clocks.name_index, upcoming->node);
    IOP_PREFETCH_NAMED(fs_side->reporters.all, fs_side->reporters.name_index, upcoming->reporter);
}

static void persist_fs_side(void *item, struct iop_state *state) {
    struct attribute_fs_side *fs_side = item;
    iop_reporters_persist(&fs_side->reporters, state);
    iop_clocks_persist(&fs_side->clocks, state);
    held_persist(&fs_side->held, state);
    iop_state_i64(state, &fs_side->watermark);
    iop_state_bool(state, &fs_side->paced);
    if (state->version < 2) {
        fs_side->settled = fs_side->watermark;
        return;
    }
    held_persist(&fs_side->guessed, state);
    iop_state_i64(state, &fs_side->settled);
    iop_state_i64(state, &fs_side->heard);
    iop_state_bool(state, &fs_side->deserted);
}

static void persist(void *instance, struct iop_state *state) {
    struct attribute *self = instance;
    iop_runs_persist(&self->life.runs, state);
    iop_state_i64(state, &self->life.front);
    iop_state_i64(state, &self->wait_limits.clock);
    iop_state_i64(state, &self->wait_limits.last_arrival);
    iop_state_i64(state, &self->wait_limits.pace.progress);
    iop_fs_sides_persist(&self->fs_sides, state, sizeof(struct attribute_fs_side), persist_fs_side);
    iop_feeds_persist(&self->feeds, state);
    iop_state_u64(state, &self->wait_limits.pace.until_count);
    iop_state_i64(state, &self->last_review);
    if (state->version >= 2) {
        iop_state_i64(state, &self->wait_limits.pace.interval);
        iop_state_i64(state, &self->archived_feed);
    } else {
        IOP_EACH (fs_side, self->fs_sides)
            ((struct attribute_fs_side *)*fs_side)->heard = self->wait_limits.clock;
    }
}

static const struct iop_run_table *table_of_runs(void *instance) {
    struct attribute *self = instance;
    self->life.runs.by_slot.strategy = iop_strategies[self->life.strategy];
    return &self->life.runs.by_slot;
}

static void release(void *instance) {
    struct attribute *self = instance;
    iop_runs_free(&self->life.runs);
    iop_fs_sides_free(&self->fs_sides, release_fs_side);
    iop_reporters_free(&self->feeds.reporters);
    iop_shares_free(&self->shares);
}

const struct iop_processor iop_processor_attribute = {
    .plugin = { .name = "attribute",
                .summary = "Gives each sample to the jobs that held its node.",
                .options = options,
                .size = sizeof(struct attribute),
                .release = release },
    .takes = IOP_BIT(IOP_SAMPLE) | IOP_BIT(IOP_JOB) | IOP_BIT(IOP_PROGRESS) | IOP_BIT(IOP_END),
    .gives = IOP_BIT(IOP_RUN_CHANGE) | IOP_BIT(IOP_ATTRIBUTION) | IOP_BIT(IOP_WATERMARK) |
             IOP_BIT(IOP_RUN),
    .process = process,
    .prefetch = prefetch,
    .persist = persist,
    .state_version = 2,
    .amends = IOP_BIT(IOP_PROGRESS),
    .runs = table_of_runs,
};
