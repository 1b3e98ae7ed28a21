#include "processors/profile/report.h"

#include "runtime/base/units.h"
#include "schemas/fields/field.h"

#include <math.h>

enum { SIZE_BUCKETS = 64 };

static double ratio(double part, double whole) {
    return whole > 0 ? part / whole : (double)NAN;
}

static double share_of_both(const double *pair, size_t direction) {
    return ratio(pair[direction], pair[IOP_READ] + pair[IOP_WRITE]);
}

/* Without a span of time to spread them over, there are totals but no rates. Where only some of
 * the amounts had one, the mean is still known to have been reached. */
static double peak_of(const struct iop_window *window, size_t flow, double mean) {
    if (window->rates.peak[flow] == 0 && window->unrounded[flow] != 0)
        return NAN;
    return fmax(window->rates.peak[flow], mean);
}

static uint32_t doubts_of(const struct iop_window *window) {
    double whole = (double)window->terms.width * (double)(window->clock - window->start);
    bool is_covered = window->rates.observed_time + window->unrated_time >= whole * (1 - 1e-9);
    return window->doubts | (is_covered ? 0U : IOP_DOUBT_NOT_OBSERVED);
}

static struct iop_list name_doubts(uint32_t doubts, const char **room) {
#define NAME(id, name) #name,
    static const char *const names[] = { IOP_DOUBT_LIST(NAME) };
    size_t count = 0;
    IOP_EACH_BIT (doubt, doubts & (IOP_BIT(IOP_DOUBTS) - 1))
        room[count++] = names[doubt];
    return (struct iop_list){ room, count };
}

static void describe_bytes(const struct iop_window *window, size_t d, double seconds,
                           struct iop_transfer *out) {
    out->bytes = window->totals.value[IOP_READ_BYTES + d];
    out->bytes_low = window->transfer[d].bytes_low;
    out->bytes_high =
        doubts_of(window) & IOP_DOUBTS_OF_AMOUNT ? IOP_NO_COUNT : window->transfer[d].bytes_high;
    out->bandwidth_avg = ratio(window->unrounded[IOP_FLOW_BYTES + d], seconds);
    out->bandwidth_max = peak_of(window, IOP_FLOW_BYTES + d, out->bandwidth_avg);
    out->bytes_fraction = share_of_both(window->unrounded + IOP_FLOW_BYTES, d);
    iop_tracks_report(&window->rates.tracks, d, window->terms.width, window->interval,
                      iop_counters_has(&window->totals, IOP_READ_OPS + d), &out->pattern);
}

static void describe_ops(const struct iop_window *window, size_t d, double seconds,
                         struct iop_transfer *out) {
    out->ops = window->totals.value[IOP_READ_OPS + d];
    out->iops_avg = ratio(window->unrounded[IOP_FLOW_OPS + d], seconds);
    out->iops_max = peak_of(window, IOP_FLOW_OPS + d, out->iops_avg);
    out->ops_fraction = share_of_both(window->unrounded + IOP_FLOW_OPS, d);
}

static void describe_sizes(const struct iop_window *window, size_t d,
                           struct iop_size_bucket *buckets, struct iop_transfer *out) {
    const struct iop_window_transfer *transfer = &window->transfer[d];
    size_t count = 0;
    for (size_t k = 0; k < transfer->ops_by_size.count && k < SIZE_BUCKETS; k++)
        if (transfer->ops_by_size.item[k] > 0)
            buckets[count++] =
                (struct iop_size_bucket){ IOP_BIT(k), transfer->ops_by_size.item[k] };
    out->size_histogram = (struct iop_list){ buckets, count };
    /* A source's histogram is not read at the same instant as its count. */
    double ops = window->unrounded[IOP_FLOW_OPS + d];
    out->small_fraction = ratio(IOP_MIN(transfer->small_ops, ops), ops);
}

static double latency_of(const struct iop_window *window, uint64_t counter, size_t time,
                         size_t ops) {
    if (!iop_counters_has(&window->totals, counter))
        return NAN;
    return ratio(window->unrounded[time] / 1e6, window->unrounded[ops]);
}

static double coverage_of(const struct iop_window *window, size_t traffic, double own) {
    double all = iop_sum_since(window->traffic.sum[traffic], window->traffic_at_start.sum[traffic]);
    return window->lacks_traffic ? (double)NAN : ratio(own, IOP_MAX(own, all));
}

static void describe_context(const struct iop_window *window, struct iop_profile *profile) {
    const double *own = window->unrounded;
    struct iop_latency *latency = &profile->latency;
    latency->read = latency_of(window, IOP_READ_TIME, IOP_FLOW_TIME, IOP_FLOW_OPS);
    latency->write = latency_of(window, IOP_WRITE_TIME, IOP_FLOW_TIME + 1, IOP_FLOW_OPS + 1);
    latency->meta = latency_of(window, IOP_META_TIME, IOP_FLOW_META_TIME, IOP_FLOW_META);
    IOP_EACH_BIT (i, window->totals.present & window->totals.present >> IOP_TIME_OF(0) &
                         IOP_OPERATIONS)
        latency->by_operation[i] = ratio((double)window->totals.value[IOP_TIME_OF(i)] / 1e6,
                                         (double)window->totals.value[i]);
    profile->coverage = (struct iop_coverage){
        coverage_of(window, IOP_TRAFFIC_BYTES, own[IOP_FLOW_BYTES] + own[IOP_FLOW_BYTES + 1]),
        coverage_of(window, IOP_TRAFFIC_OPS, own[IOP_FLOW_OPS] + own[IOP_FLOW_OPS + 1]),
        coverage_of(window, IOP_TRAFFIC_OPENS, own[IOP_FLOW_OPENS]),
    };
}

static double seconds_in(const struct iop_window *window, size_t d) {
    return iop_counters_has(&window->totals, IOP_READ_TIME + d)
               ? window->unrounded[IOP_FLOW_TIME + d] / 1e6
               : (double)NAN;
}

/* A node's GPUs cannot wait for longer than they are held, however many threads do. */
static void describe_wait(const struct iop_window *window, struct iop_profile *profile) {
    const struct iop_run_facts *run = &profile->run;
    struct iop_wait *wait = &profile->wait;
    wait->read = seconds_in(window, IOP_READ);
    wait->write = seconds_in(window, IOP_WRITE);
    wait->meta = iop_metadata_time(&window->totals, iop_side_of(profile->side)) / 1e6;
    if (run->nodes != IOP_NO_COUNT)
        wait->threads = ratio(iop_wait_seconds(wait), profile->seconds * (double)run->nodes);
    if (run->gpus != IOP_NO_COUNT && !isnan(wait->threads))
        wait->gpu_hours = fmin(wait->threads, 1) * profile->seconds / 3600 * (double)run->gpus;
}

static uint64_t node_total(const struct iop_window_node *node, uint64_t counter) {
    return node->present & IOP_BIT(counter) ? node->total[counter] : IOP_NO_COUNT;
}

static int compare_nodes(const void *a, const void *b) {
    return strverscmp(((const struct iop_node_totals *)a)->node,
                      ((const struct iop_node_totals *)b)->node);
}

/* A job's nodes are all listed. Of a file system's targets, only those that it used are. */
static struct iop_list list_nodes(const struct iop_window *window, const struct iop_hosts *names) {
    static const struct iop_window_node unheard;
    bool counts_getxattr =
        iop_metadata_counters(window->terms.is_server ? IOP_SERVER : IOP_CLIENT) &
        IOP_BIT(IOP_GETXATTR);
    struct iop_node_totals *list = iop_alloc(names->count * sizeof *list);
    size_t count = 0;
    for (size_t i = 0; i < names->count; i++) {
        const struct iop_window_node *node = iop_window_node(window, (uint32_t)i);
        node = node ? node : &unheard;
        if (window->terms.is_server && !node->present)
            continue;
        uint64_t meta = node->total[IOP_NODE_META], getxattr = node->total[IOP_NODE_GETXATTR];
        list[count++] = (struct iop_node_totals){
            .node = names->item[i]->text,
            .bytes = { node_total(node, IOP_READ_BYTES), node_total(node, IOP_WRITE_BYTES) },
            .ops = { node_total(node, IOP_READ_OPS), node_total(node, IOP_WRITE_OPS) },
            .opens = node_total(node, IOP_OPENS),
            .closes = node_total(node, IOP_CLOSES),
            .meta_ops = node->present & IOP_META_COUNTERS ? meta + getxattr : IOP_NO_COUNT,
            .metadata = node->present & IOP_OPERATIONS
                            ? node->total[IOP_OPENS] + node->total[IOP_CLOSES] + meta +
                                  (counts_getxattr ? getxattr : 0)
                            : IOP_NO_COUNT,
        };
    }
    qsort(list, count, sizeof *list, compare_nodes);
    return (struct iop_list){ list, count };
}

static void describe_subject(const struct iop_report_subject *subject,
                             const struct iop_window *window, struct iop_profile *profile) {
    static const char *const no_flags[1];
    profile->run = *subject->run;
    profile->run.end = window->final ? window->end : IOP_NO_TIME;
    if (profile->run.nodes == 0)
        profile->run.nodes = IOP_NO_COUNT;
    profile->fs = subject->fs_side->fs->text;
    profile->side = iop_side_name(subject->fs_side->side);
    profile->final = window->final;
    profile->slot = window->slot;
    profile->interim = subject->interim;
    profile->shared_nodes = subject->shared_nodes && !window->terms.is_server &&
                            (window->has_shares || !window->has_own_samples);
    profile->attribution = subject->strategy;
    profile->threshold = window->terms.threshold;
    profile->small = window->small;
    profile->exact_sizes = !window->has_mean_sizes;
    profile->interval = window->interval ? iop_seconds(window->interval) : (double)NAN;
    profile->flags = (struct iop_list){ no_flags, 0 };
}

/* Clearing walks some hundred fields, which takes far longer than a copy. */
static const struct iop_profile *blank_profile(void) {
    static _Thread_local struct iop_profile blank;
    static _Thread_local bool is_cleared;
    if (!is_cleared)
        iop_record_clear(IOP_PROFILE, &blank);
    is_cleared = true;
    return &blank;
}

static void send(const struct iop_processor_host *host, const struct iop_report_subject *subject,
                 struct iop_window *window) {
    const struct iop_counters *totals = &window->totals;
    struct iop_profile profile = *blank_profile();
    struct iop_size_bucket buckets[IOP_DIRECTIONS][SIZE_BUCKETS];
    iop_time duration = window->clock - window->start;
    describe_subject(subject, window, &profile);
    describe_context(window, &profile);
    profile.revision = subject->revision;
    profile.seconds = iop_seconds(window->final ? window->end - window->start : duration);
    profile.observed =
        ratio(window->rates.observed_time, (double)window->terms.width * (double)duration);
    iop_counters_copy(&profile.counters, totals);
    if (totals->present & IOP_TIME_COUNTERS)
        describe_wait(window, &profile);
    const char *doubts[IOP_DOUBTS];
    profile.doubts = name_doubts(doubts_of(window), doubts);
    profile.exact = !(doubts_of(window) & (IOP_DOUBTS_OF_OWNER | IOP_DOUBTS_OF_AMOUNT));

    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        bool has_bytes = iop_counters_has(totals, IOP_READ_BYTES + d);
        bool has_ops = iop_counters_has(totals, IOP_READ_OPS + d);
        if (has_bytes)
            describe_bytes(window, d, profile.seconds, &profile.transfer[d]);
        if (has_ops)
            describe_ops(window, d, profile.seconds, &profile.transfer[d]);
        if (has_bytes && has_ops)
            describe_sizes(window, d, buckets[d], &profile.transfer[d]);
    }
    if (totals->present & (IOP_BIT(IOP_READ_BYTES) | IOP_BIT(IOP_WRITE_BYTES)))
        iop_tracks_report(&window->rates.tracks, IOP_EITHER, window->terms.width, window->interval,
                          totals->present & (IOP_BIT(IOP_READ_OPS) | IOP_BIT(IOP_WRITE_OPS)),
                          &profile.pattern);

    struct iop_series_room room;
    if (host->detail && !subject->is_whole && !subject->interim && window->rates.bins.width > 0) {
        profile.timeline.start = window->start;
        profile.timeline.bin_seconds = iop_seconds(window->rates.bins.width);
    } else if (host->detail && !subject->interim) {
        profile.timeline.start = window->start;
        iop_bins_report(&window->rates.bins, duration, window->terms.width, totals->present, &room,
                        &profile.timeline);
        if (window->final)
            profile.by_node = list_nodes(window, subject->nodes);
    }
    iop_emit(&host->out, IOP_PROFILE, &profile);
    free((void *)profile.by_node.items);
}

void iop_report(const struct iop_processor_host *host, const struct iop_report_subject *subject,
                struct iop_window *window) {
    if (window->rates.kept.count == 0) {
        send(host, subject, window);
        return;
    }
    struct iop_window so_far = *window;
    so_far.rates = iop_rates_preview(&window->rates, &window->terms);
    send(host, subject, &so_far);
    iop_rates_free(&so_far.rates);
}
