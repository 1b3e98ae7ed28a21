/* Samples reach beyond a probe at both ends. All that they count beyond the probes' own I/O is
 * taken to be spread evenly over them, so that a coverage factor does not depend on where the ticks
 * happen to fall. */
#include "processors/probe_context/coverage.h"

#include "runtime/base/units.h"

enum { MOST_COMPETITORS = 10, MOST_SLICES = 256 };
static const double least_share = 0.01;

/* The samples that overlap a probe. */
struct coverage_window {
    const struct iop_probe *probe;
    const struct iop_recent_traffic *traffic;
    struct iop_list probes;
    double from, to; /* in the mean over nodes, in microseconds after the probe's start */
    double length;   /* of the probe */
    double step;     /* the mean length of a sample */
    uint64_t known;
    double amount[IOP_AMOUNTS];
    double largest_request;
};

static double overlap(double from, double to, double other_from, double other_to) {
    return fmax(0, fmin(to, other_to) - fmax(from, other_from));
}

static double since_start(const struct coverage_window *window, iop_time time) {
    return (double)(time - window->probe->start);
}

static bool touches(const struct coverage_window *window, const struct iop_span *span) {
    return span->t1 > window->probe->start && since_start(window, span->t0) < window->length;
}

/* Returns whether samples cover both ends of the probe. */
static bool open_window(struct coverage_window *window) {
    struct iop_feature_range before = { 0 }, after = { 0 }, steps = { 0 };
    IOP_EACH (span, window->traffic->spans) {
        if (!touches(window, span))
            continue;
        double t0 = since_start(window, span->t0), t1 = since_start(window, span->t1);
        double count = (double)span->samples;
        if (t0 <= 0)
            iop_range_join(&before, (struct iop_feature_range){ count, count * t0, t0, t0 });
        if (t1 >= window->length)
            iop_range_join(&after, (struct iop_feature_range){ count, count * t1, t1, t1 });
        iop_range_join(&steps, (struct iop_feature_range){ count, count * (t1 - t0), 0, 0 });
        window->known |= span->known;
        window->largest_request = fmax(window->largest_request, span->largest_request);
        for (size_t i = 0; i < IOP_AMOUNTS; i++)
            window->amount[i] += (double)span->amount[i];
    }
    if (before.count == 0 || after.count == 0)
        return false;
    window->from = before.sum / before.count;
    window->to = after.sum / after.count;
    window->step = steps.sum / steps.count;
    return true;
}

/* NAN if it is not known. Disks and servers see a large request as many of their own size. */
static double own_amount(const struct coverage_window *window, const struct iop_probe *probe,
                         enum iop_traffic_amount amount) {
    double bytes = probe->bytes == IOP_NO_COUNT
                       ? probe->rate * iop_seconds(probe->end - probe->start)
                       : (double)probe->bytes;
    double ops = iop_count_as_real(probe->ops), opens = iop_count_as_real(probe->opens);
    double stats = iop_count_as_real(probe->stats);
    switch (amount) {
    case IOP_AMOUNT_BYTES:
        return bytes;
    case IOP_AMOUNT_OPS:
        return window->largest_request > 0 && bytes / window->largest_request > ops
                   ? bytes / window->largest_request
                   : ops;
    case IOP_AMOUNT_OPENS:
        return opens;
    case IOP_AMOUNT_STATS:
        return stats;
    default:
        return 2 * fmax(opens, 0) + fmax(stats, 0);
    }
}

/* What all probes did in that time. One phase of a benchmark is no competitor of the next. */
static double probing(const struct coverage_window *window, enum iop_traffic_amount amount,
                      double from, double to) {
    const struct iop_probe *const *probes = window->probes.items;
    double sum = 0;
    for (size_t i = 0; i < window->probes.count; i++) {
        double start = since_start(window, probes[i]->start);
        double length = fmax(1, (double)(probes[i]->end - probes[i]->start));
        sum += fmax(0, own_amount(window, probes[i], amount)) *
               overlap(from, to, start, start + length) / length;
    }
    return sum;
}

static double others_in_window(const struct coverage_window *window,
                               enum iop_traffic_amount amount) {
    return fmax(0, window->amount[amount] - probing(window, amount, window->from, window->to));
}

static double during_probe(const struct coverage_window *window, double in_window) {
    return in_window * window->length / (window->to - window->from);
}

/* NAN if either part is unknown. */
static double all_during_probe(const struct coverage_window *window,
                               enum iop_traffic_amount amount) {
    if (!(window->known & IOP_BIT(amount)))
        return NAN;
    return own_amount(window, window->probe, amount) +
           during_probe(window, others_in_window(window, amount));
}

static void add_factor(struct iop_feature_vector *vector, const struct coverage_window *window,
                       const char *name, enum iop_traffic_amount amount) {
    double own = own_amount(window, window->probe, amount), all = all_during_probe(window, amount);
    if (all > 0)
        iop_feature_add(vector, (struct iop_attribute){ name, own / all, NAN, NAN, true });
}

static double traffic_between(const struct coverage_window *window, enum iop_traffic_amount amount,
                              double from, double to) {
    double sum = 0;
    IOP_EACH (span, window->traffic->spans) {
        double t0 = since_start(window, span->t0), t1 = since_start(window, span->t1);
        sum += (double)span->amount[amount] * overlap(from, to, t0, t1) / (t1 - t0);
    }
    return sum;
}

static void add_rate_of_others(struct iop_feature_vector *vector,
                               const struct coverage_window *window, const char *name,
                               enum iop_traffic_amount amount) {
    double length = window->to - window->from;
    size_t slices = (size_t)fmin(MOST_SLICES, fmax(1, round(length / window->step)));
    double slice = length / (double)slices;
    double mean = others_in_window(window, amount) / length * 1e6, min = mean, max = mean;
    if (!(window->known & IOP_BIT(amount)))
        return;
    for (size_t i = 0; slices > 1 && i < slices; i++) {
        double from = window->from + (double)i * slice, to = from + slice;
        double others =
            traffic_between(window, amount, from, to) - probing(window, amount, from, to);
        min = fmin(min, fmax(0, others) / slice * 1e6);
        max = fmax(max, others / slice * 1e6);
    }
    iop_feature_add(vector, (struct iop_attribute){ name, mean, min, max, false });
}

/* Without the probe's word for it, its job is one that did more than all others together could
 * have, or whose first node ran it. */
static bool holds_probe(const struct coverage_window *window, const struct iop_run_row *run,
                        double bytes) {
    const struct iop_probe *probe = window->probe;
    if (probe->job)
        return strcmp(probe->job, run->facts.job) == 0 ||
               iop_compare_text(probe->job, run->facts.alias) == 0;
    if (bytes < own_amount(window, probe, IOP_AMOUNT_BYTES) / 2)
        return false;
    return bytes > 1.1 * others_in_window(window, IOP_AMOUNT_BYTES) ||
           (run->nodes.count > 0 && iop_compare_text(run->nodes.item[0]->text, probe->node) == 0);
}

static double share_of(const struct coverage_window *window, enum iop_traffic_amount amount,
                       double part, bool has_probes) {
    double all = all_during_probe(window, amount);
    part -= has_probes ? probing(window, amount, window->from, window->to) : 0;
    part = fmin(fmax(part, 0), others_in_window(window, amount));
    return all > 0 ? during_probe(window, part) / all : (double)NAN;
}

static int compare_competitors(const void *a, const void *b) {
    const struct iop_competitor *x = a, *y = b;
    double first = fmax(x->bytes_share, x->meta_share),
           second = fmax(y->bytes_share, y->meta_share);
    return first != second ? IOP_COMPARE(second, first) : strcmp(x->job, y->job);
}

static void add_competitors(struct iop_feature_vector *vector, const struct coverage_window *window,
                            const struct iop_run_table *jobs) {
    const struct iop_probe *probe = window->probe;
    struct iop_span_parts parts = { 0 };
    IOP_EACH (span, window->traffic->spans)
        if (touches(window, span))
            IOP_EACH (part, span->parts)
                *IOP_PUSH(parts) = *part;
    iop_span_parts_merge(&parts);
    IOP_EACH (part, parts) {
        const struct iop_run_row *run = iop_run_at(jobs, part->slot);
        if (iop_run_has_ended(run, probe->start + 1) || run->facts.start > probe->end)
            continue;
        bool has_probes = holds_probe(window, run, (double)part->bytes);
        struct iop_competitor competitor = {
            run->facts.cluster,
            run->facts.job,
            run->facts.user,
            run->facts.name,
            share_of(window, IOP_AMOUNT_BYTES, (double)part->bytes, has_probes),
            share_of(window, IOP_AMOUNT_META, (double)part->meta, has_probes),
        };
        if (has_probes ? !probe->job && competitor.bytes_share >= 10 * least_share
                       : fmax(competitor.bytes_share, competitor.meta_share) >= least_share)
            *IOP_PUSH(vector->competitors) = competitor;
    }
    IOP_SORT(vector->competitors, compare_competitors);
    vector->competitors.count = IOP_MIN(vector->competitors.count, MOST_COMPETITORS);
    free(parts.item);
}

bool iop_add_coverage(struct iop_feature_vector *vector, const struct iop_recent_traffic *traffic,
                      struct iop_list probes, const struct iop_run_table *jobs) {
    const struct iop_probe *probe = vector->probe;
    struct coverage_window window = { probe, traffic, probes,
                                      .length = fmax(1, (double)(probe->end - probe->start)) };
    /* Counters that missed most of the probe would miss its competitors too. */
    if (!open_window(&window) ||
        window.amount[IOP_AMOUNT_BYTES] < own_amount(&window, probe, IOP_AMOUNT_BYTES) / 2)
        return false;
    add_factor(vector, &window, "cf_bandwidth", IOP_AMOUNT_BYTES);
    add_factor(vector, &window, "cf_iops", IOP_AMOUNT_OPS);
    add_factor(vector, &window, "cf_open", IOP_AMOUNT_OPENS);
    add_factor(vector, &window, "cf_stat", IOP_AMOUNT_STATS);
    add_rate_of_others(vector, &window, "other_bandwidth", IOP_AMOUNT_BYTES);
    add_rate_of_others(vector, &window, "other_meta_rate", IOP_AMOUNT_META);
    add_competitors(vector, &window, jobs);
    return true;
}
