#include "processors/detect/job_activity.h"

#include "runtime/base/units.h"

/* A shorter pause, in steps, is part of its burst. */
enum { LEAST_PAUSE = 3 };

static const double busy_share = 0.1, jitter = 0.15, size_factor = 1.5;

static void index_host(struct iop_job_activity *activity, size_t index) {
    const char *host = activity->workers.item[index].host;
    iop_map_put(&activity->by_host, host, strlen(host),
                (void *)(uintptr_t)(index + 1)); // NOLINT(performance-no-int-to-ptr)
}

static size_t number_of_host(struct iop_job_activity *activity, const char *host) {
    size_t known = (uintptr_t)iop_map_get(&activity->by_host, host, strlen(host));
    if (known)
        return known - 1;
    IOP_PUSH(activity->workers)->host = iop_strdup(host);
    index_host(activity, activity->workers.count - 1);
    return activity->workers.count - 1;
}

static iop_pair bytes_of_leaders(const struct iop_job_activity *activity) {
    const struct iop_worker *workers = activity->workers.item;
    if (activity->workers.count == 0)
        return (iop_pair){ 0, 0 };
    return (iop_pair){ workers[activity->leader[IOP_READ]].bytes[IOP_READ],
                       workers[activity->leader[IOP_WRITE]].bytes[IOP_WRITE] };
}

void iop_job_activity_add(struct iop_job_activity *activity, const struct iop_cohort *cohort,
                          enum iop_side side, iop_time from, iop_time to) {
    iop_pair most = bytes_of_leaders(activity), sum = { 0, 0 };
    for (size_t i = 0, count = cohort->samples.count; i < count; i++) {
        const struct iop_rated_sample *rated = &cohort->samples.item[i];
        iop_pair bytes = iop_own_bytes(rated, from, to);
        sum += bytes;
        if (side == IOP_SERVER && !rated->host)
            continue;
        size_t number = side == IOP_SERVER ? number_of_host(activity, rated->host) : rated->node;
        bytes = IOP_AT(activity->workers, number).bytes += bytes;
        for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
            if (bytes[d] > most[d]) {
                most[d] = bytes[d];
                activity->leader[d] = (uint32_t)number;
            }
        }
    }
    activity->bytes += sum;
}

static int compare_spans(const void *a, const void *b) {
    return IOP_COMPARE(*(const iop_time *)a, *(const iop_time *)b);
}

/* Checkpoints are of one size. Output that only happens to come at even times is not. */
static bool are_alike(const struct iop_rhythm *rhythm) {
    size_t count = IOP_MIN(rhythm->bursts, IOP_BURSTS_KEPT), most = 0;
    for (size_t i = 0; i < count; i++) {
        size_t alike = 0;
        for (size_t j = 0; j < count; j++)
            alike += rhythm->bytes[j] >= rhythm->bytes[i] &&
                     rhythm->bytes[j] <= size_factor * rhythm->bytes[i];
        most = IOP_MAX(most, alike);
    }
    return count - most <= (count - 1) / 4;
}

/* The median span between bursts, if nearly all are close to it and none is far longer. */
static iop_time period_of(const struct iop_rhythm *rhythm) {
    iop_time span[IOP_BURSTS_KEPT];
    size_t count = IOP_MIN(rhythm->bursts, IOP_BURSTS_KEPT) - 1, irregular = 0;
    for (uint64_t i = 0, n = rhythm->bursts - 1; i < count; i++, n--)
        span[i] = rhythm->start[n % IOP_BURSTS_KEPT] - rhythm->start[(n - 1) % IOP_BURSTS_KEPT];
    if (count == 0 || !are_alike(rhythm))
        return 0;
    qsort(span, count, sizeof *span, compare_spans);
    iop_time median = span[count / 2];
    /* A burst is seen up to one sample early. */
    double tolerance = jitter * (double)median + (double)IOP_MIN(rhythm->grain, median / 4);
    for (size_t i = 0; i < count; i++)
        irregular += (double)llabs(span[i] - median) > tolerance;
    return irregular <= count / 4 && span[count - 1] <= 2 * median + rhythm->grain ? median : 0;
}

void iop_rhythm_step(struct iop_rhythm *rhythm, iop_time from, iop_time to, double rate,
                     double floor) {
    rhythm->last_period = rhythm->period;
    rhythm->was_busy = rhythm->last_busy;
    if (rhythm->period == 0) /* or one huge write would hide the checkpoints that follow */
        rhythm->peak = IOP_MAX(rhythm->peak, rate);
    if (rate <= floor || rate <= busy_share * rhythm->peak) {
        if (rhythm->bursts > 0 && rhythm->last_busy == from)
            rhythm->period = period_of(rhythm);
        return;
    }
    if (rhythm->bursts == 0 || from - rhythm->last_busy >= LEAST_PAUSE * (to - from)) {
        rhythm->bytes[rhythm->bursts % IOP_BURSTS_KEPT] = 0;
        rhythm->start[rhythm->bursts++ % IOP_BURSTS_KEPT] = from;
    }
    rhythm->bytes[(rhythm->bursts - 1) % IOP_BURSTS_KEPT] += rate * iop_seconds(to - from);
    rhythm->last_busy = to;
}

struct iop_waiting iop_waiting_at(struct iop_waiting waiting, iop_time time) {
    double seconds = iop_seconds(time - waiting.since);
    waiting.sums.bytes += waiting.rates.bytes * seconds;
    waiting.sums.requests += waiting.rates.requests * seconds;
    waiting.sums.opens += waiting.rates.opens * seconds;
    waiting.sums.waited += waiting.rates.waited * seconds;
    waiting.sums.waited_for_metadata += waiting.rates.waited_for_metadata * seconds;
    waiting.node_seconds += waiting.node_rate * seconds;
    waiting.since = time;
    return waiting;
}

void iop_waiting_step(struct iop_waiting *waiting, iop_time time, struct iop_io_mix rates,
                      double nodes) {
    double node_rate = IOP_MIN(rates.waited, nodes);
    if (rates.waited == waiting->rates.waited && rates.bytes == waiting->rates.bytes &&
        node_rate == waiting->node_rate)
        return;
    *waiting = iop_waiting_at(*waiting, time);
    waiting->rates = rates;
    waiting->node_rate = node_rate;
}

static void persist_waiting(struct iop_waiting *waiting, struct iop_state *state) {
    iop_state_i64(state, &waiting->since);
    if (!waiting->since)
        return;
    struct iop_io_mix *mixes[] = { &waiting->rates, &waiting->sums };
    for (size_t i = 0; i < IOP_COUNT_OF(mixes); i++) {
        iop_state_reals(state, &mixes[i]->bytes, 1);
        iop_state_reals(state, &mixes[i]->requests, 1);
        iop_state_reals(state, &mixes[i]->opens, 1);
        iop_state_reals(state, &mixes[i]->waited, 1);
        iop_state_reals(state, &mixes[i]->waited_for_metadata, 1);
    }
    iop_state_reals(state, &waiting->node_rate, 1);
    iop_state_reals(state, &waiting->node_seconds, 1);
}

static void persist_rhythm(struct iop_rhythm *rhythm, struct iop_state *state) {
    iop_state_u64(state, &rhythm->bursts);
    for (size_t i = 0; i < IOP_BURSTS_KEPT; i++)
        iop_state_i64(state, &rhythm->start[i]);
    iop_state_reals(state, rhythm->bytes, IOP_BURSTS_KEPT);
    iop_state_i64(state, &rhythm->last_busy);
    iop_state_i64(state, &rhythm->last_unseen);
    iop_state_i64(state, &rhythm->grain);
    iop_state_reals(state, &rhythm->peak, 1);
    iop_state_i64(state, &rhythm->period);
}

void iop_job_activity_persist(struct iop_job_activity *activity, struct iop_state *state) {
    iop_state_u32(state, &activity->slot);
    iop_state_bool(state, &activity->is_muddled);
    iop_state_bool(state, &activity->is_suspect);
    iop_state_reals(state, (double *)&activity->bytes, IOP_DIRECTIONS);
    IOP_STATE_LENGTH(state, activity->workers);
    for (size_t i = 0; i < activity->workers.count; i++) {
        iop_state_text(state, &activity->workers.item[i].host);
        iop_state_reals(state, (double *)&activity->workers.item[i].bytes, IOP_DIRECTIONS);
        if (state->loading && activity->workers.item[i].host)
            index_host(activity, i);
    }
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        iop_state_u32(state, &activity->leader[d]);
        iop_state_require(state, activity->leader[d] < IOP_MAX(activity->workers.count, 1));
    }
    persist_rhythm(&activity->rhythm, state);
    if (state->version >= 4)
        persist_waiting(&activity->waiting, state);
}

void iop_job_activity_destroy(struct iop_job_activity *activity) {
    IOP_EACH (worker, activity->workers)
        free((char *)worker->host);
    free(activity->workers.item);
    iop_map_free(&activity->by_host);
    free(activity);
}
