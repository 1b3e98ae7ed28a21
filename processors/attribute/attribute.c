/* Gives each sample to the jobs that caused it, and says how far each file system's time is
 * complete. */
#include "processors/attribute/clocks.h"
#include "processors/attribute/held.h"
#include "processors/attribute/lifecycle.h"
#include "processors/attribute/reporters.h"
#include "processors/attribute/split.h"
#include "runtime/plugin/templates.h"

struct lane {
    struct iop_lane key;
    struct iop_reporters reporters;
    struct iop_clocks clocks;
    struct iop_heap held;
    iop_time watermark;
    bool paced;
};

struct attribute {
    struct iop_lifecycle life;
    struct iop_patience patience;
    const char *templates;
    struct iop_origin_texts origin;
    struct iop_lanes lanes;
    struct iop_reporters feeds;
    iop_time feed_time;   /* 0 until a feed has been heard; IOP_FOREVER while none is waited for */
    uint64_t until_count; /* progress records until the median is taken again */
    iop_time last_review; /* of all lanes, on the waiting clock */
    IOP_VECTOR(struct iop_hold) claims;
    IOP_VECTOR(struct iop_share) shares;
    IOP_VECTOR(struct iop_counters) parts;
};

#define OPTION(key, member, kind) \
    .name = (key), .type = IOP_OPT_##kind, .offset = offsetof(struct attribute, member)

static const struct iop_option options[] = {
    { OPTION("strategy", life.strategy, CHOICE), .choices = iop_strategies, .fallback = "weighted",
      .help = "How a sample is divided where a job starts or ends in it, or jobs share a node." },
    { OPTION("job_ids", templates, TEXT), .fallback = "%j, %j:%u:%H, %e.%u",
      .check = iop_templates_check,
      .help =
          "The forms of the job ids in counters, as in Lustre's jobid_name, with commas between. "
          "The first that fits counts." },
    { OPTION("max_gap", life.max_gap, DURATION), .fallback = "1h", .min = 1000, .max = 30 * IOP_DAY,
      .help =
          "A longer sample gives no rate, and goes to a job only if it carries its id, or that job "
          "alone held its node throughout." },
    { OPTION("max_wait", patience.max_wait, DURATION), .fallback = "60s",
      .help = "How long to wait for a silent reporter; at least three of its intervals." },
    { OPTION("max_lag", patience.max_lag, DURATION), .fallback = "1h",
      .help = "How far a reporter may be behind the others and still be waited for." },
    { OPTION("linger", life.linger, DURATION), .fallback = "1d", .min = IOP_SECOND,
      .help = "How long after its end a job still takes late samples." },
    { OPTION("max_runtime", life.max_runtime, DURATION), .fallback = "14d", .min = IOP_SECOND,
      .max = 3650 * IOP_DAY,
      .help = "A live job whose end has not been told after so long is closed as END_UNKNOWN. "
              "Set it a little above the scheduler's longest time limit." },
    { 0 },
};

/* An order that does not depend on which job was told of first, so that rounding does not. */
static int compare_claims(const void *a, const void *b) {
    const struct iop_run_facts *x = &((const struct iop_hold *)a)->run->facts,
                               *y = &((const struct iop_hold *)b)->run->facts;
    int order = x->start != y->start ? IOP_COMPARE(x->start, y->start) : strcmp(x->job, y->job);
    return order ? order : iop_compare_text(x->cluster, y->cluster);
}

static void find_claims(struct attribute *self, const struct iop_sample *sample) {
    const struct iop_holds *holds = iop_holds_on(&self->life.runs, sample->node);
    self->claims.count = 0;
    iop_holds_look_ahead(&self->life.runs, sample->node);
    for (size_t i = holds->count; i-- > 0 && holds->item[i].until > sample->t0;) {
        const struct iop_hold *hold = &holds->item[i];
        if (!hold->passive && iop_hold_begin(hold) < IOP_MIN(sample->t1, hold->until)) {
            size_t next = self->claims.count;
            IOP_AT(self->claims, next) = *hold;
        }
    }
    IOP_SORT(self->claims, compare_claims);
}

static void share_by_time(struct attribute *self, const struct iop_processor_host *host,
                          struct iop_attribution *result) {
    const struct iop_sample *sample = result->sample;
    find_claims(self, sample);
    const struct iop_hold *first = self->claims.item;
    size_t count = self->claims.count;
    /* Nothing tells when in a long gap the bytes moved, so only a job that had all of it will do.
     */
    if (result->overlong &&
        (count != 1 || iop_hold_begin(first) > sample->t0 || first->until < sample->t1))
        return;
    (void)IOP_AT(self->parts, count);
    (void)IOP_AT(self->shares, count);
    struct iop_share *shares = self->shares.item;
    for (size_t i = 0; i < count; i++) {
        const struct iop_hold *claim = &self->claims.item[i];
        shares[i] = (struct iop_share){ .slot = claim->run->slot,
                                        .node = claim->node,
                                        .begin = IOP_MAX(sample->t0, iop_hold_begin(claim)),
                                        .end = IOP_MIN(sample->t1, claim->until) };
        if (shares[i].end - shares[i].begin < sample->t1 - sample->t0)
            shares[i].doubts = IOP_DOUBT_EDGE_SAMPLES;
        claim->run->samples++;
        for (size_t j = 0; j < i; j++) {
            if (shares[i].begin < shares[j].end && shares[j].begin < shares[i].end) {
                shares[i].doubts |= IOP_DOUBT_SHARED_NODE;
                shares[j].doubts |= IOP_DOUBT_SHARED_NODE;
                iop_lifecycle_share(&self->life, host, claim->run);
                iop_lifecycle_share(&self->life, host, self->claims.item[j].run);
            }
        }
    }
    result->shares = shares;
    result->share_count = count;
    result->unattributed = iop_split(self->life.strategy, sample, shares, count, self->parts.item);
    if (result->overlong)
        shares->divisor = 0;
}

static void share_by_id(struct attribute *self, const struct iop_processor_host *host,
                        struct iop_attribution *result) {
    const struct iop_sample *sample = result->sample;
    uint32_t node = 0;
    result->origin = iop_templates_match(self->templates, sample->job, &self->origin);
    struct iop_run *run =
        iop_lifecycle_identify(&self->life, host, result, self->feed_time == 0, &node);
    if (!run)
        return;
    iop_time end = IOP_MAX(run->facts.start, IOP_MIN(sample->t1, iop_run_end(run)));
    iop_time begin = IOP_MIN(end, IOP_MAX(sample->t0, run->facts.start));
    run->samples++;
    IOP_AT(self->shares, 0) = (struct iop_share){ .slot = run->slot,
                                                  .node = node,
                                                  .begin = begin,
                                                  .end = end,
                                                  .fraction = 1,
                                                  .divisor = result->overlong ? 0 : end - begin,
                                                  .counters = &sample->counters };
    result->shares = self->shares.item;
    result->share_count = 1;
    result->unattributed = NULL;
}

static bool is_overlong(const struct attribute *self, const struct iop_sample *sample) {
    return sample->t1 - sample->t0 > self->life.max_gap;
}

static void attribute_sample(struct attribute *self, const struct iop_processor_host *host,
                             const struct iop_sample *sample) {
    struct iop_attribution result = { .sample = sample,
                                      .nonzero = iop_counters_nonzero(&sample->counters),
                                      .overlong = is_overlong(self, sample),
                                      .unattributed = &sample->counters };
    if (sample->job)
        share_by_id(self, host, &result);
    else if (sample->side == IOP_CLIENT)
        share_by_time(self, host, &result);
    iop_emit(&host->out, IOP_ATTRIBUTION, &result);
}

static struct lane *lane_of(struct attribute *self, const struct iop_name *fs, enum iop_side side) {
    return iop_lanes_get(&self->lanes, fs, side, sizeof(struct lane));
}

static iop_time jobs_known_until(const struct attribute *self) {
    return self->feed_time ? self->feed_time : IOP_FOREVER;
}

static void take_sample(struct attribute *self, const struct iop_processor_host *host,
                        const struct iop_sample *sample) {
    struct lane *lane = lane_of(self, sample->fs, sample->side);
    struct iop_sample redated;
    if (!host->is_replay && !iop_clocks_check(&lane->clocks, host, sample)) {
        redated = *sample;
        redated.t1 = IOP_MAX(host->arrival, 1);
        redated.t0 = IOP_MAX(0, redated.t1 - (sample->t1 - sample->t0));
        sample = &redated;
    }
    if (sample->t1 <= jobs_known_until(self))
        attribute_sample(self, host, sample);
    else /* one that gives no rate need not hold the windows back */
        iop_held_add(&lane->held, sample, is_overlong(self, sample) ? sample->t1 : sample->t0);
}

/* A node's hooks read its clock too. */
static bool is_misdated(const struct attribute *self, const struct iop_processor_host *host,
                        const struct iop_job *job, iop_time time) {
    if (!job->partial || time == IOP_NO_TIME)
        return false;
    if (job->nodes.count == 1 && iop_has_gone_back(host, time, host->arrival))
        IOP_EACH (lane, self->lanes)
            if (iop_clocks_is_behind(&((const struct lane *)*lane)->clocks, iop_job_node(job, 0)))
                return true;
    return iop_is_ahead(host, time);
}

static void take_job(struct attribute *self, const struct iop_processor_host *host,
                     struct iop_job job) {
    if (is_misdated(self, host, &job, job.end))
        job.end = host->arrival;
    if (is_misdated(self, host, &job, job.start))
        job.start = host->arrival;
    if (job.end != IOP_NO_TIME)
        job.start = IOP_MIN(job.start, job.end);
    iop_lifecycle_event(&self->life, host, &job);
}

static void release_held(struct attribute *self, const struct iop_processor_host *host,
                         struct lane *lane, iop_time until) {
    struct iop_sample sample;
    while (iop_held_take(&lane->held, &lane->key, until, &sample)) {
        attribute_sample(self, host, &sample);
        free((char *)sample.job);
    }
}

/* Returns whether the watermark moved. */
static bool advance_lane(struct attribute *self, const struct iop_processor_host *host,
                         struct lane *lane) {
    release_held(self, host, lane, jobs_known_until(self));
    iop_time time = iop_reporters_least(&lane->reporters, &self->patience);
    if (time == IOP_FOREVER && (host->is_replay || lane->reporters.all.count == 0))
        return false;
    time = IOP_MIN(time, jobs_known_until(self));
    if (time == IOP_FOREVER) /* nobody is left, so follow the other file systems at a distance */
        time = self->life.front - self->patience.max_lag;
    time = IOP_MIN(time, iop_heap_least(&lane->held));
    if (time <= lane->watermark)
        return false;
    lane->watermark = time;
    self->life.front = IOP_MAX(self->life.front, time);
    iop_emit(&host->out, IOP_WATERMARK,
             &(struct iop_watermark){ lane->key.fs, lane->key.side, time, lane->paced, false });
    return true;
}

/* The lowest watermark. A partition without samples follows the job feed. */
static iop_time horizon_of(const struct attribute *self) {
    iop_time horizon = IOP_FOREVER;
    IOP_EACH (item, self->lanes) {
        const struct lane *lane = *item;
        if (lane->reporters.all.count > 0)
            horizon = IOP_MIN(horizon, lane->watermark);
    }
    if (horizon == IOP_FOREVER && self->feed_time != IOP_FOREVER)
        return self->feed_time - self->life.max_gap - self->patience.max_lag;
    return horizon == IOP_FOREVER ? 0 : horizon;
}

static int compare_times(const void *a, const void *b) {
    return IOP_COMPARE(*(const iop_time *)a, *(const iop_time *)b);
}

/* Once in as many records as there are reporters, which keeps the cost per record low. */
static void take_median(struct attribute *self) {
    IOP_VECTOR(iop_time) times = { 0 };
    for (size_t i = 0; i <= self->lanes.count; i++) {
        const struct iop_reporters *reporters =
            i < self->lanes.count ? &((struct lane *)self->lanes.item[i])->reporters : &self->feeds;
        IOP_EACH (reporter, reporters->all)
            if (iop_reporter_is_heard(reporter, &self->patience))
                *IOP_PUSH(times) = reporter->progress;
    }
    IOP_SORT(times, compare_times);
    self->patience.median = times.count ? times.item[times.count / 2] : 0;
    self->until_count = times.count;
    free(times.item);
}

static void take_progress(struct attribute *self, const struct iop_processor_host *host,
                          const struct iop_progress *progress) {
    struct lane *lane = progress->fs ? lane_of(self, progress->fs, progress->side) : NULL;
    iop_reporters_hear(lane ? &lane->reporters : &self->feeds, &self->patience, host, progress);
    if (lane)
        lane->paced = progress->interval > 0;
    if (!host->is_replay && self->until_count-- == 0)
        take_median(self);

    iop_time feed_time = self->feed_time;
    if (self->feeds.all.count > 0)
        self->feed_time = IOP_MAX(1, iop_reporters_least(&self->feeds, &self->patience));
    bool moved = !lane;
    if (feed_time != self->feed_time || self->patience.clock - self->last_review >= IOP_SECOND) {
        self->last_review = self->patience.clock;
        IOP_EACH (other, self->lanes)
            moved |= advance_lane(self, host, *other);
    } else if (lane) {
        moved = advance_lane(self, host, lane);
    }
    if (moved)
        iop_lifecycle_advance(&self->life, host, horizon_of(self));
    if (lane && progress->state == IOP_REPORTER_LEAVING &&
        iop_reporters_least(&lane->reporters, &self->patience) == IOP_FOREVER)
        iop_emit(&host->out, IOP_WATERMARK,
                 &(struct iop_watermark){ lane->key.fs, lane->key.side, lane->watermark,
                                          lane->paced, true });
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
        take_progress(self, host, record->progress);
        break;
    default:
        IOP_EACH (lane, self->lanes)
            release_held(self, host, *lane, IOP_FOREVER);
        iop_lifecycle_finish(&self->life, host);
    }
}

static void persist_lane(void *item, struct iop_state *state) {
    struct lane *lane = item;
    iop_reporters_persist(&lane->reporters, state);
    iop_clocks_persist(&lane->clocks, state);
    iop_held_persist(&lane->held, state);
    iop_state_i64(state, &lane->watermark);
    iop_state_bool(state, &lane->paced);
}

static void persist(void *instance, struct iop_state *state) {
    struct attribute *self = instance;
    iop_runs_persist(&self->life.runs, state);
    iop_state_i64(state, &self->life.front);
    iop_state_i64(state, &self->patience.clock);
    iop_state_i64(state, &self->patience.last_arrival);
    iop_state_i64(state, &self->patience.median);
    iop_lanes_persist(&self->lanes, state, sizeof(struct lane), persist_lane);
    iop_reporters_persist(&self->feeds, state);
    iop_state_i64(state, &self->feed_time);
    iop_state_u64(state, &self->until_count);
    iop_state_i64(state, &self->last_review);
}

static void release_lane(void *item) {
    struct lane *lane = item;
    iop_reporters_free(&lane->reporters);
    iop_clocks_free(&lane->clocks);
    iop_held_free(&lane->held);
}

static void release(void *instance) {
    struct attribute *self = instance;
    iop_runs_free(&self->life.runs);
    iop_lanes_free(&self->lanes, release_lane);
    iop_reporters_free(&self->feeds);
    free(self->claims.item);
    free(self->shares.item);
    free(self->parts.item);
}

const struct iop_processor iop_processor_attribute = {
    .plugin = { .abi = IOP_PLUGIN_ABI,
                .name = "attribute",
                .summary = "Gives each sample to the jobs that held its node.",
                .options = options,
                .size = sizeof(struct attribute),
                .release = release },
    .takes = IOP_BIT(IOP_SAMPLE) | IOP_BIT(IOP_JOB) | IOP_BIT(IOP_PROGRESS) | IOP_BIT(IOP_END),
    .gives = IOP_BIT(IOP_RUN_CHANGE) | IOP_BIT(IOP_ATTRIBUTION) | IOP_BIT(IOP_WATERMARK) |
             IOP_BIT(IOP_RUN),
    .process = process,
    .persist = persist,
    .state_version = 2,
};
