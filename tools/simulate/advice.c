#include "tools/simulate/advice.h"
#include "runtime/base/calendar.h"
#include "tools/html/chart.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

struct iop_label iop_link_label(double bytes_per_second) {
    struct iop_label label;
    double megabits = bytes_per_second * 8 / 1e6;
    snprintf(label.text, sizeof label.text, megabits < 1000 ? "%.4g Mbit/s" : "%.5g Gbit/s",
             megabits < 1000 ? megabits : round(megabits / 10) / 100);
    return label;
}

static struct iop_label storage_label(double rate) {
    return iop_unit_label(IOP_UNIT_BYTE_RATE, rate);
}

static void name_rates(struct iop_buffer *out, const double rates[IOP_DIRECTIONS],
                       struct iop_label (*label)(double)) {
    iop_buffer_puts(out, label(rates[IOP_READ]).text);
    if (rates[IOP_READ] != rates[IOP_WRITE])
        iop_buffer_printf(out, " (%s for writes)", label(rates[IOP_WRITE]).text);
}

char *iop_simulation_scope(const struct iop_comparison *comparison) {
    const struct iop_demand *demand = &comparison->demand;
    struct iop_buffer out = { 0 };
    if (demand->samples > 0)
        iop_buffer_printf(
            &out, "From %s to %s, %" PRIu64 " I/O node%s read %s and wrote %s. ",
            iop_time_label(demand->first).text, iop_zoned_time_label(demand->last).text,
            demand->nodes, demand->nodes == 1 ? "" : "s",
            iop_size_label(iop_count_as_real(iop_demand_bytes(demand, IOP_READ))).text,
            iop_size_label(iop_count_as_real(iop_demand_bytes(demand, IOP_WRITE))).text);
    iop_buffer_printf(&out, "Today each I/O node has a page pool of %s and a link of ",
                      iop_unit_label(IOP_UNIT_BYTES, comparison->today.page_pool).text);
    name_rates(&out, comparison->today.link, iop_link_label);
    iop_buffer_puts(&out, ", and all share storage of ");
    name_rates(&out, comparison->today.storage, storage_label);
    iop_buffer_putc(&out, '.');
    return iop_buffer_text(&out);
}

char *iop_change_phrase(const struct iop_model_change *change) {
    struct iop_buffer out = { 0 };
    if (!isnan(change->link))
        iop_buffer_printf(&out, "links of %s", iop_link_label(change->link).text);
    if (!isnan(change->storage))
        iop_buffer_printf(&out, "%sstorage of %s",
                          out.size == 0              ? ""
                          : change->burst_buffer > 0 ? ", "
                                                     : " and ",
                          storage_label(change->storage).text);
    if (change->burst_buffer > 0)
        iop_buffer_printf(&out, "%sburst buffers of %s, filled at %s", out.size ? " and " : "",
                          iop_unit_label(IOP_UNIT_BYTES, change->burst_buffer).text,
                          storage_label(change->buffer_rate).text);
    if (out.size == 0)
        iop_buffer_puts(&out, "no change");
    return iop_buffer_text(&out);
}

static void name_limit(struct iop_buffer *out, const struct iop_model_settings *settings) {
    if (settings->exceptions > 0)
        iop_buffer_printf(out, "all but %.3g%% of the jobs", 100 * settings->exceptions);
    else
        iop_buffer_puts(out, "every job");
    iop_buffer_printf(out, " within %g times %s run time", settings->max_slowdown,
                      settings->exceptions > 0 ? "their" : "its");
    if (settings->growth != 1)
        iop_buffer_printf(out, " under %g times today's load", settings->growth);
}

static void name_node_time(struct iop_buffer *out, double ratio) {
    double percent = 100 * fabs(ratio - 1);
    if (percent < 0.005)
        iop_buffer_puts(out, "as much node time as today");
    else
        iop_buffer_printf(out, "%.2f%% %s node time", percent, ratio < 1 ? "less" : "more");
}

/* The cheapest machine does not tell what more money would buy. */
static void name_fastest(struct iop_buffer *out, const struct iop_comparison *comparison,
                         const struct iop_machine_verdict *best) {
    const struct iop_machine_verdict *fastest = best;
    IOP_EACH (verdict, comparison->verdicts)
        if (verdict->node_time_ratio < fmin(fastest->node_time_ratio, 1) - 1e-9)
            fastest = verdict;
    if (fastest == best)
        return;
    char *phrase = iop_change_phrase(&fastest->change);
    iop_buffer_printf(out, " The fastest has %s; on that, they need ", phrase);
    name_node_time(out, fastest->node_time_ratio);
    iop_buffer_putc(out, '.');
    free(phrase);
}

static bool is_today(const struct iop_model_change *change) {
    return isnan(change->link) && isnan(change->storage) && change->burst_buffer == 0;
}

static void name_choice(struct iop_buffer *out, const struct iop_comparison *comparison,
                        const struct iop_machine_verdict *best) {
    size_t fitting = 0, cheapest = 0;
    char *phrase = iop_change_phrase(&best->change);
    IOP_EACH (verdict, comparison->verdicts) {
        fitting += verdict->is_within_limit;
        cheapest += verdict->is_cheapest;
    }
    iop_buffer_printf(out, "Of %zu machines, ", comparison->verdicts.count);
    iop_buffer_printf(out,
                      fitting == 0   ? "none keeps "
                      : fitting == 1 ? "one keeps "
                                     : "%zu keep ",
                      fitting);
    name_limit(out, &comparison->settings);
    iop_buffer_printf(out, ". %s %s %s.",
                      cheapest == 0   ? "The nearest"
                      : cheapest == 1 ? "The cheapest"
                                      : "One of the cheapest",
                      is_today(&best->change) ? "is" : "has",
                      is_today(&best->change) ? "today's" : phrase);
    iop_buffer_puts(out, " On it, the jobs need ");
    name_node_time(out, best->node_time_ratio);
    iop_buffer_putc(out, '.');
    name_fastest(out, comparison, best);
    if (cheapest > 1 && isnan(best->cost))
        iop_buffer_puts(out, " Prices (--link-price, --buffer-price, --storage-price) would "
                             "decide among the cheapest.");
    free(phrase);
}

char *iop_simulation_advice(const struct iop_comparison *comparison) {
    const struct iop_machine_verdict *best = iop_best_verdict(comparison);
    struct iop_buffer out = { 0 };
    if (!best)
        return iop_strdup("To try a change on them, add counters and their jobs.");
    if (!iop_model_has_changes(&comparison->settings))
        return iop_strdup(
            "To try a change, give --new-link, --burst-buffer, --new-storage or --growth.");
    if (best->jobs == 0)
        return iop_format("No job%s has I/O, so nothing can be said of a change.",
                          comparison->settings.min_duration > 0 ? " of --min-duration" : "");
    if (comparison->verdicts.count > 1) {
        name_choice(&out, comparison, best);
        return iop_buffer_text(&out);
    }
    iop_buffer_printf(&out, "This machine %s ", best->is_within_limit ? "keeps" : "does not keep");
    name_limit(&out, &comparison->settings);
    iop_buffer_printf(&out, ". Jobs over that limit: %" PRIu64 " of %" PRIu64 ".", best->over_limit,
                      best->jobs);
    iop_buffer_puts(&out, " All jobs together need ");
    name_node_time(&out, best->node_time_ratio);
    iop_buffer_putc(&out, '.');
    return iop_buffer_text(&out);
}

static bool has_job_with_samples(const struct iop_demand *demand) {
    IOP_EACH (job, demand->jobs)
        if (job->is_sampled)
            return true;
    return false;
}

static bool uses_bound(const struct iop_model_fit *fit) {
    bool uses = false;
    for (size_t d = 0; d < IOP_DIRECTIONS; d++)
        uses |= (fit->link[d].is_used && fit->link[d].is_bound) ||
                (fit->storage[d].is_used && fit->storage[d].is_bound);
    return uses;
}

/* NAN without I/O. */
static double share_of_no_job(const struct iop_demand *demand) {
    double all = (double)demand->bytes[IOP_READ] + (double)demand->bytes[IOP_WRITE], rest = all;
    IOP_EACH (job, demand->jobs)
        rest -= (double)job->bytes[IOP_READ] + (double)job->bytes[IOP_WRITE];
    return all > 0 ? rest / all : (double)NAN;
}

/* NULL unless some machine's buffer is slower than its link. */
static char *doubt_buffers(const struct iop_comparison *comparison) {
    struct iop_model_changes changes = iop_model_changes(&comparison->settings);
    char *doubt = NULL;
    IOP_EACH (change, changes) {
        double link = iop_model_changed(&comparison->today, change).link[IOP_WRITE];
        if (!doubt && change->buffer_rate < link)
            doubt = iop_format("a burst buffer that is filled at %s is slower than a link of %s "
                               "(%s), so it can slow writes down; see --buffer-rate",
                               storage_label(change->buffer_rate).text, iop_link_label(link).text,
                               storage_label(link).text);
    }
    free(changes.item);
    return doubt;
}

struct iop_doubts iop_simulation_doubts(const struct iop_comparison *comparison) {
    const struct iop_demand *demand = &comparison->demand;
    const struct iop_verification *found = &comparison->verification;
    struct iop_doubts doubts = { 0 };
    if (demand->samples > 0 && !has_job_with_samples(demand))
        *IOP_PUSH(doubts) = iop_strdup("no job has samples; name the job table with --jobs");
    else if (share_of_no_job(demand) > 0.5)
        *IOP_PUSH(doubts) = iop_format("%s of the bytes are of no job, and their delays are not "
                                       "judged; see --jobs, --timezone and --node-map",
                                       iop_percent_label(share_of_no_job(demand)).text);
    char *of_buffers = demand->bytes[IOP_WRITE] > 0 ? doubt_buffers(comparison) : NULL;
    if (of_buffers)
        *IOP_PUSH(doubts) = of_buffers;
    if (demand->bytes[IOP_READ] > 0)
        *IOP_PUSH(doubts) = iop_strdup("clients count cached reads too, and the model sends those "
                                       "over the link, so it can overstate the time of reads");
    for (size_t d = 0; d < IOP_DIRECTIONS; d++)
        if (demand->counting[d] < demand->samples)
            *IOP_PUSH(doubts) = iop_format(
                "samples that lack the bytes %s are modelled as having none: %" PRIu64,
                d == IOP_READ ? "read" : "written", demand->samples - demand->counting[d]);
    if (demand->long_samples > demand->samples / 10)
        *IOP_PUSH(doubts) =
            iop_format("samples are %.0f s long, and the model takes each for one burst, so it "
                       "overstates bursts and the buffers that they need",
                       iop_seconds(demand->long_interval));
    if (demand->overlong > 0)
        *IOP_PUSH(doubts) = iop_format("samples with I/O that span more than --max-gap are left "
                                       "out of the model: %" PRIu64,
                                       demand->overlong);
    if (uses_bound(&comparison->fit) && iop_model_has_changes(&comparison->settings))
        *IOP_PUSH(doubts) = iop_strdup("the fitted rates are lower bounds, so a changed machine "
                                       "can look better against today's than it is");
    if (found->late > found->intervals / 100)
        *IOP_PUSH(doubts) = iop_format(
            "the model of today's machine cannot finish %s of the intervals in time, so its rates "
            "may be too low; see %s",
            iop_percent_label((double)found->late / (double)found->intervals).text,
            comparison->settings.fit ? "--link and --storage" : "--link, --storage and --fit");
    return doubts;
}
